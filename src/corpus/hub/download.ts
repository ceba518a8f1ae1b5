import { mkdir, rename, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { InputError } from "../../core/errors";
import { withLock } from "../../files/lock";
import { isFile } from "../../files/places";
import { gitBlobIdOf, sha256Of } from "../hash";
import type { Watch } from "../progress";
import type { RepoCache } from "./cache";
import type { RemoteFile } from "./listing";
import { HubError, retrying } from "./requests";
import { fetchRest } from "./transfer";

export const CONTENT_HASH = /^([0-9a-f]{40}|[0-9a-f]{64})$/;

export async function hasHash(file: string, hash: string, watch: Watch): Promise<boolean> {
  if (!isFile(file)) return false;
  return (await (hash.length === 64 ? sha256Of(file, watch) : gitBlobIdOf(file, watch))) === hash;
}

/** Puts a checked copy in the cache, fetching only the bytes that are missing. */
export async function download(file: RemoteFile, cache: RepoCache, watch: Watch): Promise<void> {
  const { signal } = watch;
  // The hub blanks the hashes of a gated repository for those who lack access.
  if (!CONTENT_HASH.test(file.hash)) throw new HubError("the file's hash is hidden", 403);
  const blob = cache.blob(file.hash);
  if (!(await hasHash(blob, file.hash, { signal }))) {
    const message = `waiting for another command that is downloading ${file.path}`;
    const onWait = (): void => watch.onProgress?.({ message, done: 0, total: file.size });
    await withLock(cache.lock(file.hash), { signal, onWait }, async () => {
      if (!(await hasHash(blob, file.hash, { signal }))) await fetchChecked(file, cache, watch);
    });
  }
  await cache.link(file.commit, file.path, file.hash);
}

async function fetchChecked(file: RemoteFile, cache: RepoCache, watch: Watch): Promise<void> {
  const partial = cache.partial(file.hash);
  await mkdir(dirname(partial), { recursive: true });
  // The first round may have resumed from bad bytes, so a second starts afresh.
  for (const xet of [cache.hub.xet, false]) {
    await fetchAll(file, cache, xet, watch);
    if (await hasHash(partial, file.hash, { signal: watch.signal })) {
      return rename(partial, cache.blob(file.hash));
    }
    await rm(partial, { force: true });
  }
  throw new InputError(
    `${file.path} came from ${cache.hub.url} twice with the wrong hash, and was thrown away. ` +
      "A mirror or proxy may be damaging it: check HF_ENDPOINT, or try again later.",
  );
}

async function fetchAll(file: RemoteFile, cache: RepoCache, withXet: boolean, watch: Watch): Promise<void> {
  let furthest = (await stat(cache.partial(file.hash)).catch(() => null))?.size ?? 0;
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
    const xet = withXet && tries++ === 0;
    return fetchRest(file, cache, { xet, onBytes, signal: watch.signal });
  });
}
