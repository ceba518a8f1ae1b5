/** Copies of the user's code, in folders named for their content, so that an edit makes a new identity. */

import { createHash } from "node:crypto";
import { basename, dirname, posix } from "node:path";
import picomatch from "picomatch";
import { InputError } from "../core/errors";
import { digest } from "../core/identity";
import type { UserSource } from "../core/plan";
import { type FileTree, folderTree, revisionTree } from "./file-tree";
import { importedFiles, moduleFiles } from "./python-imports";

const MAX_FILES = 2000;

/** Arguments that name code or settings. Others may name data. */
const SCRIPT = /\.(py|sh|bash|[cm]?[jt]s|jl|r|lua|rb|ya?ml|toml|json|cfg|ini|gin)$/i;
const OUTPUT_FLAG = /^-[\w-]*(out|log|save|result|report|metric|dump)/i;

/** For a Python file: its copy and hash. For a command's files, `file` is their folder. */
export interface Snapshot extends Pick<UserSource, "file" | "sha256"> {
  /** By their path in the study's folder. */
  contents: Map<string, Buffer>;
}

/** A command's files: those that `patterns` match, or else the scripts that the command names. */
export interface FileRequest {
  patterns?: string[];
  command?: string[];
  revision?: string;
}

const sha256 = (bytes: Buffer | string): string => createHash("sha256").update(bytes).digest("hex");

/** Reads these files and the local modules that they import: an edit to a helper counts as much as any. */
async function readWithImports(tree: FileTree, paths: string[], place: string): Promise<Map<string, Buffer>> {
  const roots = [...new Set([".", ...paths.filter((path) => path.endsWith(".py")).map(posix.dirname)])];
  const wanted = new Set(paths);
  const files = new Map<string, Buffer>();
  for (const path of wanted) {
    if (wanted.size > MAX_FILES) {
      throw new InputError(
        `${place}: over ${MAX_FILES} files, with their imports. Install most of them as a package.`,
      );
    }
    const bytes = await tree.read(path);
    files.set(path, bytes);
    const imported = path.endsWith(".py") ? importedFiles(bytes.toString(), path, roots) : [];
    for (const module of imported) if (!wanted.has(module) && tree.has(module)) wanted.add(module);
  }
  return files;
}

function store(
  files: Map<string, Buffer>,
  unnamed?: string,
): { folder: string; contents: Snapshot["contents"] } {
  const hashes = [...files].map(([path, bytes]) => [path === unnamed ? "" : path, sha256(bytes)]);
  const folder = `sources/${digest(Object.fromEntries(hashes))}`;
  return { folder, contents: new Map([...files].map(([path, bytes]) => [`${folder}/${path}`, bytes])) };
}

/** A user's Python file, with what it imports from its own folder. */
export async function snapshotSource(path: string): Promise<Snapshot> {
  const main = basename(path);
  const files = await readWithImports(folderTree(dirname(path)), [main], path);
  // The main file's name is left out, so that renaming it reruns nothing.
  const { folder, contents } = store(files, main);
  return { file: `${folder}/${main}`, sha256: sha256(files.get(main) ?? ""), contents };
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
export async function snapshotFiles(project: string, request: FileRequest): Promise<Snapshot | null> {
  const { patterns, command = [], revision } = request;
  const tree = revision === undefined ? folderTree(project) : await revisionTree(project, revision);
  const matches = patterns?.map((pattern) => match(pattern, tree));
  const paths = matches?.flat() ?? namedScripts(command, tree);
  if (paths.length === 0) return null;
  // A revision may be older than some of the files.
  const unmatched = revision === undefined && patterns?.find((_, index) => matches?.[index]?.length === 0);
  if (unmatched)
    throw new InputError(`files: ${unmatched} matches nothing in ${project}. Correct or remove it.`);
  const { folder, contents } = store(await readWithImports(tree, paths, project));
  return { file: folder, sha256: sha256(folder), contents };
}

export function pathInProject(copy: string): string {
  return copy.split("/").slice(2).join("/");
}

/** The stored copies in a study's folder, as far as they are still there. */
export async function readCopies(study: string, file: string): Promise<Snapshot["contents"]> {
  const tree = folderTree(study);
  const paths = tree.list(file.split("/").slice(0, 2).join("/"));
  return new Map(await Promise.all(paths.map(async (path) => [path, await tree.read(path)] as const)));
}
