/** Hashes of a run's inputs. `supervise/command/inputs.py` gives the same, and shares the remembered ones. */

import { createHash } from "node:crypto";
import { type BigIntStats, readdirSync, readFileSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { cachePath } from "../../core/paths";
import { readSha256 } from "../../corpus/hash";
import { isFile, isFolder } from "../../files/read";
import { writeIfPossible } from "../../files/write";

/** A larger file's hash is remembered. */
const SMALL_BYTES = 2 ** 20;

const statOf = (path: string): BigIntStats | null => (isFile(path) ? statSync(path, { bigint: true }) : null);
const hashOf = (bytes: Buffer): string => createHash("sha256").update(bytes).digest("hex").slice(0, 16);

/** Null if there is no such file. */
export async function hashFile(path: string): Promise<string | null> {
  const stats = statOf(path);
  if (!stats || stats.size <= SMALL_BYTES) return stats && hashOf(readFileSync(path));
  const note = cachePath("hashes", [stats.ino, stats.size, stats.mtimeNs, stats.ctimeNs].join("-"));
  const known = await readFile(note, "utf8").catch(() => "");
  if (known) return known;
  const found = (await readSha256(path)).slice(0, 16);
  writeIfPossible(note, found);
  return found;
}

/** Of the names that match `FOLDER/*SUFFIX`, and perhaps their sizes and times. Null if none does. */
export function hashFolder(pattern: string, withStamps: boolean): string | null {
  const [, folder = "", suffix = ""] = /^(.*)\/\*(.*)$/s.exec(pattern) ?? [];
  const lines = (isFolder(folder) ? readdirSync(folder) : []).flatMap((name) => {
    const stats = name.endsWith(suffix) && statOf(join(folder, name));
    return stats ? (withStamps ? `${name} ${stats.size} ${stats.mtimeNs}` : name) : [];
  });
  const sorted = lines.map((line) => Buffer.from(line)).sort(Buffer.compare);
  return lines.length > 0 ? hashOf(Buffer.from(sorted.join("\n"))) : null;
}

/** Null if the folder has no such package. */
export function packageVersion(site: string, name: string): string | null {
  const infos = isFolder(site) ? readdirSync(site) : [];
  const versions = infos.flatMap((info) => {
    const [, owner = "", version = ""] = /^([^-]+)-([^-]+).*\.\w+-info$/.exec(info) ?? [];
    return owner.toLowerCase() === name ? version : [];
  });
  return versions.sort().at(-1) ?? null;
}
