"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.fetchHubFiles = fetchHubFiles;
const node_path_1 = require("node:path");
const fastest_levenshtein_1 = require("fastest-levenshtein");
const errors_1 = require("../../errors");
const patterns_1 = require("../patterns");
const source_1 = require("../source");
const cache_1 = require("./cache");
const cached_files_1 = require("./cached-files");
const download_1 = require("./download");
const listing_1 = require("./listing");
const requests_1 = require("./requests");
const settings_1 = require("./settings");
/**
 * Gives checked local copies of a repository's files: a list of paths for each group of names and patterns.
 * In offline mode, or when the hub does not answer, they come from the cache alone.
 */
async function fetchHubFiles({ repo, revision = "main" }, patterns, watch) {
  const groups = patterns.map((group) => group.flatMap(patterns_1.expandRanges));
  if (!source_1.HUB_REPO.test(repo.name))
    throw new errors_1.InputError(`${repo.name} is not a hub name like owner/name.`);
  const outside = [revision, ...groups.flat()].find((name) => !(0, listing_1.isInside)(name));
  if (outside !== undefined) throw new errors_1.InputError(`"${outside}" is not a name inside ${repo.name}.`);
  const hub = (0, settings_1.hubSettings)();
  const wanted = { hub, repo, revision, groups, cache: new cache_1.RepoCache(hub.cacheDir, repo) };
  const cached = await (0, cached_files_1.fromCache)(wanted, watch);
  if (hub.offline) {
    if ("paths" in cached) return cached.paths;
    throw new errors_1.InputError(
      `Offline mode is on, and ${hub.cacheDir} has no whole copy of ${cached.missing} from ${repo.name}. ` +
        "Run once with a network and without HF_HUB_OFFLINE, or set HF_HOME to a cache that has it.",
    );
  }
  if ("paths" in cached && !(await (0, cached_files_1.hasMoved)(wanted, watch))) return cached.paths;
  return fromHub(wanted, watch).catch((error) => {
    throw error instanceof requests_1.HubError ? refusal(error, wanted) : error;
  });
}
async function fromHub(wanted, watch) {
  const { hub, repo, revision, cache } = wanted;
  const commit = await (0, requests_1.retrying)(watch, () =>
    (0, listing_1.resolveCommit)(repo, revision, (0, requests_1.connect)(hub, watch.signal)),
  );
  const snapshot = { hub, repo, commit, cache };
  const groups = await findFiles(wanted.groups, snapshot, watch);
  const total = groups.flat().reduce((sum, file) => sum + file.size, 0);
  let before = 0;
  const onProgress = ({ message, done }) => watch.onProgress?.({ message, done: before + done, total });
  for (const file of groups.flat()) {
    await (0, download_1.download)(file, snapshot, { onProgress, signal: watch.signal });
    before += file.size;
  }
  await cache.setCommit(revision, commit);
  return groups.map((group) => group.map((file) => cache.snapshot(commit, file.path)));
}
/** Finds every file before any is fetched, so that a wrong name costs no download. */
async function findFiles(groups, from, watch) {
  const files = new Map();
  const onePerFolder = new Map(groups.flat().map((pattern) => [node_path_1.posix.dirname(pattern), pattern]));
  for (const pattern of onePerFolder.values()) {
    const listed = await (0, requests_1.retrying)(watch, () =>
      (0, listing_1.listBeside)(pattern, from, (0, requests_1.connect)(from.hub, watch.signal)),
    );
    for (const file of listed) files.set(file.path, file);
  }
  const names = [...files.keys()];
  const find = (pattern) => {
    const found = (files.has(pattern) ? [pattern] : (0, patterns_1.matchNames)(pattern, names)).flatMap(
      (name) => files.get(name) ?? [],
    );
    if (found.length > 0) return found;
    const hint =
      names.length > 0
        ? `The nearest is ${(0, fastest_levenshtein_1.closest)(pattern, names)}.`
        : "Check the folder's name.";
    throw new errors_1.InputError(`${from.repo.name} has no file ${pattern}. ${hint}`);
  };
  return groups.map((group) => group.flatMap(find));
}
function refusal(error, { hub, repo, revision }) {
  const token = hub.token ? "check that your token may read it" : "set HF_TOKEN to a token that may read it";
  const cures = {
    401: `Check the name; if it is private or gated, ${token}.`,
    403: `If it is gated, accept its terms on its page, and ${token}.`,
    404: `Check the name, the revision (${revision}) and the folders of the files.`,
    429: "The hub limits requests: wait a few minutes. With HF_TOKEN set the limit is higher.",
  };
  const cure =
    cures[error.status ?? 0] ??
    "Check the network and HF_ENDPOINT, then run the same command: it goes on from where it stopped.";
  return new errors_1.InputError(`Could not fetch ${repo.name} from ${hub.url} (${error.message}). ${cure}`);
}
