"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.CONTENT_HASH = void 0;
exports.hasHash = hasHash;
exports.download = download;
const promises_1 = require("node:fs/promises");
const node_path_1 = require("node:path");
const errors_1 = require("../../errors");
const hash_1 = require("../hash");
const lock_1 = require("../lock");
const requests_1 = require("./requests");
const transfer_1 = require("./transfer");
exports.CONTENT_HASH = /^([0-9a-f]{40}|[0-9a-f]{64})$/;
async function hasHash(file, hash, watch) {
  if ((await sizeOf(file)) === undefined) return false;
  return (
    (await (hash.length === 64
      ? (0, hash_1.sha256Of)(file, watch)
      : (0, hash_1.gitBlobIdOf)(file, watch))) === hash
  );
}
/** Puts a checked copy in the cache, fetching only the bytes that are missing. */
async function download(file, from, watch) {
  const { cache } = from;
  const { signal } = watch;
  // The hub blanks the hashes of a gated repository for those who lack access.
  if (!exports.CONTENT_HASH.test(file.hash)) throw new requests_1.HubError("the file's hash is hidden", 403);
  const blob = cache.blob(file.hash);
  if (!(await hasHash(blob, file.hash, { signal }))) {
    const message = `waiting for another command that is downloading ${file.path}`;
    const onWait = () => watch.onProgress?.({ message, done: 0, total: file.size });
    await (0, lock_1.withLock)(cache.lock(file.hash), { signal, onWait }, async () => {
      if (!(await hasHash(blob, file.hash, { signal }))) await fetchChecked(file, from, watch);
    });
  }
  await cache.link(from.commit, file.path, file.hash);
}
async function fetchChecked(file, from, watch) {
  const partial = from.cache.partial(file.hash);
  await (0, promises_1.mkdir)((0, node_path_1.dirname)(partial), { recursive: true });
  // The first round may have resumed from bad bytes, so a second starts afresh.
  for (const xet of [from.hub.xet, false]) {
    await fetchAll(file, { ...from, hub: { ...from.hub, xet } }, watch);
    if (await hasHash(partial, file.hash, { signal: watch.signal })) {
      return (0, promises_1.rename)(partial, from.cache.blob(file.hash));
    }
    await (0, promises_1.rm)(partial, { force: true });
  }
  throw new errors_1.InputError(
    `${file.path} came from ${from.hub.url} twice with the wrong hash, and was thrown away. ` +
      "A mirror or proxy may be damaging it: check HF_ENDPOINT, or try again later.",
  );
}
async function fetchAll(file, from, watch) {
  let furthest = (await sizeOf(from.cache.partial(file.hash))) ?? 0;
  let done = furthest;
  const report = (message) => watch.onProgress?.({ message, done, total: file.size });
  const advanced = () => {
    const further = done > furthest;
    furthest = Math.max(furthest, done);
    return further;
  };
  const onPause = (error, ms) =>
    report(`${file.path}: ${error.message}; trying again in ${Math.ceil(ms / 1000)} s`);
  const onBytes = (bytes) => {
    done = bytes;
    report(`downloading ${file.path}`);
  };
  let tries = 0;
  await (0, requests_1.retrying)({ signal: watch.signal, advanced, onPause }, () => {
    // Xet needs more hosts than the hub, which a firewall may block: after one failure, plain HTTP.
    const xet = from.hub.xet && tries++ === 0;
    return (0, transfer_1.fetchRest)(file, from, { xet, onBytes, signal: watch.signal });
  });
}
async function sizeOf(file) {
  return (await (0, promises_1.stat)(file).catch(() => undefined))?.size;
}
