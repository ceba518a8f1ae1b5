/** A git revision's whole tree in a folder of ours. The repository, its index and its working tree stay as they are. */

import { existsSync, lstatSync, symlinkSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { InputError } from "../core/errors";
import { digest } from "../core/identity";
import { cachePath } from "../core/paths";
import { withLock } from "./lock";
import { readJsonIfWhole } from "./read";
import { putInPlace, writeIfChanged } from "./write";

export interface Revision {
  /** The top of the working tree. */
  root: string;
  /** The way from there to the folder that was asked about: empty, or ending in `/`. */
  prefix: string;
  commit: string;
}

async function git(cwd: string, revision: string, args: string[], env = {}): Promise<string> {
  const { stdout, stderr, failed, shortMessage } = await execa("git", args, { cwd, env, reject: false });
  if (!failed) return stdout;
  throw new InputError(
    `Cannot read the revision ${revision} in ${cwd} (${stderr?.trim() || shortMessage}). Check its name; in CI, fetch it first, as with \`git fetch origin main\`.`,
  );
}

export async function findRevision(folder: string, name: string): Promise<Revision> {
  const args = ["--show-toplevel", "--show-prefix", "--verify", "--end-of-options", `${name}^{commit}`];
  const [root = "", prefix = "", commit = ""] = (await git(folder, name, ["rev-parse", ...args])).split("\n");
  return { root, prefix, commit };
}

/** Writes each tracked file, submodules' too. `git archive` would leave out those marked `export-ignore`. */
export async function checkOut({ root, commit }: Omit<Revision, "prefix">, target: string): Promise<void> {
  const env = { GIT_INDEX_FILE: resolve(target, ".yardstick-index") };
  await mkdir(target, { recursive: true });
  await git(root, commit, ["read-tree", commit], env);
  await git(root, commit, ["checkout-index", "--all", "--force", `--prefix=${resolve(target)}/`], env);
  await rm(env.GIT_INDEX_FILE);
  const listing = await git(root, commit, ["ls-tree", "-r", "-d", "-z", commit]);
  for (const [, pinned = "", path = ""] of listing.matchAll(/160000 commit (\w+)\t([^\0]+)/g)) {
    const inner = { root: join(root, path), commit: pinned };
    if (existsSync(join(inner.root, ".git"))) await checkOut(inner, join(target, path));
  }
}

/**
 * Checks a revision out into the cache, once. What git does not track, such as data, is linked to the working tree.
 * `FOLDER.json` holds the `prefix` and those `links`.
 */
export async function openRevision(project: string, name: string): Promise<Revision & { folder: string }> {
  const revision = await findRevision(project, name);
  const { root, prefix } = revision;
  const folder = cachePath("revisions", digest(revision));
  const others = await git(root, name, ["ls-files", "--others", "--directory", "-z"]);
  const untracked = others.split(/\/?\0/).filter((path) => path && !path.includes("__pycache__"));
  await withLock(`${folder}.lock`, {}, async () => {
    const earlier: string[] | undefined = Object(readJsonIfWhole(`${folder}.json`)).links;
    if (!earlier) await rm(folder, { recursive: true, force: true }).then(() => checkOut(revision, folder));
    for (const path of earlier ?? [])
      if (!untracked.includes(path)) await rm(join(folder, path), { force: true });
    const added = untracked.filter((path) => !lstatSync(join(folder, path), { throwIfNoEntry: false }));
    for (const path of added)
      putInPlace(join(folder, path), (link) => symlinkSync(join(root, path), link), "YARDSTICK_CACHE");
    const links = untracked.filter((path) => earlier?.includes(path) || added.includes(path));
    writeIfChanged(`${folder}.json`, JSON.stringify({ prefix, links }), "YARDSTICK_CACHE");
  });
  return { ...revision, folder };
}
