import { createRequire } from "node:module";
import type TypeScript from "typescript";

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
