/** Copies of the user's code, in folders named for their content, so that an edit makes a new identity. */

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, dirname, posix, resolve } from "node:path";
import picomatch from "picomatch";
import { z } from "zod";
import { InputError } from "../../core/errors";
import { digest } from "../../core/identity";
import type { UserSource } from "../../core/plan";
import { refuseSecretsInSource } from "../../files/secrets";
import type { Input, Lookup, ValueFor } from "../input";
import { type FileTree, folderTree, revisionTree } from "./file-tree";
import { importedFiles, moduleFiles } from "./python-imports";

const MAX_FILES = 2000;

/** Arguments that name code or settings. Others may name data. */
const SCRIPT = /\.(py|sh|bash|[cm]?[jt]s|jl|r|lua|rb|ya?ml|toml|json|cfg|ini|gin)$/i;
const OUTPUT_FLAG = /^-[\w-]*(out|log|save|result|report|metric|dump)/i;

/** For a Python file: its copy and hash. For a command's files, `file` is their folder. */
const Copy = z.object({
  file: z.string().regex(/^sources\/[0-9a-f]+(\/[^/\\]+)?$/),
  sha256: z.string().regex(/^[0-9a-f]{64}$/),
});
type Copy = z.infer<typeof Copy>;

/** A command's files: those that `patterns` match, or else the scripts that the command names. */
export interface FileRequest {
  patterns?: string[];
  command?: string[];
  revision?: string;
}

const sha256 = (bytes: Buffer | string): string => createHash("sha256").update(bytes).digest("hex");

/** Reads these files and the local modules that they import: an edit to a helper counts as much as any. */
function readWithImports(tree: FileTree, paths: string[], place: string): Map<string, Buffer> {
  const roots = [...new Set([".", ...paths.filter((path) => path.endsWith(".py")).map(posix.dirname)])];
  const wanted = new Set(paths);
  const files = new Map<string, Buffer>();
  for (const path of wanted) {
    if (wanted.size > MAX_FILES) {
      throw new InputError(
        `${place}: over ${MAX_FILES} files, with their imports. Install most of them as a package.`,
      );
    }
    const bytes = tree.read(path);
    refuseSecretsInSource(bytes, path);
    files.set(path, bytes);
    const imported = path.endsWith(".py") ? importedFiles(bytes.toString(), path, roots) : [];
    for (const module of imported) if (!wanted.has(module) && tree.has(module)) wanted.add(module);
  }
  return files;
}

/** Gives the folder of their copies. */
function store(files: Map<string, Buffer>, { copies }: Lookup, unnamed?: string): string {
  const hashes = [...files].map(([path, bytes]) => [path === unnamed ? "" : path, sha256(bytes)]);
  const folder = `sources/${digest(Object.fromEntries(hashes))}`;
  for (const [path, bytes] of files) copies.set(`${folder}/${path}`, bytes);
  return folder;
}

/** Takes the copies that the study's folders still have. */
function restore(known: Copy, { folders, copies }: Lookup): Copy {
  for (const tree of folders.map((folder) => folderTree(folder)))
    for (const path of tree.list(known.file.split("/", 2).join("/"))) copies.set(path, tree.read(path));
  return known;
}

type UserFunction = Pick<UserSource, "file" | "factory"> & Partial<UserSource>;

/** A function in a user's Python file, which counts with what it imports from its own folder. */
export function userSource({ file, factory, args = {} }: UserFunction, valueFor: ValueFor): UserSource {
  const copy = valueFor<Copy>({
    section: "sources",
    schema: Copy,
    keys: (rebase) => [digest(rebase(file))],
    async find(known, lookup) {
      const [path, main] = [resolve(lookup.baseDir, file), basename(file)];
      if (!existsSync(path)) {
        if (known) return restore(known, lookup);
        throw new InputError(
          `${lookup.source}: cannot find ${path}. A relative path starts at the study's folder.`,
        );
      }
      const files = readWithImports(folderTree(dirname(path)), [main], path);
      // The main file's name is left out, so that renaming it reruns nothing.
      return { file: `${store(files, lookup, main)}/${main}`, sha256: sha256(files.get(main) ?? "") };
    },
  });
  return { file, sha256: file, ...copy, factory, args };
}

const isInProject = (path: string): boolean => !posix.isAbsolute(path) && !/^\.\.(\/|$)/.test(path);

/** The scripts, modules (`-m`) and settings files among a command's arguments. */
export function namedScripts(command: string[], tree: FileTree): string[] {
  const named = command.flatMap((word, index) => {
    const before = command[index - 1] ?? "";
    if (before === "-m") return [...moduleFiles(word, "."), posix.join(...word.split("."), "__main__.py")];
    const path = posix.normalize(word.replace(/^[^=]*=/, ""));
    const isOutput = OUTPUT_FLAG.test(word.includes("=") ? word : before.includes("=") ? "" : before);
    const isProgram = index === 0 && word.includes("/") && !/(^|\/)bin\//.test(word);
    return isProgram || /\.py$/.test(path) || (SCRIPT.test(path) && !isOutput) ? [path] : [];
  });
  return [...new Set(named)].filter((path) => isInProject(path) && tree.has(path));
}

function match(pattern: string, tree: FileTree): string[] {
  const plain = posix.normalize(pattern).replace(/\/$/, "");
  if (!isInProject(plain)) {
    throw new InputError(
      `files: ${pattern} is outside the folder that the command runs in. Set "cwd" to a folder above it.`,
    );
  }
  const { base, isGlob } = picomatch.scan(plain);
  if (!isGlob || tree.has(plain)) return tree.list(plain);
  const isMatch = picomatch(plain);
  return tree.list(base || ".").filter((path) => isMatch(path));
}

/** Null if the project has none of the files, as when a finished study has been moved. */
async function copyFiles(project: string, request: FileRequest, lookup: Lookup): Promise<Copy | null> {
  const { patterns, command = [], revision } = request;
  const tree = revision === undefined ? folderTree(project) : await revisionTree(project, revision);
  const matches = patterns?.map((pattern) => match(pattern, tree));
  const paths = matches?.flat() ?? namedScripts(command, tree);
  if (paths.length === 0) return null;
  // A revision may be older than some of the files.
  const unmatched = revision === undefined && patterns?.find((_, index) => matches?.[index]?.length === 0);
  if (unmatched)
    throw new InputError(`files: ${unmatched} matches nothing in ${project}. Correct or remove it.`);
  const folder = store(readWithImports(tree, paths, project), lookup);
  return { file: folder, sha256: sha256(folder) };
}

/** Null for a command that names no file of ours. */
export function filesInput(request: FileRequest, cwd: string): Input<Copy | null> {
  const { patterns, revision } = request;
  return {
    section: "sources",
    schema: Copy,
    keys: () => [digest(request)],
    async find(known, lookup) {
      const project = resolve(lookup.baseDir, cwd);
      const found = await copyFiles(project, request, lookup).catch((error: unknown) => {
        if (!(error instanceof InputError)) throw error;
        // A finished study may have left its repository.
        if (known && revision !== undefined) return null;
        throw new InputError(`${lookup.source}: ${error.message}`);
      });
      if (!found && known) return restore(known, lookup);
      if (found || (!patterns?.length && revision === undefined)) return found;
      const listed = patterns?.join(", ");
      const what = listed ? `files: ${listed} matches nothing` : "the command names no script";
      const where = revision === undefined ? project : `the revision ${revision} of ${project}`;
      throw new InputError(
        `${lookup.source}: ${what} in ${where}. List your code under "files", from that folder.`,
      );
    },
  };
}
