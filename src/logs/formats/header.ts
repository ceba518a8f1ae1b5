/** Finds a table's header and delimiter, below any title rows. */

import Papa from "papaparse";
import { isEpochName, isLossName, stepRank } from "../names";
import { isNumber } from "../numbers";

export interface Header {
  names: string[];
  /** A space stands for any run of white space. */
  delimiter: string;
  line: number;
  /** Where the rows begin in the text. */
  end: number;
}

const DELIMITERS = [",", ";", "\t", "|", " "];
const MOST_LINES_SEARCHED = 100;
/** A row of units or a rule may stand between the header and its first numbers. */
const MOST_LINES_TO_DATA = 3;

/** A space before a quoted cell leaves its quotes in place. */
export const cleanCell = (cell: string) => cell.trim().replace(/^"(.*)"$/, "$1");

export function splitLine(line: string, delimiter: string): string[] {
  const cells =
    delimiter === " " ? line.trim().split(/\s+/) : (Papa.parse<string[]>(line, { delimiter }).data[0] ?? []);
  return cells.map(cleanCell);
}

function firstLines(text: string): { text: string; line: number; end: number }[] {
  const lines = [];
  for (let start = 0, line = 1; start < text.length && lines.length < MOST_LINES_SEARCHED; line++) {
    const end = text.indexOf("\n", start) + 1 || text.length;
    const content = text.slice(start, end).replace(/\n$/, "");
    if (/[^\s,;"]/.test(content)) lines.push({ text: content, line, end });
    start = end;
  }
  return lines;
}

/**
 * The last line of names before the first line of numbers, where one name passes `isKey`. A header
 * at the very end of the file counts too, so that a log without rows is reported as such.
 */
function findHeader(text: string, isKey: (name: string) => boolean): Header | null {
  const lines = firstLines(text);
  let found: Header | null = null;
  for (const [at, { text: content, line, end }] of lines.entries()) {
    if (found && DELIMITERS.some((d) => d === found?.delimiter && splitLine(content, d).some(isNumber)))
      break;
    for (const delimiter of DELIMITERS) {
      const names = splitLine(content.replace(/^#\s*/, ""), delimiter);
      if (names.length < 2 || names.some(isNumber) || !names.some(isKey)) continue;
      const below = lines
        .slice(at + 1, at + 1 + MOST_LINES_TO_DATA)
        .map((next) => splitLine(next.text, delimiter));
      const fits = (cells: string[]) =>
        delimiter === " "
          ? cells.length === names.length && cells.filter(isNumber).length > cells.length / 2
          : cells.length > 1 && cells.some(isNumber);
      if (!below.some(fits) && !(lines.length === 1 && delimiter !== " ")) continue;
      found = { names, delimiter, line, end };
      break;
    }
  }
  return found;
}

export function findStepHeader(text: string): Header | null {
  return findHeader(text, (name) => stepRank(name) !== null || isEpochName(name));
}

/** A header without a step: a table of final losses, or one to refuse with its columns named. */
export function findLossHeader(text: string): Header | null {
  const header = findHeader(text, isLossName);
  // One name between empty cells, or words of a title above a plain list, make no table.
  const named = header?.names.filter(Boolean).length ?? 0;
  return header && (named > 1 || header.names[0] === "") && header.delimiter !== " " ? header : null;
}
