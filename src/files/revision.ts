/** A git revision's whole tree in a folder of ours. The repository, its index and its working tree stay as they are. */

import { existsSync, lstatSync } from "node:fs";
import { mkdir, rm, symlink } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { execa } from "execa";
import { InputError } from "../core/errors";
import { isInside } from "./places";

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

/** What git does not track in the working tree, such as data and environments: whole folders where it can. */
export async function listUntracked({ root, commit }: Revision): Promise<string[]> {
  const listing = await git(root, commit, ["ls-files", "--others", "--directory", "-z"]);
  return listing.split("\0").flatMap((path) => (/^$|__pycache__/.test(path) ? [] : path.replace(/\/$/, "")));
}

/** Links the untracked into a checkout. A write through such a link reaches the user's own file. */
export async function linkUntracked(revision: Revision, target: string): Promise<void> {
  for (const path of await listUntracked(revision)) {
    const [own, link] = [join(revision.root, path), join(target, path)];
    if (lstatSync(link, { throwIfNoEntry: false }) || isInside(target, own)) continue;
    await mkdir(dirname(link), { recursive: true });
    await symlink(own, link);
  }
}
