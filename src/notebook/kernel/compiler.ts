import { createRequire } from "node:module";
import type TypeScript from "typescript";

export const compilerPath = createRequire(require.resolve("tslab")).resolve("@tslab/typescript-for-tslab");

/** The TypeScript that checks and compiles cells: tslab's own, and older than the project's. */
export const compiler: typeof TypeScript = require(compilerPath);

/** Writes `{ arms }` as `{ arms: arms }`. In the short form, tslab does not find an earlier cell's variable. */
export function expandShorthands(code: string): string {
  let expanded = "";
  let copied = 0;
  const file = compiler.createSourceFile("cell.ts", code, compiler.ScriptTarget.Latest);
  const visit = (node: TypeScript.Node): void => {
    if (compiler.isShorthandPropertyAssignment(node)) {
      expanded += `${code.slice(copied, node.name.end)}: ${node.name.text}`;
      copied = node.name.end;
    }
    node.forEachChild(visit);
  };
  visit(file);
  return expanded + code.slice(copied);
}

/**
 * The place to ask for documentation. Inside a call's brackets that is the function's name, unless the cursor
 * is on an option's name or on that of another function.
 */
export function placeToInspect(code: string, cursor: number): number {
  let place = cursor;
  const file = compiler.createSourceFile("cell.ts", code, compiler.ScriptTarget.Latest);
  const touches = (node: TypeScript.Node) => node.getStart(file) <= cursor && cursor <= node.end;
  const visit = (node: TypeScript.Node): void => {
    if (compiler.isPropertyAssignment(node) && touches(node.name)) place = cursor;
    if (compiler.isCallExpression(node) || compiler.isNewExpression(node)) {
      const { expression: callee, arguments: args } = node;
      const unclosed = args?.end === node.end;
      if (args && args.pos <= cursor && (cursor < node.end || unclosed)) place = callee.end - 1;
      else if (touches(callee)) place = cursor;
    }
    node.forEachChild(visit);
  };
  visit(file);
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
