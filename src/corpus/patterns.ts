import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { expand } from "brace-expansion";
import wildcard from "wildcard-match";
import { InputError } from "../core/errors";
import { isFolder } from "../files/read";

const MAX_NAMES = 100_000;

/** Spells out ranges as a shell does: `a{08..10}` is `a08`, `a09` and `a10`. */
export function expandRanges(pattern: string): string[] {
  const names = expand(pattern, { max: MAX_NAMES + 1, maxLength: Infinity });
  if (names.length > MAX_NAMES) throw new InputError(`${pattern} may give at most ${MAX_NAMES} names.`);
  return names;
}

export const hasWildcard = (name: string): boolean => /[*?]/.test(name);

/** The names that `*` and `?` match, but for hidden ones, sorted by code unit so that every machine agrees. */
export function matchNames(pattern: string, names: string[]): string[] {
  const matches = wildcard(pattern, "/");
  return names.filter((name) => !basename(name).startsWith(".") && matches(name)).sort();
}

/** Absolute paths for local names and patterns. A wildcard may stand in the file name only. */
export function expandLocal(patterns: string[], baseDir: string): string[] {
  return patterns
    .flatMap((pattern) => (existsSync(resolveLocal(pattern, baseDir)) ? pattern : expandRanges(pattern)))
    .flatMap((pattern) => matchFiles(resolveLocal(pattern, baseDir)));
}

function matchFiles(path: string): string[] {
  if (!hasWildcard(basename(path)) || existsSync(path)) return [path];
  const folder = dirname(path);
  const names = matchNames(basename(path), isFolder(folder) ? readdirSync(folder) : []);
  if (names.length === 0) throw new InputError(`No file matches ${path}. Check the path.`);
  return names.map((name) => join(folder, name));
}

/** The file itself, or all that a folder holds apart from hidden files, in a fixed order. */
export function filesAt(path: string): string[] {
  if (!isFolder(path)) return [path];
  return matchNames("*", readdirSync(path)).flatMap((name) => filesAt(join(path, name)));
}

export function resolveLocal(path: string, baseDir: string): string {
  return path.startsWith("~/") ? join(homedir(), path.slice(2)) : resolve(baseDir, path);
}
