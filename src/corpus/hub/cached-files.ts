import { readlink } from "node:fs/promises";
import { basename } from "node:path";
import { isFile } from "../../files/places";
import { hasWildcard, matchNames } from "../patterns";
import type { Watch } from "../progress";
import type { HubRepo, RepoCache } from "./cache";
import { CONTENT_HASH, hasHash } from "./download";
import { namesSeenBeside, resolveCommit } from "./listing";
import { connectToRead } from "./requests";
import type { HubSettings } from "./settings";

/** How long a hub that does not answer may hold up files that are in the cache already. */
const PATIENCE_WITH_CACHE_MS = 10_000;

export interface Wanted {
  hub: HubSettings;
  repo: HubRepo;
  revision: string;
  cache: RepoCache;
  groups: string[][];
}

/** The wanted files as last fetched, or the first one that is missing or damaged. */
export async function fromCache(
  { repo, revision, cache, groups }: Wanted,
  watch: Watch,
): Promise<{ paths: string[][] } | { missing: string }> {
  const commit = await cache.commitOf(revision);
  if (!commit) return { missing: groups.flat()[0] ?? revision };
  const paths: string[][] = [];
  for (const group of groups) {
    const found: string[] = [];
    for (const pattern of group) {
      // Matching against the cache itself would take a half-fetched set of shards for the whole.
      const names = hasWildcard(pattern)
        ? matchNames(pattern, await namesSeenBeside(pattern, repo, commit))
        : [pattern];
      if (names.length === 0) return { missing: pattern };
      for (const name of names) {
        if (!(await isWhole(cache.snapshot(commit, name), watch))) return { missing: name };
        found.push(cache.snapshot(commit, name));
      }
    }
    paths.push(found);
  }
  return { paths };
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
export async function hasMoved({ hub, repo, revision, cache }: Wanted, { signal }: Watch): Promise<boolean> {
  const known = await cache.commitOf(revision);
  if (known === revision) return false;
  const patience = AbortSignal.any([
    AbortSignal.timeout(PATIENCE_WITH_CACHE_MS),
    ...(signal ? [signal] : []),
  ]);
  const current = await resolveCommit(repo, revision, connectToRead(hub, patience)).catch(() => known);
  signal?.throwIfAborted();
  return current !== known;
}
