"use strict";
var __importDefault =
  (this && this.__importDefault) || ((mod) => (mod && mod.__esModule ? mod : { default: mod }));
Object.defineProperty(exports, "__esModule", { value: true });
exports.sha256Of = sha256Of;
exports.gitBlobIdOf = gitBlobIdOf;
const node_crypto_1 = require("node:crypto");
const node_fs_1 = require("node:fs");
const promises_1 = require("node:fs/promises");
const node_path_1 = require("node:path");
const write_file_atomic_1 = __importDefault(require("write-file-atomic"));
const paths_1 = require("../paths");
/** A file's SHA-256. It is read again only when its size or modification time has changed. */
async function sha256Of(file, watch = {}) {
  const { dev, ino, size, mtimeNs, birthtimeNs } = await (0, promises_1.stat)(file, { bigint: true });
  // The key survives a rename, so a download or a new shard is not read again under its final name.
  const note = (0, paths_1.cachePath)("hashes", [dev, ino, birthtimeNs, size, mtimeNs].join("-"));
  const known = await (0, promises_1.readFile)(note, "utf8").catch(() => "");
  if (/^[0-9a-f]{64}$/.test(known)) return known;
  const sha256 = await digest(file, (0, node_crypto_1.createHash)("sha256"), Number(size), watch);
  // A read-only cache costs time and nothing else.
  await remember(note, sha256).catch(() => {});
  return sha256;
}
/** The id that git gives a file's content, which is all the hub tells of a small file. */
async function gitBlobIdOf(file, watch = {}) {
  const { size } = await (0, promises_1.stat)(file);
  return digest(file, (0, node_crypto_1.createHash)("sha1").update(`blob ${size}\0`), size, watch);
}
async function digest(file, hash, total, watch) {
  let done = 0;
  for await (const chunk of (0, node_fs_1.createReadStream)(file, {
    highWaterMark: 1 << 22,
    signal: watch.signal,
  })) {
    hash.update(chunk);
    done += chunk.length;
    watch.onProgress?.({ message: `checking ${(0, node_path_1.basename)(file)}`, done, total });
  }
  return hash.digest("hex");
}
async function remember(note, sha256) {
  await (0, promises_1.mkdir)((0, node_path_1.dirname)(note), { recursive: true });
  await (0, write_file_atomic_1.default)(note, sha256, { fsync: false });
}
