"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.fromCache = fromCache;
exports.hasMoved = hasMoved;
const promises_1 = require("node:fs/promises");
const node_path_1 = require("node:path");
const patterns_1 = require("../patterns");
const download_1 = require("./download");
const listing_1 = require("./listing");
const requests_1 = require("./requests");
/** How long a hub that does not answer may hold up files that are in the cache already. */
const PATIENCE_WITH_CACHE_MS = 10_000;
/** The wanted files as last fetched, or the first one that is missing or damaged. */
async function fromCache({ repo, revision, cache, groups }, watch) {
  const commit = await cache.commitOf(revision);
  if (!commit) return { missing: groups.flat()[0] ?? revision };
  const paths = [];
  for (const group of groups) {
    const found = [];
    for (const pattern of group) {
      // Matching against the cache itself would take a half-fetched set of shards for the whole.
      const names = (0, patterns_1.hasWildcard)(pattern)
        ? (0, patterns_1.matchNames)(pattern, await (0, listing_1.namesSeenBeside)(pattern, repo, commit))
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
/** A cached file links to a blob named by its hash, unless the cache was copied without its links. */
async function isWhole(link, watch) {
  const blob = await (0, promises_1.realpath)(link).catch(() => undefined);
  if (!blob) return false;
  return (
    !download_1.CONTENT_HASH.test((0, node_path_1.basename)(blob)) ||
    (0, download_1.hasHash)(link, (0, node_path_1.basename)(blob), watch)
  );
}
/** Whether the hub says that the revision now points to another commit than the cached one. */
async function hasMoved({ hub, repo, revision, cache }, { signal }) {
  const known = await cache.commitOf(revision);
  if (known === revision) return false;
  const patience = AbortSignal.any([
    AbortSignal.timeout(PATIENCE_WITH_CACHE_MS),
    ...(signal ? [signal] : []),
  ]);
  const current = await (0, listing_1.resolveCommit)(
    repo,
    revision,
    (0, requests_1.connect)(hub, patience),
  ).catch(() => known);
  signal?.throwIfAborted();
  return current !== known;
}
