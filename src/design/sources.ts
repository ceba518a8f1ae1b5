import { createHash } from "node:crypto";
import { basename, dirname, join, posix } from "node:path";
import { InputError } from "../core/errors";
import { digest } from "../core/identity";
import type { UserSource } from "../core/plan";
import { isFile } from "../files/places";
import { readBytes } from "../files/text";

const MAX_SOURCE_BYTES = 16 * 2 ** 20;
const MAX_MODULES = 2000;

const IMPORT = /(?:^|[;:])[ \t]*import[ \t]+([\w., \t]+)/gm;
const FROM_IMPORT = /(?:^|[;:])[ \t]*from[ \t]+([\w.]+)[ \t]+import[ \t]*(\([^)]*\)|[\w, \t]*)/gm;

/** A user's file and the modules beside it that it imports, as they are now. */
export interface Snapshot extends Pick<UserSource, "file" | "sha256"> {
  /** By their path in the study's folder. `file` is among them. */
  contents: Map<string, Buffer>;
}

const sha256 = (bytes: Buffer) => createHash("sha256").update(bytes).digest("hex");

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

/** The files that importing `name` from the module at `importer` could run, parent packages included. */
function candidateFiles(name: string, importer: string): string[] {
  const dots = name.length - name.replace(/^\.+/, "").length;
  const start = dots === 0 ? "" : posix.join(posix.dirname(importer), "../".repeat(dots - 1));
  const parts = name.split(".").filter(Boolean);
  return parts
    .map((_, index) => posix.join(start, ...parts.slice(0, index + 1)))
    .flatMap((module) => [`${module}.py`, `${module}/__init__.py`])
    .filter((file) => !file.startsWith("../"));
}

/**
 * Reads a user's file and follows its import statements through its own folder, since an edit to a helper
 * module changes the results as much as an edit to the file.
 */
export function snapshotSource(path: string): Snapshot {
  const main = basename(path);
  const mainBytes = readBytes(path, MAX_SOURCE_BYTES);
  const modules = new Map([[main, mainBytes]]);
  for (const [importer, bytes] of modules) {
    for (const file of importedNames(bytes.toString()).flatMap((name) => candidateFiles(name, importer))) {
      const found = join(dirname(path), file);
      if (!modules.has(file) && isFile(found)) modules.set(file, readBytes(found, MAX_SOURCE_BYTES));
    }
    if (modules.size > MAX_MODULES) {
      throw new InputError(`${path}: imports over ${MAX_MODULES} local modules. Install them as a package.`);
    }
  }
  // The main file's name is left out, so that renaming it reruns nothing.
  const hashes = [...modules].map(([file, bytes]) => [file === main ? "" : file, sha256(bytes)]);
  const folder = `sources/${digest(Object.fromEntries(hashes))}`;
  const contents = new Map([...modules].map(([file, bytes]) => [`${folder}/${file}`, bytes]));
  return { file: `${folder}/${main}`, sha256: sha256(mainBytes), contents };
}
