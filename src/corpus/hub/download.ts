import { mkdir, rename, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { InputError } from "../../core/errors";
import { withLock } from "../../files/lock";
import { gitBlobIdOf, sha256Of } from "../hash";
import type { Watch } from "../progress";
import type { RemoteFile } from "./listing";
import { HubError, retrying } from "./requests";
import { fetchRest, type Snapshot } from "./transfer";

export const CONTENT_HASH = /^([0-9a-f]{40}|[0-9a-f]{64})$/;

export async function hasHash(file: string, hash: string, watch: Watch): Promise<boolean> {
  if ((await sizeOf(file)) === undefined) return false;
  return (await (hash.length === 64 ? sha256Of(file, watch) : gitBlobIdOf(file, watch))) === hash;
}

/** Puts a checked copy in the cache, fetching only the bytes that are missing. */
export async function download(file: RemoteFile, from: Snapshot, watch: Watch): Promise<void> {
  const { cache } = from;
  const { signal } = watch;
  // The hub blanks the hashes of a gated repository for those who lack access.
  if (!CONTENT_HASH.test(file.hash)) throw new HubError("the file's hash is hidden", 403);
  const blob = cache.blob(file.hash);
  if (!(await hasHash(blob, file.hash, { signal }))) {
    const message = `waiting for another command that is downloading ${file.path}`;
    const onWait = (): void => watch.onProgress?.({ message, done: 0, total: file.size });
    await withLock(cache.lock(file.hash), { signal, onWait }, async () => {
      if (!(await hasHash(blob, file.hash, { signal }))) await fetchChecked(file, from, watch);
    });
  }
  await cache.link(from.commit, file.path, file.hash);
}

async function fetchChecked(file: RemoteFile, from: Snapshot, watch: Watch): Promise<void> {
  const partial = from.cache.partial(file.hash);
  await mkdir(dirname(partial), { recursive: true });
  // The first round may have resumed from bad bytes, so a second starts afresh.
  for (const xet of [from.hub.xet, false]) {
    await fetchAll(file, { ...from, hub: { ...from.hub, xet } }, watch);
    if (await hasHash(partial, file.hash, { signal: watch.signal })) {
      return rename(partial, from.cache.blob(file.hash));
    }
    await rm(partial, { force: true });
  }
  throw new InputError(
    `${file.path} came from ${from.hub.url} twice with the wrong hash, and was thrown away. ` +
      "A mirror or proxy may be damaging it: check HF_ENDPOINT, or try again later.",
  );
}

async function fetchAll(file: RemoteFile, from: Snapshot, watch: Watch): Promise<void> {
  let furthest = (await sizeOf(from.cache.partial(file.hash))) ?? 0;
  let done = furthest;
  const report = (message: string): void => watch.onProgress?.({ message, done, total: file.size });
  const advanced = (): boolean => {
    const further = done > furthest;
    furthest = Math.max(furthest, done);
    return further;
  };
  const onPause = (error: HubError, ms: number): void =>
    report(`${file.path}: ${error.message}; trying again in ${Math.ceil(ms / 1000)} s`);
  const onBytes = (bytes: number): void => {
    done = bytes;
    report(`downloading ${file.path}`);
  };
  let tries = 0;
  await retrying({ signal: watch.signal, advanced, onPause }, () => {
    // Xet needs more hosts than the hub, which a firewall may block: after one failure, plain HTTP.
    const xet = from.hub.xet && tries++ === 0;
    return fetchRest(file, from, { xet, onBytes, signal: watch.signal });
  });
}

async function sizeOf(file: string): Promise<number | undefined> {
  return (await stat(file).catch(() => undefined))?.size;
}
