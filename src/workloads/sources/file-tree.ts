/** A project's files, as they are now or as a git revision has them. Paths are relative, with `/`. */

import { existsSync, readdirSync } from "node:fs";
import { join, posix } from "node:path";
import { execa } from "execa";
import { InputError } from "../../core/errors";
import { isFile, isFolder } from "../../files/places";
import { readBytes } from "../../files/read";

const MAX_SOURCE_BYTES = 16 * 2 ** 20;
const MAX_LISTED = 200_000;

/** What we write into a study or an export, which would otherwise change the identity that it stores. */
const OURS =
  /^(sources|runs|probes|notebooks|report\.html|(study|study\.schema|inputs|plan|history|verdicts)\.json)$/;
const NOT_SOURCE = /^(\..*|node_modules|__pycache__)$/;

export interface FileTree {
  has(path: string): boolean;
  /** The files at or below a path. */
  list(path: string): string[];
  read(path: string): Buffer | Promise<Buffer>;
}

export function folderTree(root: string): FileTree {
  const list = (start: string): string[] => {
    const paths = [start];
    const files: string[] = [];
    for (const path of paths) {
      const full = join(root, path);
      if (isFile(full)) files.push(path);
      if (!isFolder(full) || existsSync(join(full, "pyvenv.cfg"))) continue;
      const entries = readdirSync(full, { withFileTypes: true });
      const isStudy = entries.some(({ name }) => name === "study.json" || name === "plan.json");
      for (const entry of entries) {
        const isLinkedFolder = entry.isSymbolicLink() && isFolder(join(full, entry.name));
        if (isLinkedFolder || NOT_SOURCE.test(entry.name) || (isStudy && OURS.test(entry.name))) continue;
        if (paths.push(posix.join(path, entry.name)) <= MAX_LISTED) continue;
        throw new InputError(
          `${join(root, start)} holds over ${MAX_LISTED} files. Name only your code under "files".`,
        );
      }
    }
    return files;
  };
  return {
    has: (path) => isFile(join(root, path)),
    list,
    read: (path) => readBytes(join(root, path), MAX_SOURCE_BYTES),
  };
}

export async function revisionTree(root: string, revision: string): Promise<FileTree> {
  const git = async (...args: string[]): Promise<Buffer> => {
    const options = { cwd: root, encoding: "buffer", stripFinalNewline: false, reject: false } as const;
    const { stdout, stderr, failed, shortMessage } = await execa("git", args, options);
    if (!failed) return Buffer.from(stdout);
    const cause =
      Buffer.from(stderr ?? "")
        .toString()
        .trim() || shortMessage;
    throw new InputError(
      `Cannot read the revision ${revision} in ${root} (${cause}). Check its name; in CI, fetch it first, as with \`git fetch origin main\`.`,
    );
  };
  const listing = (await git("ls-tree", "-r", "-l", "-z", revision)).toString();
  const blobs = new Map(
    [...listing.matchAll(/(?:^|\0)100\d+ blob (\w+) +(\d+)\t([^\0]+)/g)].map(
      ([, hash = "", size, path = ""]) => [path, { hash, size: Number(size) }],
    ),
  );
  const studies = [...blobs.keys()]
    .filter((path) => posix.basename(path) === "study.json")
    .map(posix.dirname);
  const isSource = (path: string, start: string): boolean =>
    !posix
      .relative(start, path)
      .split("/")
      .some((name) => NOT_SOURCE.test(name)) &&
    !studies.some((study) => OURS.test(posix.relative(study, path).split("/")[0] ?? ""));
  return {
    has: (path) => blobs.has(path),
    list: (start) => [...blobs.keys()].filter((path) => path === start || isSource(path, start)),
    read(path) {
      const { hash = "", size = 0 } = blobs.get(path) ?? {};
      if (size <= MAX_SOURCE_BYTES) return git("cat-file", "blob", hash);
      throw new InputError(
        `${revision}:${path} is over the limit of 16 MiB. Name only your code under "files".`,
      );
    },
  };
}
