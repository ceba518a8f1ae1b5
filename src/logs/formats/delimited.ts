/** CSV and its kin: W&B and TensorBoard exports, Lightning's and Keras's logs, anything with a header. */

import { basename } from "node:path";
import Papa from "papaparse";
import { quote, refusal } from "../messages";
import { isCounterName, isLossName, isMetricName, isUnnamed, splitIn, spoken, stepRank } from "../names";
import { isNumber } from "../numbers";
import { linesOf, type Source } from "../source";
import { readTable, splitHeader } from "../tables/read";
import type { Row } from "../tables/table";
import type { Reading } from "../types";

export interface Header {
  names: string[];
  /** A space stands for any run of white space. */
  delimiter: string;
  line: number;
}

const DELIMITERS = [",", ";", "\t", "|", " "];
const MOST_LINES_SEARCHED = 100;
/** A row of units or a rule may stand between the header and its first numbers. */
const MOST_LINES_TO_DATA = 3;
const MOST_COLUMNS = 50_000;
const MOST_LINES_IN_A_CELL = 1000;
/** What a cut leaves of `1e-3`, `-2`, `nan` or `inf`. */
const HALF_A_NUMBER = /\d[eE][-+]?$|^(-|na?|in?)$/;
/** A spreadsheet's error, such as `#N/A` or `#DIV/0!`, starts as a comment does. */
const COMMENT = /^#(?!(N\/A|NV|[¡¿]?\p{Lu}[\p{Lu}\d/]*[!?])$)/u;

/** Null if a quotation mark has no partner. */
function splitLine(line: string, delimiter: string): string[] | null {
  if (delimiter === " ") return line.trim().split(/\s+/);
  if (!line.includes('"'))
    return /\s/.test(line) ? line.split(delimiter).map((cell) => cell.trim()) : line.split(delimiter);
  const { data, errors } = new Papa.Parser({ delimiter, newline: "\n" }).parse(
    line,
    0,
    false,
  ) as Papa.ParseResult<string[]>;
  // A space before a quoted cell leaves its quotes in place.
  return errors.length > 0 ? null : (data[0] ?? []).map((cell) => cell.trim().replace(/^"(.*)"$/, "$1"));
}

/**
 * The last line of names before the first line of numbers, where one name passes `isKey`. A header that is the
 * whole file counts too, so that a log without rows is reported as such; but not for a command, which may print one line.
 */
