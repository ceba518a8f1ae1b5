/** Which local modules a Python file may load, by its import statements. */

import { posix } from "node:path";

const IMPORT = /(?:^|[;:])[ \t]*import[ \t]+([\w., \t]+)/gm;
const FROM_IMPORT = /(?:^|[;:])[ \t]*from[ \t]+([\w.]+)[ \t]+import[ \t]*(\([^)]*\)|[\w, \t]*)/gm;

/** `a.b as c, d` names `a.b` and `d`. */
function listNames(clause: string): string[] {
  const items = clause.replace(/#.*/g, "").split(",");
  return items.flatMap((item) => /[\w.]+/.exec(item)?.[0] ?? []);
}

/** The dotted names that a module's import statements may load, relative ones with their leading dots. */
function importedNames(code: string): string[] {
  const joined = code.replace(/^\uFEFF|\\\r?\n/g, " ");
  const plain = [...joined.matchAll(IMPORT)].flatMap(([, clause = ""]) => listNames(clause));
  const from = [...joined.matchAll(FROM_IMPORT)].flatMap(([, module = "", clause = ""]) => [
    module,
    ...listNames(clause).map((name) => (module.endsWith(".") ? module + name : `${module}.${name}`)),
  ]);
  return [...plain, ...from];
}

/** The files that importing the dotted `name` from the folder `start` could run, parent packages included. */
export function moduleFiles(name: string, start: string): string[] {
  const parts = name.split(".").filter(Boolean);
  return parts
    .map((_, index) => posix.join(start, ...parts.slice(0, index + 1)))
    .flatMap((module) => [`${module}.py`, `${module}/__init__.py`])
    .filter((file) => !file.startsWith("../"));
}

/** The files that the module at `importer` could load, where `roots` are the folders on Python's path. */
export function importedFiles(code: string, importer: string, roots: string[]): string[] {
  return importedNames(code).flatMap((name) => {
    const dots = name.length - name.replace(/^\.+/, "").length;
    const starts = dots === 0 ? roots : [posix.join(posix.dirname(importer), "../".repeat(dots - 1))];
    return starts.flatMap((start) => moduleFiles(name, start));
  });
}
