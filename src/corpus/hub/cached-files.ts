import { readlink } from "node:fs/promises";
import { basename } from "node:path";
import { isFile } from "../../files/places";
import { hasWildcard, matchNames } from "../patterns";
import type { Watch } from "../progress";
import type { RepoCache } from "./cache";
import { CONTENT_HASH, hasHash } from "./download";
import { namesSeenBeside, resolveCommit } from "./listing";
import { connectToRead, either } from "./requests";

/** How long a hub that does not answer may hold up files that are in the cache already. */
const PATIENCE_WITH_CACHE_MS = 10_000;

/** The files as last fetched, or the first one that is missing or damaged. */
export async function fromCache(cache: RepoCache, revision: string, groups: string[][], watch: Watch) {
  const commit = cache.commitOf(revision);
  if (!commit) return { missing: groups.flat()[0] ?? revision };
  const namesOf = (pattern: string) => {
    // Matching against the cache itself would take a half-fetched set of shards for the whole.
    const found = hasWildcard(pattern)
      ? matchNames(pattern, namesSeenBeside(pattern, cache.repo, commit))
      : [];
    return found.length > 0 ? found : pattern;
  };
  const names = groups.map((group) => group.flatMap(namesOf));
  for (const name of names.flat())
    if (!(await isWhole(cache.snapshot(commit, name), watch))) return { missing: name };
  return { paths: names.map((group) => group.map((name) => cache.snapshot(commit, name))) };
}

/**
 * A cached file links to a blob named by its hash, unless the cache was copied without its links. Only that
 * first link tells: the blob may link on into huggingface_hub's shared store, where names are Xet hashes.
 */
async function isWhole(link: string, watch: Watch): Promise<boolean> {
  const hash = basename(await readlink(link).catch(() => ""));
  return CONTENT_HASH.test(hash) ? hasHash(link, hash, watch) : isFile(link);
}

/** Whether the hub says that the revision now points to another commit than the cached one. */
export async function hasMoved(cache: RepoCache, revision: string, { signal }: Watch): Promise<boolean> {
  const known = cache.commitOf(revision);
  if (known === revision) return false;
  const to = connectToRead(cache.hub, either(signal, AbortSignal.timeout(PATIENCE_WITH_CACHE_MS)));
  const current = await resolveCommit(cache.repo, revision, to).catch(() => known);
  signal?.throwIfAborted();
  return current !== known;
}
