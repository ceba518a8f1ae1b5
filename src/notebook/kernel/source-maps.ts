/**
 * From a line of a compiled cell back to the line that was typed. tslab compiles a cell twice, asks for no
 * source map, and takes no options: so it gets a compiler that makes both. Import this before tslab.
 */

import { SourceMap } from "node:module";
import { compiler, compilerPath } from "./compiler";

const MAP_COMMENT = /\/\/# sourceMappingURL=data:application\/json;base64,(\S*)\s*$/;

/** Of the module that was compiled last, from its final form backwards. A cell is compiled after its imports. */
let maps: SourceMap[] = [];

function takeMap(code: string): string {
  return code.replace(MAP_COMMENT, (_, base64) => {
    maps.unshift(new SourceMap(JSON.parse(Buffer.from(base64, "base64").toString())));
    return "";
  });
}

const withMaps: typeof compiler = {
  ...compiler,
  createWatchCompilerHost(files: unknown, options: object | undefined, ...rest: unknown[]) {
    const args = [files, { ...options, inlineSourceMap: true }, ...rest];
    return Reflect.apply(compiler.createWatchCompilerHost, compiler, args);
  },
  transpileModule(code, options) {
    maps = [];
    const compilerOptions = { ...options.compilerOptions, inlineSourceMap: true };
    const result = compiler.transpileModule(takeMap(code), { ...options, compilerOptions });
    return { ...result, outputText: takeMap(result.outputText) };
  },
};
Object.assign(require.cache[compilerPath] ?? {}, { exports: withMaps });

/** The cell's line for a place in a stack trace. All count from 1. */
export type LineFinder = (line: number, column: number) => number | undefined;

export function linesOfLastCell(): LineFinder {
  const steps = maps;
  return (line, column) => {
    let place = { originalLine: line - 1, originalColumn: column - 1 };
    for (const map of steps) {
      const entry = map.findEntry(place.originalLine, place.originalColumn);
      if (!("originalLine" in entry)) return undefined;
      place = entry;
    }
    // The map counts from 0, and tslab puts one line before the cell.
    return place.originalLine;
  };
}
