/** tslab's compiler: what the kernel asks of a cell's syntax, and which files the compiler sees. */

import Module, { createRequire } from "node:module";
import { dirname, join, resolve, sep } from "node:path";
import type TypeScript from "typescript";
import { packagePath } from "../../core/paths";

export const compilerPath = createRequire(require.resolve("tslab")).resolve("@tslab/typescript-for-tslab");

/** The TypeScript that checks and compiles cells: tslab's own, and older than the project's. */
export const compiler: typeof TypeScript = require(compilerPath);

/** Each node of a cell's syntax tree, before those within it. */
function nodesOf(code: string): TypeScript.Node[] {
  const nodes: TypeScript.Node[] = [];
  const visit = (node: TypeScript.Node): void => {
    nodes.push(node);
    node.forEachChild(visit);
  };
  visit(compiler.createSourceFile("cell.ts", code, compiler.ScriptTarget.Latest, true));
  return nodes;
}

/** Writes `{ arms }` as `{ arms: arms }`. In the short form, tslab does not find an earlier cell's variable. */
export function expandShorthands(code: string): string {
  return nodesOf(code)
    .filter(compiler.isShorthandPropertyAssignment)
    .reduceRight((text, { name }) => `${text.slice(0, name.end)}: ${name.text}${text.slice(name.end)}`, code);
}

/**
 * The place to ask for documentation. Inside a call's brackets that is the function's name, unless the cursor
 * is on an option's name or on that of another function.
 */
export function placeToInspect(code: string, cursor: number): number {
  let place = cursor;
  const touches = (node: TypeScript.Node) => node.getStart() <= cursor && cursor <= node.end;
  for (const node of nodesOf(code)) {
    if (compiler.isPropertyAssignment(node) && touches(node.name)) place = cursor;
    if (compiler.isCallExpression(node) || compiler.isNewExpression(node)) {
      const { expression: callee, arguments: args } = node;
      const unclosed = args?.end === node.end;
      if (args && args.pos <= cursor && (cursor < node.end || unclosed)) place = callee.end - 1;
      else if (touches(callee)) place = cursor;
    }
  }
  return place;
}

/**
 * Watches only the user's own modules. A change to a watched folder or `package.json` sets a second timer
 * in the compiler, and tslab, which expects one, then fails every later cell.
 */
export function watchOnlySources(): void {
  const { sys } = compiler;
  const { watchFile } = sys;
  const unwatched = { close() {} };
  sys.watchDirectory = () => unwatched;
  sys.watchFile = (path, ...rest) =>
    (/(?<!\.d)\.[jt]sx?$/.test(path) && watchFile?.(path, ...rest)) || unwatched;
}

const NAME = "yardstick-kit";

/** Makes tslab's type checker find the folder `real` at the path `pretended`. */
function pretend(pretended: string, real: string): void {
  const { sys } = compiler;
  const redirect = (path: string): string =>
    `${resolve(path)}${sep}`.startsWith(pretended + sep) ? real + path.slice(pretended.length) : path;
  for (const name of ["directoryExists", "fileExists", "getDirectories", "readFile", "realpath"] as const) {
    const original = sys[name];
    Object.assign(sys, { [name]: (path: string) => original?.(redirect(path)) });
  }
}

/** Lets cells import the very package that runs them, wherever they lie, without writing a link there. */
export function resolveOwnPackage(folder: string): void {
  pretend(join(folder, "node_modules", NAME), packagePath());
  // tslab looks for Node's types inside its own folder, but npm may have hoisted them out of it.
  const tslab = dirname(require.resolve("tslab/package.json"));
  const nodeTypes = require.resolve("@types/node/package.json", { paths: [tslab] });
  pretend(join(tslab, "node_modules", "@types"), resolve(nodeTypes, "../.."));

  const loader = Module as unknown as { _resolveFilename(request: string, ...rest: unknown[]): string };
  const resolveFilename = loader._resolveFilename.bind(Module);
  loader._resolveFilename = (request, ...rest) =>
    resolveFilename(request === NAME ? packagePath() : request, ...rest);
}
