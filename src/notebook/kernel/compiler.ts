import { createRequire } from "node:module";
import type TypeScript from "typescript";

/** The TypeScript that checks and compiles cells: tslab's own, and older than the project's. */
export const compiler: typeof TypeScript = createRequire(require.resolve("tslab"))(
  "@tslab/typescript-for-tslab",
);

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
