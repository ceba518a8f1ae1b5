import { createHash } from "node:crypto";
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
  const sha256 = await readSha256(file, watch, Number(size));
  writeIfPossible(note, sha256);
  return sha256;
}

export async function readSha256(file: string, watch: Watch = {}, total = 0): Promise<string> {
  const { signal, onProgress } = watch;
  const [hash, stream] = [createHash("sha256"), createReadStream(file, { highWaterMark: 1 << 22, signal })];
  for await (const chunk of stream) {
    hash.update(chunk);
    onProgress?.({ message: `checking ${basename(file)}`, done: stream.bytesRead, total });
  }
  return hash.digest("hex");
}
