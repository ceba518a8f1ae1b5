import { mkdirSync, readFileSync, realpathSync } from "node:fs";
import { dirname, isAbsolute, relative, resolve, sep } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { InputError } from "../errors";

const CURES: Record<string, string> = {
  EACCES: "permission denied. Choose another folder with --out.",
  EPERM: "permission denied. Choose another folder with --out.",
  EROFS: "the file system is read-only. Choose another folder with --out.",
  ENOSPC: "the disk is full. Free some space, or choose another folder with --out.",
  EDQUOT: "the disk quota is used up. Free some space, or choose another folder with --out.",
  EEXIST: "a file stands where a folder is needed. Choose another folder with --out.",
  ENOTDIR: "a file stands where a folder is needed. Choose another folder with --out.",
};

/** Makes `file`'s folder and calls `write`. What the user can cure becomes an InputError. */
export function writeInto(file: string, write: () => void): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    write();
  } catch (error) {
    const cure = CURES[(error as NodeJS.ErrnoException).code ?? ""];
    throw cure ? new InputError(`Cannot write ${file}: ${cure}`) : error;
  }
}

export function readIfPresent(file: string): Buffer | null {
  try {
    return readFileSync(file);
  } catch {
    return null;
  }
}

/** The value in a JSON file, or null if it is missing or cut short. */
export function readJsonIfWhole(file: string): unknown {
  try {
    return JSON.parse(readFileSync(file, "utf8"));
  } catch {
    return null;
  }
}

/** Writes atomically, and not at all if the file has this content already. */
export function writeIfChanged(file: string, content: string | Buffer): void {
  if (readIfPresent(file)?.equals(Buffer.from(content))) return;
  writeInto(file, () => writeFileAtomic.sync(file, content));
}

export function writeJson(file: string, value: unknown): void {
  writeIfChanged(file, `${JSON.stringify(value, null, 2)}\n`);
}

function realPath(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return resolve(path);
  }
}

export function isSamePath(a: string, b: string): boolean {
  return realPath(a) === realPath(b);
}

export function isInside(path: string, folder: string): boolean {
  const route = relative(realPath(folder), realPath(path));
  return route.split(sep)[0] !== ".." && !isAbsolute(route);
}
