/** The rows below a header, as a table. */

import Papa from "papaparse";
import { InputError } from "../../core/errors";
import { isLossName, stepRank } from "../names";
import { isNumber } from "../numbers";
import type { Column, Table } from "../tables/table";
import type { Source } from "../types";
import { cleanCell, type Header, splitLine } from "./header";

/** What a cut leaves of `1e-3`, `-2`, `nan` or `inf`. */
const HALF_A_NUMBER = /\d[eE][-+]?$|^(-|na?|in?)$/;

/** A spreadsheet's error, such as `#N/A` or `#DIV/0!`, starts as a comment does. */
const COMMENT = /^#(?!(N\/A|NV|[¡¿]?\p{Lu}[\p{Lu}\d/]*[!?])$)/u;

export function parseRows(source: Source, header: Header): Table {
  const columns = header.names.map((name): Column => ({ name, rows: [], cells: [] }));
  const places: number[] = [];
  let narrowest = Infinity;
  eachRow(source, header, (cells, line, isOpenEnded) => {
    if (COMMENT.test(cells[0] ?? "") || cells.every((cell) => /^(|:?-+:?)$/.test(cell))) return;
    if (cells.some((cell) => /^\p{L}/u.test(cell)) && isHeaderAgain(source, header, cells, line)) return;
    const isCut = isOpenEnded && (cells.length < narrowest || HALF_A_NUMBER.test(cells.at(-1) ?? ""));
    if (isCut && places.length > 0) {
      source.notes.push(`Line ${line}, the last, is cut or incomplete, and was left out.`);
      return;
    }
    if (cells.slice(columns.length).some(Boolean)) throw tooManyCells(source, header, cells, line);
    narrowest = Math.min(narrowest, cells.length);
    const row = places.push(line) - 1;
    columns.forEach((column, at) => {
      if (!cells[at]) return;
      column.rows.push(row);
      column.cells.push(cells[at]);
    });
  });
  return { columns: columns.filter(({ name, rows }) => name || rows.length > 0), places, placeName: "line" };
}

type RowHandler = (cells: string[], line: number, isOpenEnded: boolean) => void;

function eachRow(source: Source, { delimiter, end, line: headerLine }: Header, handle: RowHandler): void {
  const body = source.text.slice(end);
  let line = headerLine;
  if (delimiter === " ") {
    const lines = body.split("\n");
    for (const [at, text] of lines.entries()) handle(splitLine(text, " "), ++line, at === lines.length - 1);
    return;
  }
  let start = 0;
  Papa.parse<string[]>(body, {
    delimiter,
    newline: "\n",
    // The fast mode splits the whole file first, which takes several times its size in memory.
    fastMode: false,
    step: ({ data, errors, meta }) => {
      const raw = body.slice(start, meta.cursor);
      const lines = raw.split("\n").length;
      start = meta.cursor;
      if (errors.length === 0) handle(data.map(cleanCell), line + 1, !raw.endsWith("\n"));
      else if (lines === 1) source.notes.push(`Line ${line + 1}, the last, is cut, and was left out.`);
      else
        throw new InputError(
          `${source.file}: line ${line + 1} has a quotation mark without its partner. Mend or remove it.`,
        );
      line += lines - 1;
    },
  });
}

/** A resumed run may write its header again. With other columns, the rows below would be misread. */
function isHeaderAgain(source: Source, header: Header, cells: string[], line: number): boolean {
  if (cells.every((cell, at) => cell.toLowerCase() === (header.names[at] ?? "").toLowerCase())) return true;
  if (cells.some(isNumber) || !cells.some((cell) => stepRank(cell) !== null) || !cells.some(isLossName))
    return false;
  throw new InputError(
    `${source.file}: line ${line} starts another table with other columns. Save each in its own file.`,
  );
}

function tooManyCells(source: Source, header: Header, cells: string[], line: number): InputError {
  const hint =
    header.delimiter === "," ? " If numbers have decimal commas, save with semicolons between cells." : "";
  return new InputError(
    `${source.file}: line ${line} has ${cells.length} cells, and the header ${header.names.length}. Mend or remove it.${hint}`,
  );
}
