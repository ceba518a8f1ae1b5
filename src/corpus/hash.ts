import { createHash, type Hash } from "node:crypto";
import { createReadStream } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { basename } from "node:path";
import { cachePath } from "../core/paths";
import { writeIfPossible } from "../files/write";
import type { Watch } from "./progress";

/** A file's SHA-256. It is read again only when its size or modification time has changed. */
export async function sha256Of(file: string, watch: Watch = {}): Promise<string> {
  const { dev, ino, size, mtimeNs, birthtimeNs } = await stat(file, { bigint: true });
  // The key survives a rename, so a download or a new shard is not read again under its final name.
  const note = cachePath("hashes", [dev, ino, birthtimeNs, size, mtimeNs].join("-"));
  const known = await readFile(note, "utf8").catch(() => "");
  if (/^[0-9a-f]{64}$/.test(known)) return known;

  const sha256 = await digest(file, createHash("sha256"), Number(size), watch);
  writeIfPossible(note, sha256);
  return sha256;
}

/** The id that git gives a file's content, which is all the hub tells of a small file. */
export async function gitBlobIdOf(file: string, watch: Watch = {}): Promise<string> {
  const { size } = await stat(file);
  return digest(file, createHash("sha1").update(`blob ${size}\0`), size, watch);
}

async function digest(file: string, hash: Hash, total: number, watch: Watch): Promise<string> {
  let done = 0;
  for await (const chunk of createReadStream(file, { highWaterMark: 1 << 22, signal: watch.signal })) {
    hash.update(chunk);
    done += chunk.length;
    watch.onProgress?.({ message: `checking ${basename(file)}`, done, total });
  }
  return hash.digest("hex");
}
