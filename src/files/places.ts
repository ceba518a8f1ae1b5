import { realpathSync, statSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { orNull } from "../core/errors";

const realPath = (path: string): string => orNull(() => realpathSync(path)) ?? resolve(path);

export function isSamePath(a: string, b: string): boolean {
  return realPath(a) === realPath(b);
}

export function isInside(path: string, folder: string): boolean {
  const route = relative(realPath(folder), realPath(path));
  return route.split(sep)[0] !== ".." && !isAbsolute(route);
}

export function isFile(path: string): boolean {
  return orNull(() => statSync(path).isFile()) ?? false;
}

export function isFolder(path: string): boolean {
  return orNull(() => statSync(path).isDirectory()) ?? false;
}
