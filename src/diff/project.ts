/** How a git revision differs from the working tree. */

import { existsSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { isInside } from "../files/read";
import { checkOut, findRevision } from "../files/revision";

/** An untracked package, or file of these kinds, is part of the change. Any other is taken for data, which both sides need. */
const CODE = /\.(py|sh|ya?ml|toml|cfg|ini|gin)$/;

export async function findProject(cwd: string): Promise<string> {
  const { stdout, failed } = await execa("git", ["rev-parse", "--show-toplevel"], { cwd, reject: false });
  return failed ? cwd : realpathSync(stdout);
}

export type Base = Awaited<ReturnType<typeof prepareBase>>;

export async function prepareBase(cwd: string, name: string, command: string[], checkout: string) {
  const revision = await findRevision(cwd, name);
  await checkOut(revision, checkout);
  const paths = async (line: string) => {
    const args = `-c diff.autoRefreshIndex=false ${line}`.split(" ");
    return (await execa("git", args, { cwd: revision.root })).stdout.split("\0").filter(Boolean);
  };
  const edited = await paths(
    `diff -z --name-only --no-renames --ignore-submodules=untracked ${revision.commit} --`,
  );
  const untracked = await paths("ls-files -z --others --exclude-standard --directory --no-empty-directory");
  const named = command.map((word) => resolve(cwd, word.replace(/^[^=]*=/, "")));
  const isCode = (path: string) => CODE.test(path) || existsSync(join(revision.root, path, "__init__.py"));
  const isNew = (path: string) =>
    isCode(path) && !named.some((word) => isInside(word, resolve(revision.root, path)));
  return {
    checkout,
    /** From the top of the repository: the paths that the revision has otherwise, or lacks. */
    changed: [...edited, ...untracked.filter(isNew).map((path) => path.replace(/\/$/, ""))],
    /** Those that git neither tracks nor ignores, and that both sides see. */
    shared: untracked.filter((path) => !isNew(path) && !path.includes("__pycache__")),
  };
}
