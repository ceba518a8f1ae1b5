import { posix } from "node:path";
import { closest } from "fastest-levenshtein";
import { InputError } from "../../core/errors";
import { refuseUnwritable } from "../../files/faults";
import { expandRanges, matchNames } from "../patterns";
import type { CorpusProgress, Watch } from "../progress";
import { HUB_REPO } from "../source";
import { type HubRepo, RepoCache } from "./cache";
import { fromCache, hasMoved, type Wanted } from "./cached-files";
import { download } from "./download";
import { isRepoPath, listBeside, type RemoteFile, resolveCommit } from "./listing";
import { connectToRead, HubError, retrying } from "./requests";
import { hubSettings } from "./settings";
import type { Snapshot } from "./transfer";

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
  const wanted = { hub, repo, revision, groups, cache: new RepoCache(hub.cacheDir, repo) };
  const cached = await fromCache(wanted, watch);
  if (hub.offline) {
    if ("paths" in cached) return cached.paths;
    throw new InputError(
      `Offline mode is on, and ${hub.cacheDir} has no whole copy of ${cached.missing} from ${repo.name}. ` +
        "Run once with a network and without HF_HUB_OFFLINE, or set HF_HOME to a cache that has it.",
    );
  }
  if ("paths" in cached && !(await hasMoved(wanted, watch))) return cached.paths;
  return fromHub(wanted, watch).catch((error: unknown) => {
    if (error instanceof HubError) throw refusal(error, wanted);
    return refuseUnwritable(hub.cacheDir, "HF_HOME")(error);
  });
}

async function fromHub(wanted: Wanted, watch: Watch): Promise<string[][]> {
  const { hub, repo, revision, cache } = wanted;
  const commit = await retrying(watch, () => resolveCommit(repo, revision, connectToRead(hub, watch.signal)));
  const snapshot = { hub, repo, commit, cache };
  const groups = await findFiles(wanted.groups, snapshot, watch);

  const total = groups.flat().reduce((sum, file) => sum + file.size, 0);
  let before = 0;
  const onProgress = ({ message, done }: CorpusProgress): void =>
    watch.onProgress?.({ message, done: before + done, total });
  for (const file of groups.flat()) {
    await download(file, snapshot, { onProgress, signal: watch.signal });
    before += file.size;
  }
  await cache.setCommit(revision, commit);
  return groups.map((group) => group.map((file) => cache.snapshot(commit, file.path)));
}

/** Finds every file before any is fetched, so that a wrong name costs no download. */
async function findFiles(groups: string[][], from: Snapshot, watch: Watch): Promise<RemoteFile[][]> {
  const files = new Map<string, RemoteFile>();
  const onePerFolder = new Map(groups.flat().map((pattern) => [posix.dirname(pattern), pattern]));
  for (const pattern of onePerFolder.values()) {
    const listed = await retrying(watch, () =>
      listBeside(pattern, from, connectToRead(from.hub, watch.signal)),
    );
    for (const file of listed) files.set(file.path, file);
  }
  const names = [...files.keys()];
  const find = (pattern: string): RemoteFile[] => {
    const found = (files.has(pattern) ? [pattern] : matchNames(pattern, names)).flatMap(
      (name) => files.get(name) ?? [],
    );
    if (found.length > 0) return found;
    const hint = names.length > 0 ? `The nearest is ${closest(pattern, names)}.` : "Check the folder's name.";
    throw new InputError(`${from.repo.name} has no file ${pattern}. ${hint}`);
  };
  return groups.map((group) => group.flatMap(find));
}

function refusal(error: HubError, { hub, repo, revision }: Wanted): InputError {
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
