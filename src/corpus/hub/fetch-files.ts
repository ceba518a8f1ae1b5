import { readdir, readlink } from "node:fs/promises";
import { basename, posix } from "node:path";
import { closest } from "fastest-levenshtein";
import { InputError } from "../../core/errors";
import { isFile } from "../../files/read";
import { refuseUnwritable, writeIfChanged } from "../../files/write";
import { expandRanges, hasWildcard, matchNames } from "../patterns";
import type { Watch } from "../progress";
import { HUB_REPO } from "../source";
import { CONTENT_HASH, download, hasHash } from "./download";
import { isRepoPath, type RemoteFile, Repo } from "./repo";
import { HubError, retrying } from "./requests";

/**
 * Gives checked local copies of a repository's files: a list of paths for each group of names and patterns.
 * In offline mode, or when the hub does not answer, they come from the cache alone.
 */
export async function fetchHubFiles(
  { repo: id, revision = "main" }: { repo: Repo["id"]; revision?: string },
  patterns: string[][],
  watch: Watch,
): Promise<string[][]> {
  const groups = patterns.map((group) => group.flatMap(expandRanges));
  if (!HUB_REPO.test(id.name)) throw new InputError(`${id.name} is not a hub name like owner/name.`);
  const outside = [revision, ...groups.flat()].find((name) => !isRepoPath(name));
  if (outside !== undefined) throw new InputError(`"${outside}" is not a name inside ${id.name}.`);

  const repo = new Repo(id, revision, watch);
  const { offline, cacheDir } = repo.hub;
  const { paths, missing } = await fromCache(repo, groups);
  if (paths && (offline || !(await repo.hasMoved()))) return paths;
  if (offline) {
    throw new InputError(
      `Offline mode is on, and ${cacheDir} has no whole copy of ${missing} from ${id.name}. ` +
        "Run once with a network and without HF_HUB_OFFLINE, or set HF_HOME to a cache that has it.",
    );
  }
  return fromHub(repo, groups).catch((error: unknown) => {
    if (error instanceof HubError) throw refusal(error, repo);
    return refuseUnwritable(cacheDir, "HF_HOME")(error);
  });
}

/** The names at the top of a commit from which a file has been fetched. In offline mode, those in the cache. */
export async function listHubFiles(id: Repo["id"], commit: string, watch: Watch): Promise<string[]> {
  const repo = new Repo(id, commit, watch);
  if (repo.hub.offline) return readdir(repo.cached("snapshots", commit));
  const files = await retrying(watch, () => repo.list(commit, ".")).catch((error: unknown) => {
    if (!(error instanceof HubError)) throw error;
    const cure = "If the cache has all of them, set HF_HUB_OFFLINE=1.";
    throw new InputError(`Could not list the files of ${id.name} (${error.message}). ${cure}`);
  });
  return files.map(({ path }) => path);
}

/** The files as last fetched, or the first one that is missing or damaged. */
async function fromCache(repo: Repo, groups: string[][]) {
  const commit = repo.knownCommit();
  if (!commit) return { missing: groups.flat()[0] ?? repo.revision };
  const namesOf = (pattern: string) => {
    // Matching against the cache itself would take a half-fetched set of shards for the whole.
    const found =
      hasWildcard(pattern) && matchNames(pattern, repo.knownNames(commit, posix.dirname(pattern)));
    return found && found.length > 0 ? found : pattern;
  };
  const names = groups.map((group) => group.flatMap(namesOf));
  const pathOf = (name: string): string => repo.cached("snapshots", commit, name);
  for (const name of names.flat()) if (!(await isWhole(pathOf(name), repo.watch))) return { missing: name };
  return { paths: names.map((group) => group.map(pathOf)) };
}

/**
 * A cached file links to a blob named by its hash, unless the cache was copied without its links. Only that
 * first link tells: the blob may link on into huggingface_hub's shared store, where names are Xet hashes.
 */
async function isWhole(link: string, watch: Watch): Promise<boolean> {
  const hash = basename(await readlink(link).catch(() => ""));
  return CONTENT_HASH.test(hash) ? hasHash(link, hash, watch) : isFile(link);
}

async function fromHub(repo: Repo, patterns: string[][]): Promise<string[][]> {
  const { revision, watch } = repo;
  const commit = await retrying(watch, () => repo.currentCommit());
  // Every file is found before any is fetched, so that a wrong name costs no download.
  const files = new Map<string, RemoteFile>();
  for (const folder of new Set(patterns.flat().map(posix.dirname)))
    for (const file of await retrying(watch, () => repo.list(commit, folder))) files.set(file.path, file);
  const groups = patterns.map((group) => group.flatMap((pattern) => find(pattern, files, repo)));

  const total = groups.flat().reduce((sum, file) => sum + file.size, 0);
  let before = 0;
  for (const file of groups.flat()) {
    await download(file, repo, (message, done) =>
      watch.onProgress?.({ message, done: before + done, total }),
    );
    await repo.link(file);
    before += file.size;
  }
  if (revision !== commit) writeIfChanged(repo.cached("refs", revision), commit, "HF_HOME");
  return groups.map((group) => group.map(({ path }) => repo.cached("snapshots", commit, path)));
}

function find(pattern: string, files: Map<string, RemoteFile>, { id }: Repo): RemoteFile[] {
  const names = files.has(pattern) ? [pattern] : matchNames(pattern, [...files.keys()]);
  if (names.length > 0) return names.flatMap((name) => files.get(name) ?? []);
  const hint =
    files.size > 0 ? `The nearest is ${closest(pattern, [...files.keys()])}.` : "Check the folder's name.";
  throw new InputError(`${id.name} has no file ${pattern}. ${hint}`);
}

function refusal({ status, message }: HubError, { hub, id, revision }: Repo): InputError {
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
    "Check the network and HF_ENDPOINT, then run the same command: it goes on from where it stopped.";
  return new InputError(`Could not fetch ${id.name} from ${hub.url} (${message}). ${cures[status] ?? cure}`);
}
