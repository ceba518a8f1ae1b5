/** CSV and its kin: W&B and TensorBoard exports, Lightning's and Keras's logs, anything with a header. */

import { basename } from "node:path";
import Papa from "papaparse";
import { InputError } from "../../errors";
import { readTable } from "../curves";
import { withoutCutNumber } from "../cut";
import { quote } from "../messages";
import { isEpochName, isLossName, splitIn, stepRank } from "../names";
import { isNumber } from "../numbers";
import type { Column, Table } from "../table";
import type { Reading, Source } from "../types";
import { type Header, splitLine } from "./header";

export function readDelimited(source: Source, header: Header): Reading {
  const hasSteps = header.names.some((name) => stepRank(name) !== null || isEpochName(name));
  const table = parseRows(hasSteps ? withoutCutNumber(source) : source, header);
  if (table.places.length === 0) {
    throw new InputError(`${source.file}: there is a header but no rows. Check that the run logged a loss.`);
  }
  const [first] = table.columns;
  if (!hasSteps && first && isRowIndex(first) && !header.names.some((name) => /seed|run|final/i.test(name))) {
    source.notes.push("There is no step column: the unnamed first column was taken as the epoch.");
    first.name = "epoch";
  }
  const reading = readTable(source, table, formatOf(header.names));
  if (reading.format === "wandb") noteWandb(source, header.names);
  return reading.format === "tensorboard" ? withKindFromFileName(source, reading) : reading;
}

const isRowIndex = ({ name, cells }: Column) =>
  /^(|unnamed: 0)$/i.test(name) && cells.every((cell) => /^\d+$/.test(cell));

function formatOf(names: string[]): string {
  const lower = names.map((name) => name.toLowerCase());
  if (["wall time", "step", "value"].every((name) => lower.includes(name))) return "tensorboard";
  if (lower.some((name) => name.endsWith("__min"))) return "wandb";
  if (lower.slice(0, 4).join() === "step,elapsed_s,loss,lr") return "yardstick";
  return lower.includes("step") && lower.includes("epoch") ? "lightning" : "csv";
}

function noteWandb(source: Source, names: string[]): void {
  if (names[0]?.toLowerCase() === "step") {
    source.notes.push(
      "W&B's Step counts calls to log(), and is the optimizer's step only if the script passed that.",
    );
  }
  if (names.some((name) => /^group: /i.test(name))) {
    source.notes.push(
      "A W&B group is an average of runs, and counts as one run here. Ungroup before exporting.",
    );
  }
}

/** TensorBoard calls every series `Value`, and puts the tag in the file's name. */
export function withKindFromFileName(source: Source, reading: Reading): Reading {
  const name = basename(source.file);
  const tag = /tag-(.+)\.\w+$/.exec(name)?.[1];
  if (tag && !isLossName(tag))
    source.notes.push(`The file's name says that it holds ${quote(tag)}, which may not be a loss.`);
  const kind = tag && splitIn(tag) !== "unknown" ? splitIn(tag) : splitIn(name);
  for (const series of reading.runs.flatMap((run) => run.series))
    if (series.kind === "unknown") series.kind = kind;
  return reading;
}

function parseRows(source: Source, header: Header): Table {
  const columns = header.names.map((name): Column => ({ name, rows: [], cells: [] }));
  const places: number[] = [];
  let narrowest = Infinity;
  eachRow(source, header, (cells, line, isOpenEnded) => {
    if (cells[0]?.startsWith("#") || cells.every((cell) => /^(|:?-+:?)$/.test(cell))) return;
    if (cells.some((cell) => /^\p{L}/u.test(cell)) && isHeaderAgain(source, header, cells, line)) return;
    if (
      isOpenEnded &&
      places.length > 0 &&
      (cells.length < narrowest || /\d[eE][-+]?$|^(-|n|in?)$/.test(cells.at(-1) ?? ""))
    ) {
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

/** A space before a quoted cell leaves its quotes in place. */
const cleanCell = (cell: string) => cell.trim().replace(/^"(.*)"$/, "$1");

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
