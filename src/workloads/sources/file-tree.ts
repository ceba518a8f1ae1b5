/** A project's files, as they are now or as a git revision has them. Paths are relative, with `/`. */

import { existsSync, readdirSync } from "node:fs";
import { join, posix } from "node:path";
import { InputError } from "../../core/errors";
import { isFile, isFolder, isInside } from "../../files/places";
import { readBytes } from "../../files/read";
import { openRevision } from "../../files/revision";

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
  read(path: string): Buffer;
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

export async function revisionTree(project: string, revision: string): Promise<FileTree> {
  const { folder, prefix } = await openRevision(project, revision);
  const { has, list, read } = folderTree(join(folder, prefix));
  const isTracked = (path: string): boolean => isInside(join(folder, prefix, path), folder);
  return { has: (path) => has(path) && isTracked(path), list: (path) => list(path).filter(isTracked), read };
}
