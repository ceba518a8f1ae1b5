/** The pages and tables that a flag asks for. */

import { existsSync, statSync } from "node:fs";
import { InputError } from "../core/errors";
import { writeIfChanged } from "../files/write";
import type { LogComparison } from "../logs/compare/compare";
import { comparisonPage } from "../report/comparison-page";

const KINDS = {
  "--html": [".html", /\.html?$/i],
  "--markdown": [".md", /\.(md|markdown)$/i],
  "--latex": [".tex", /\.tex$/i],
} as const;

type Flag = keyof typeof KINDS;

/** Never write over a log: the flag followed by a log's name is an easy slip. */
export function checkTarget(file: string, flag: Flag): void {
  const [extension, pattern] = KINDS[flag];
  const found = existsSync(file) ? statSync(file) : undefined;
  if (found && (found.isDirectory() || (found.size > 0 && !pattern.test(file)))) {
    throw new InputError(`${file} exists and is not an ${extension} file. Name another file for ${flag}.`);
  }
}

export function writeTarget(file: string, flag: Flag, content: string): void {
  checkTarget(file, flag);
  writeIfChanged(file, content, flag);
}

export function writeComparisonPage(file: string, compared: LogComparison): void {
  writeTarget(file, "--html", comparisonPage(compared));
}
