"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.expandRanges = expandRanges;
exports.hasWildcard = hasWildcard;
exports.matchNames = matchNames;
exports.expandLocal = expandLocal;
exports.resolveLocal = resolveLocal;
const node_fs_1 = require("node:fs");
const promises_1 = require("node:fs/promises");
const node_os_1 = require("node:os");
const node_path_1 = require("node:path");
const errors_1 = require("../errors");
const RANGE = /\{(\d+)\.\.(\d+)\}/;
const MAX_NAMES = 100_000;
/** Spells out ranges as a shell does: `a{08..10}` is `a08`, `a09` and `a10`. */
function expandRanges(pattern) {
  let names = [pattern];
  for (let match = RANGE.exec(pattern); match; match = RANGE.exec(names[0] ?? "")) {
    const [range, first = "", last = ""] = match;
    const count = Number(last) - Number(first) + 1;
    if (count < 1 || count * names.length > MAX_NAMES) {
      throw new errors_1.InputError(
        `The range in ${pattern} must rise, and give at most ${MAX_NAMES} names.`,
      );
    }
    const numbers = Array.from({ length: count }, (_, i) => String(Number(first) + i));
    names = names.flatMap((name) => numbers.map((n) => name.replace(range, n.padStart(first.length, "0"))));
  }
  return names;
}
function hasWildcard(name) {
  return /[*?]/.test(name);
}
/** The names that `*` and `?` match, sorted by code unit so that every machine agrees on the order. */
function matchNames(pattern, names) {
  const escaped = pattern.replace(/[.+^${}()|[\]\\]/g, "\\$&");
  const expression = new RegExp(`^${escaped.replace(/\*+/g, "[^/]*").replaceAll("?", "[^/]")}$`);
  return names
    .filter((name) => expression.test(name) && !(0, node_path_1.basename)(name).startsWith("."))
    .sort();
}
/** Absolute paths for local names and patterns. A wildcard may stand in the file name only. */
async function expandLocal(patterns, baseDir) {
  const paths = [];
  for (const pattern of patterns.flatMap(expandRanges)) {
    const path = resolveLocal(pattern, baseDir);
    paths.push(
      hasWildcard((0, node_path_1.basename)(path)) && !(0, node_fs_1.existsSync)(path)
        ? await matchFiles(path)
        : [path],
    );
  }
  return paths.flat();
}
function resolveLocal(path, baseDir) {
  return path.startsWith("~/")
    ? (0, node_path_1.join)((0, node_os_1.homedir)(), path.slice(2))
    : (0, node_path_1.resolve)(baseDir, path);
}
async function matchFiles(pattern) {
  const folder = (0, node_path_1.dirname)(pattern);
  const names = matchNames(
    (0, node_path_1.basename)(pattern),
    await (0, promises_1.readdir)(folder).catch(() => []),
  );
  if (names.length === 0) throw new errors_1.InputError(`No file matches ${pattern}. Check the path.`);
  return names.map((name) => (0, node_path_1.join)(folder, name));
}
