import { realpathSync, type Stats, statSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";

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

function statIfPossible(path: string): Stats | null {
  try {
    return statSync(path);
  } catch {
    return null;
  }
}

export function isFile(path: string): boolean {
  return statIfPossible(path)?.isFile() ?? false;
}

export function isFolder(path: string): boolean {
  return statIfPossible(path)?.isDirectory() ?? false;
}
