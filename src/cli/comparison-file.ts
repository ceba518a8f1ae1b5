import { existsSync, mkdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { InputError } from "../core/errors";
import type { LogComparison } from "../logs/compare/compare";
import { comparisonPage } from "../report/comparison-page";

/** Writes the page, but never over a log: `--html` followed by a log's name is an easy slip. */
export function writeComparisonPage(file: string, compared: LogComparison): void {
  if (!/\.html?$/i.test(file) && existsSync(file) && statSync(file).size > 0) {
    throw new InputError(`${file} exists and is not an .html file. Name another file for the page.`);
  }
  const page = comparisonPage(compared);
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileAtomic.sync(file, page);
  } catch (error) {
    throw new InputError(
      `${file} cannot be written (${(error as Error).message}). Name another file for the page.`,
    );
  }
}
