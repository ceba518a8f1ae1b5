import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { InputError } from "../core/errors";
import { globMatcher } from "../files/glob";

const RANGE = /\{(\d+)\.\.(\d+)\}/;
const MAX_NAMES = 100_000;

/** Spells out ranges as a shell does: `a{08..10}` is `a08`, `a09` and `a10`. */
export function expandRanges(pattern: string): string[] {
  let names = [pattern];
  for (let match = RANGE.exec(pattern); match; match = RANGE.exec(names[0] ?? "")) {
    const [range, first = "", last = ""] = match;
    const count = Number(last) - Number(first) + 1;
    if (count < 1 || count * names.length > MAX_NAMES) {
      throw new InputError(`The range in ${pattern} must rise, and give at most ${MAX_NAMES} names.`);
    }
    const numbers = Array.from({ length: count }, (_, i) => String(Number(first) + i));
    names = names.flatMap((name) => numbers.map((n) => name.replace(range, n.padStart(first.length, "0"))));
  }
  return names;
}

export function hasWildcard(name: string): boolean {
  return /[*?]/.test(name);
}

/** The names that `*` and `?` match, sorted by code unit so that every machine agrees on the order. */
export function matchNames(pattern: string, names: string[]): string[] {
  const [matches, depth] = [globMatcher(pattern), pattern.split("/").length];
  const isCandidate = (name: string) => name.split("/").length === depth && !basename(name).startsWith(".");
  return names.filter((name) => isCandidate(name) && matches(name)).sort();
}

/** Absolute paths for local names and patterns. A wildcard may stand in the file name only. */
export async function expandLocal(patterns: string[], baseDir: string): Promise<string[]> {
  const paths: string[][] = [];
  for (const pattern of patterns.flatMap(expandRanges)) {
    const path = resolveLocal(pattern, baseDir);
    paths.push(hasWildcard(basename(path)) && !existsSync(path) ? await matchFiles(path) : [path]);
  }
  return paths.flat();
}

export function resolveLocal(path: string, baseDir: string): string {
  return path.startsWith("~/") ? join(homedir(), path.slice(2)) : resolve(baseDir, path);
}

async function matchFiles(pattern: string): Promise<string[]> {
  const folder = dirname(pattern);
  const names = matchNames(basename(pattern), await readdir(folder).catch(() => []));
  if (names.length === 0) throw new InputError(`No file matches ${pattern}. Check the path.`);
  return names.map((name) => join(folder, name));
}
