/** How a git revision differs from the working tree. */

import { existsSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { isInside } from "../files/places";
import { checkOut, findRevision } from "../files/revision";

/** An untracked package, or file of these kinds, is part of the change. Any other is taken for data, which both sides need. */
const CODE = /\.(py|sh|ya?ml|toml|cfg|ini|gin)$/;

export interface Base {
  checkout: string;
  /** From the top of the repository: the paths that the revision has otherwise, or lacks. */
  changed: string[];
  /** Those that git neither tracks nor ignores, and that both sides see. */
  shared: string[];
}

export async function findProject(cwd: string): Promise<string> {
  const { stdout, failed } = await execa("git", ["rev-parse", "--show-toplevel"], { cwd, reject: false });
  return failed ? cwd : realpathSync(stdout);
}

export async function prepareBase(
  cwd: string,
  name: string,
  command: string[],
  scratch: string,
): Promise<Base> {
  const revision = await findRevision(cwd, name);
  const checkout = join(scratch, "base");
  await checkOut(revision, checkout);
  const paths = async (...args: string[]) => {
    const { stdout } = await execa("git", ["-c", "diff.autoRefreshIndex=false", ...args], {
      cwd: revision.root,
    });
    return stdout.split("\0").filter(Boolean);
  };
  const edited = await paths(
    "diff",
    "-z",
    "--name-only",
    "--no-renames",
    "--ignore-submodules=untracked",
    revision.commit,
    "--",
  );
  const untracked = await paths(
    "ls-files",
    "-z",
    "--others",
    "--exclude-standard",
    "--directory",
    "--no-empty-directory",
  );
  const named = command.map((word) => resolve(cwd, word.replace(/^[^=]*=/, "")));
  const isCode = (path: string) => CODE.test(path) || existsSync(join(revision.root, path, "__init__.py"));
  const isNew = (path: string) =>
    isCode(path) && !named.some((word) => isInside(word, resolve(revision.root, path)));
  const shared = untracked.filter((path) => !isNew(path) && !path.includes("__pycache__"));
  return {
    checkout,
    changed: [...edited, ...untracked.filter(isNew).map((path) => path.replace(/\/$/, ""))],
    shared,
  };
}
