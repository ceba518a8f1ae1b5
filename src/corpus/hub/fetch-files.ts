import { posix } from "node:path";
import { closest } from "fastest-levenshtein";
import { InputError } from "../../core/errors";
import { refuseUnwritable } from "../../files/faults";
import { expandRanges, matchNames } from "../patterns";
import type { CorpusProgress, Watch } from "../progress";
import { HUB_REPO } from "../source";
import { type HubRepo, RepoCache } from "./cache";
import { fromCache, hasMoved } from "./cached-files";
import { download } from "./download";
import { isRepoPath, listBeside, type RemoteFile, resolveCommit } from "./listing";
import { connectToRead, HubError, retrying } from "./requests";
import { hubSettings } from "./settings";

/**
 * Gives checked local copies of a repository's files: a list of paths for each group of names and patterns.
 * In offline mode, or when the hub does not answer, they come from the cache alone.
 */
export async function fetchHubFiles(
  { repo, revision = "main" }: { repo: HubRepo; revision?: string },
  patterns: string[][],
  watch: Watch,
): Promise<string[][]> {
  const groups = patterns.map((group) => group.flatMap(expandRanges));
  if (!HUB_REPO.test(repo.name)) throw new InputError(`${repo.name} is not a hub name like owner/name.`);
  const outside = [revision, ...groups.flat()].find((name) => !isRepoPath(name));
  if (outside !== undefined) throw new InputError(`"${outside}" is not a name inside ${repo.name}.`);

  const hub = hubSettings();
  const cache = new RepoCache(hub, repo);
  const cached = await fromCache(cache, revision, groups, watch);
  if (cached.paths && (hub.offline || !(await hasMoved(cache, revision, watch)))) return cached.paths;
  if (hub.offline) {
    throw new InputError(
      `Offline mode is on, and ${hub.cacheDir} has no whole copy of ${cached.missing} from ${repo.name}. ` +
        "Run once with a network and without HF_HUB_OFFLINE, or set HF_HOME to a cache that has it.",
    );
  }
  return fromHub(cache, revision, groups, watch).catch((error: unknown) => {
    if (error instanceof HubError) throw refusal(error, cache, revision);
    return refuseUnwritable(hub.cacheDir, "HF_HOME")(error);
  });
}

async function fromHub(
  cache: RepoCache,
  revision: string,
  patterns: string[][],
  watch: Watch,
): Promise<string[][]> {
  const { repo } = cache;
  const to = connectToRead(cache.hub, watch.signal);
  const commit = await retrying(watch, () => resolveCommit(repo, revision, to));
  // Every file is found before any is fetched, so that a wrong name costs no download.
  const files = new Map<string, RemoteFile>();
  for (const pattern of new Map(patterns.flat().map((one) => [posix.dirname(one), one])).values()) {
    for (const file of await retrying(watch, () => listBeside(pattern, { repo, commit }, to)))
      files.set(file.path, file);
  }
  const groups = patterns.map((group) => group.flatMap((pattern) => find(pattern, files, repo)));

  const total = groups.flat().reduce((sum, file) => sum + file.size, 0);
  let before = 0;
  const onProgress = ({ message, done }: CorpusProgress): void =>
    watch.onProgress?.({ message, done: before + done, total });
  for (const file of groups.flat()) {
    await download(file, cache, { onProgress, signal: watch.signal });
    before += file.size;
  }
  cache.setCommit(revision, commit);
  return groups.map((group) => group.map((file) => cache.snapshot(commit, file.path)));
}

function find(pattern: string, files: Map<string, RemoteFile>, repo: HubRepo): RemoteFile[] {
  const names = files.has(pattern) ? [pattern] : matchNames(pattern, [...files.keys()]);
  if (names.length > 0) return names.flatMap((name) => files.get(name) ?? []);
  const hint =
    files.size > 0 ? `The nearest is ${closest(pattern, [...files.keys()])}.` : "Check the folder's name.";
  throw new InputError(`${repo.name} has no file ${pattern}. ${hint}`);
}

function refusal(error: HubError, { hub, repo }: RepoCache, revision: string): InputError {
  let token = "check that your token may read it and has not expired (`hf auth login` renews it)";
  if (!hub.implicitToken) token = "unset HF_HUB_DISABLE_IMPLICIT_TOKEN";
  if (!hub.token) token = "set HF_TOKEN to a token that may read it";
  const cures: Record<number, string> = {
    401: `Check the name; if it is private or gated, ${token}.`,
    403: `If it is gated, accept its terms on its page, and ${token}.`,
    404: `Check the name, the revision (${revision}) and the folders of the files.`,
    429: "The hub limits requests: wait a few minutes. With HF_TOKEN set the limit is higher.",
  };
  const cure =
    cures[error.status ?? 0] ??
    "Check the network and HF_ENDPOINT, then run the same command: it goes on from where it stopped.";
  return new InputError(`Could not fetch ${repo.name} from ${hub.url} (${error.message}). ${cure}`);
}