function findHeader({ head, oneRun }: Source, isKey: (name: string) => boolean): Header | null {
  const lines = head
    .split("\n", 10 * MOST_LINES_SEARCHED)
    .flatMap((text, at) => (/[^\s,;"]/.test(text) ? [{ text, line: at + 1 }] : []))
    .slice(0, MOST_LINES_SEARCHED);
  let found: Header | null = null;
  for (const [at, { text, line }] of lines.entries()) {
    if (found && splitLine(text, found.delimiter)?.some(isNumber)) break;
    for (const delimiter of DELIMITERS) {
      const names = splitLine(text.replace(/^#\s*/, ""), delimiter) ?? [];
      if (names.length < 2 || names.length > MOST_COLUMNS || names.some(isNumber) || !names.some(isKey))
        continue;
      const fits = (cells: string[]) =>
        delimiter === " "
          ? cells.length === names.length && cells.filter(isNumber).length > cells.length / 2
          : cells.length > 1 && cells.some(isNumber);
      const below = lines.slice(at + 1, at + 1 + MOST_LINES_TO_DATA);
      if (
        !below.some((next) => fits(splitLine(next.text, delimiter) ?? [])) &&
        !(lines.length === 1 && !oneRun && delimiter !== " ")
      )
        continue;
      found = { names, delimiter, line };
      break;
    }
  }
  return found;
}

export const findStepHeader = (source: Source) => findHeader(source, isCounterName);

/** A header without a step: a table of final values, or one to refuse with its columns named. */
export function findMetricHeader(source: Source): Header | null {
  const header = findHeader(
    source,
    (name) => isMetricName(name) || spoken(name) === spoken(source.metric ?? "seed"),
  );
  // One name between empty cells, or words of a title above a plain list, make no table.
  const named = header?.names.filter(Boolean).length ?? 0;
  return header && (named > 1 || header.names[0] === "") && header.delimiter !== " " ? header : null;
}

/** Two columns of one name are two runs, or two metrics, and are numbered. */
function numbered(names: string[]): string[] {
  const seen = new Map<string, number>();
  return names.map((name) => {
    const copy = (seen.get(name) ?? 0) + 1;
    seen.set(name, copy);
    const { run, metric } = splitHeader(name);
    return copy === 1 ? name : run ? `${run} (${copy}) - ${metric}` : `${name} (${copy})`;
  });
}

function* rowsOf(source: Source, header: Header): Generator<Row> {
  const names = numbered(header.names);
  let [number, narrowest] = [0, Infinity];
  // A row is given once the next line shows that it is not the open last one. A quoted cell may span lines.
  let row: Row | undefined;
  let open: { line: number; text: string } | undefined;
  const unpartnered = (line: number) =>
    refusal(source, `line ${line} has a quotation mark without its partner. Mend or remove it.`);
  for (const next of linesOf(source, header.names.some(isCounterName))) {
    if (++number <= header.line) continue;
    if (row) {
      narrowest = Math.min(narrowest, row.cells.length);
      yield row;
    }
    row = undefined;
    const [line, text] = open ? [open.line, `${open.text}\n${next}`] : [number, next];
    const cells = splitLine(text, header.delimiter);
    open = cells ? undefined : { line, text };
    if (number - line > MOST_LINES_IN_A_CELL) throw unpartnered(line);
    if (cells && isData(source, header, cells, line)) row = { line, names, cells };
  }
  if (open && open.line < number) throw unpartnered(open.line);
  const isCut =
    row &&
    narrowest < Infinity &&
    (row.cells.length < narrowest || HALF_A_NUMBER.test(row.cells.at(-1) ?? ""));
  if (open || isCut) source.notes.push(`Line ${number}, the last, is cut or incomplete, and was left out.`);
  else if (row) yield row;
}

/** A resumed run may write its header again. With other columns, the rows below would be misread. */
function isData(source: Source, { names, delimiter }: Header, cells: string[], line: number): boolean {
  if (!/^\d/.test(cells[0] ?? "")) {
    if (/^(grand )?totals?:?$/i.test(cells[0] ?? "")) {
      source.notes.push(`The row of totals, line ${line}, was left out.`);
      return false;
    }
    if (COMMENT.test(cells[0] ?? "") || cells.every((cell) => /^(|:?-+:?)$/.test(cell))) return false;
    if (cells.every((cell, at) => cell.toLowerCase() === (names[at] ?? "").toLowerCase())) return false;
    if (!cells.some(isNumber) && cells.some((cell) => stepRank(cell) !== null) && cells.some(isLossName)) {
      throw refusal(
        source,
        `line ${line} starts another table with other columns. Save each in its own file.`,
      );
    }
  }
  if (cells.length <= names.length || !cells.slice(names.length).some(Boolean)) return true;
  const hint =
    delimiter === "," ? " If numbers have decimal commas, save with semicolons between cells." : "";
  throw refusal(
    source,
    `line ${line} has ${cells.length} cells, and the header ${names.length}. Mend or remove it.${hint}`,
  );
}

function formatOf(names: string[]): string {
  const said = names.map(spoken);
  const has = (...wanted: string[]) => wanted.every((name) => said.includes(name));
  if (has("wall time", "step", "value")) return "tensorboard";
  if (names.some((name) => /__min$/i.test(name))) return "wandb";
  if (has("step", "elapsed s", "loss")) return "yardstick";
  return has("step", "epoch") ? "lightning" : "csv";
}

export function readDelimited(source: Source, header: Header): Reading {
  const { names } = header;
  const format = formatOf(names);
  const reading = readTable(source, { format, placeName: "line", rows: () => rowsOf(source, header) });
  if (format === "wandb" && names[0]?.toLowerCase() === "step") {
    source.notes.push(
      "W&B's Step counts calls to log(), and is the optimizer's step only if the script passed that.",
    );
  }
  if (format === "wandb" && names.some((name) => /^group: /i.test(name))) {
    source.notes.push(
      "A W&B group is an average of runs, and counts as one run here. Ungroup before exporting.",
    );
  }
  return format === "tensorboard" ? withKindFromFileName(source, reading) : reading;
}

/** TensorBoard calls every series `Value`, and puts the tag in the file's name. */
export function withKindFromFileName(source: Source, reading: Reading): Reading {
  const name = basename(source.file);
  const tag = /tag-(.+)\.\w+$/.exec(name)?.[1] ?? name;
  const kind = splitIn(tag) === "unknown" ? splitIn(name) : splitIn(tag);
  const isOther = isMetricName(tag) && !isLossName(tag);
  if (isOther) source.notes.push(`Its values were taken as ${quote(tag)}, from the file's name.`);
  else if (tag !== name && !isLossName(tag))
    source.notes.push(`The file's name says that it holds ${quote(tag)}, which may not be a loss.`);
  for (const series of reading.runs.flatMap((run) => run.series)) {
    if (series.kind === "unknown") series.kind = kind;
    if (isOther && isUnnamed(series.metric))
      series.metric =
        tag
          .replace(/\.(csv|json)$/i, "")
          .split(/[-_./]/)
          .filter((word) => isMetricName(word))
          .join("_") || tag;
  }
  return reading;
}
