/** A project's files, as they are now or as a git revision has them. Paths are relative, with `/`. */

import { existsSync, readdirSync } from "node:fs";
import { join, posix } from "node:path";
import { InputError } from "../../core/errors";
import { isFile, isFolder, isInside, readBytes } from "../../files/read";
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

/** `counts` leaves files out. */
export function folderTree(root: string, counts = (_path: string): boolean => true): FileTree {
  const has = (path: string): boolean => isFile(join(root, path)) && counts(path);
  const list = (start: string): string[] => {
    const paths = [start];
    const files: string[] = [];
    for (const path of paths) {
      const full = join(root, path);
      if (has(path)) files.push(path);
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
  return { has, list, read: (path) => readBytes(join(root, path), MAX_SOURCE_BYTES) };
}

/** What git does not track is a link out of the checkout. */
export async function revisionTree(project: string, revision: string): Promise<FileTree> {
  const { folder, prefix } = await openRevision(project, revision);
  return folderTree(join(folder, prefix), (path) => isInside(join(folder, prefix, path), folder));
}
