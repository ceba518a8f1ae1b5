/** CSV and its kin: W&B and TensorBoard exports, Lightning's and Keras's logs, anything with a header. */

import Papa from "papaparse";
import type { Reading } from "../log";
import { checkLimit, quote, refusal } from "../messages";
import { about, isCounter, isLossName, isMetricName, spoken } from "../names";
import { areSteps, isNumber, parseLone } from "../numbers";
import { findCut, type Line, linesOf, type Source, showLine } from "../source";
import { readTable, splitHeader } from "../tables/read";
import { Table } from "../tables/table";

interface Header {
  names: string[];
  /** A space stands for any run of white space. */
  delimiter: string;
  line: number;
}

const DELIMITERS = [",", ";", "\t", "|", " "];
const MOST_LINES_SEARCHED = 100;
/** A row of units or a rule may stand between the header and its first numbers. */
const MOST_LINES_TO_DATA = 3;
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
  const parser = new Papa.Parser({ delimiter, newline: "\n" });
  const { data, errors }: Papa.ParseResult<string[]> = parser.parse(line, 0, false);
  // A space before a quoted cell leaves its quotes in place.
  return errors.length > 0 ? null : (data[0] ?? []).map((cell) => cell.trim().replace(/^"(.*)"$/, "$1"));
}

/** The last line of names before the first line of numbers, among those that `heads` accepts with what is below. */
function findNames(lines: Line[], heads: (header: Header, below: Line[]) => boolean): Header | undefined {
  let found: Header | undefined;
  for (const [at, { text, line }] of lines.entries()) {
    if (found && splitLine(text, found.delimiter)?.some(isNumber)) break;
    const headers = DELIMITERS.flatMap((delimiter) => {
      const names = splitLine(text.replace(/^#\s*/, ""), delimiter) ?? [];
      return names.length < 2 || names.some(isNumber) ? [] : { names, delimiter, line };
    });
    found = headers.find((header) => heads(header, lines.slice(at + 1))) ?? found;
  }
  return found;
}

function fits({ names, delimiter }: Header, { text }: Line): boolean {
  const cells = splitLine(text, delimiter) ?? [];
  if (delimiter !== " ") return cells.length > 1 && cells.some(isNumber);
  return cells.length === names.length && cells.filter(isNumber).length > cells.length / 2;
}

/** Under a metric's name, a row of text is a row too, and no printed line. */
const isRowOf = (header: Header) => (line: Line) =>
  fits(header, line) ||
  (header.delimiter !== " " &&
    header.names.some(isMetricName) &&
    splitLine(line.text, header.delimiter)?.length === header.names.length);

/** Columns of bare numbers. Two are steps and values if the first counts; anything else needs names. */
function nameBareColumns(source: Source, all: Line[]): Header | undefined {
  const lines = all.filter(({ text }) => !/^\s*#/.test(text));
  const sample = lines.slice(0, Math.max(4, lines.length - 1));
  for (const delimiter of [";", " ", ","]) {
    const rows = sample.map(({ text }) => splitLine(text, delimiter) ?? []);
    const width = rows[0]?.length ?? 0;
    if (rows.length < 2 || width < 2 || !rows.every((row) => row.length === width && row.every(isNumber)))
      continue;
    // These are single numbers with a decimal comma.
    if (width === 2 && rows.every((row) => /^-?\d+,\d+$/.test(row.join(delimiter)))) return undefined;
    if (width > 2 || !areSteps(lines.map(({ text }) => Number.parseInt(text, 10)))) {
      const example = ["step", ...Array.from({ length: width - 2 }, (_, at) => `other${at + 1}`), "METRIC"];
      const cure = `Add a first line with their names, in the form ${quote(example.join(delimiter))}.`;
      throw refusal(source, `its ${width} columns of numbers have no names. ${cure}`);
    }
    const values = rows.map(([, cell = ""]) => parseLone(cell) as number).filter(Number.isFinite);
    const isLoss = values.every((value) => value > 0) && Number(values.at(-1)) < Number(values[0]);
    const [name, meaning] = isLoss ? ["loss", "the training loss"] : ["column 2", "a value"];
    source.notes.push(`There is no header: the two columns were taken as the step and ${meaning}.`);
    return { names: ["step", name], delimiter, line: (lines[0] as Line).line - 1 };
  }
  return undefined;
}

/**
 * A header names a step, or most lines below it are its rows. One that is the whole file counts too, so that a log
 * without rows is reported as such; but not for a command, which may print one line.
 */
function findHeader(source: Source): Header | undefined {
  const lines = source.head
    .split("\n", 10 * MOST_LINES_SEARCHED)
    .flatMap((text, at) => (/[^-\s,;"|:]/.test(text) ? [{ text, line: at + 1 }] : []))
    .slice(0, MOST_LINES_SEARCHED);
  const namesStep = (header: Header, below: Line[]) =>
    header.names.some((name) => about(name).counter || name === source.x) &&
    (below.slice(0, MOST_LINES_TO_DATA).some((line) => fits(header, line)) ||
      (lines.length === 1 && !source.oneRun && header.delimiter !== " "));
  const hasRows = (header: Header, below: Line[]) =>
    // One name between empty cells, or the words of a title above a plain list, make no table.
    (header.names.filter(Boolean).length > 1 || (header.names[0] === "" && header.delimiter !== "|")) &&
    !header.names.some((name) => /[:=]\W{0,2}\d| \d*\.\d/.test(name)) &&
    (header.delimiter !== " " || (header.names.length > 2 && header.names.some(isMetricName))) &&
    below.slice(0, MOST_LINES_TO_DATA).some(isRowOf(header)) &&
    below.filter(isRowOf(header)).length >= Math.max(below.length / 2, header.line / 10);
  return findNames(lines, namesStep) ?? findNames(lines, hasRows) ?? nameBareColumns(source, lines);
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

function addRows(source: Source, header: Header, table: Table): void {
  const names = numbered(header.names);
  let [last, narrowest] = [0, Infinity];
  // A row is added once the next line shows that it is not the open last one. A quoted cell may span lines.
  let row: { line: number; cells: string[] } | undefined;
  let open: Line | undefined;
  const flush = () => {
    if (!row) return;
    narrowest = Math.min(narrowest, row.cells.length);
    table.addRow(row.line);
    for (let at = 0; at < names.length; at++) table.set(names[at] as string, row.cells[at]);
  };
  const unpartnered = (line: number) =>
    refusal(source, `line ${line} has a quotation mark without its partner. Mend or remove it.`);
  for (const next of linesOf(source, header.names.some(isCounter))) {
    last = next.line;
    if (last <= header.line) continue;
    flush();
    const { line, text } = open ? { ...open, text: `${open.text}\n${next.text}` } : next;
    const cells = splitLine(text, header.delimiter);
    open = cells ? undefined : { line, text };
    if (last - line > MOST_LINES_IN_A_CELL) throw unpartnered(line);
    row = cells && isData(source, header, cells, line) ? { line, cells } : undefined;
  }
  if (open && open.line < last) throw unpartnered(open.line);
  const isShort = row && (row.cells.length < narrowest || HALF_A_NUMBER.test(row.cells.at(-1) ?? ""));
  const isCut = isShort && narrowest < Infinity;
  // A number that was cut off is no blank.
  if (row?.cells.at(-1) === "" && findCut(source.tail)?.plain) row.cells.pop();
  if (open || isCut) source.notes.push(`Line ${last}, the last, is cut or incomplete, and was left out.`);
  else flush();
  for (const name of names) table.column(name);
}

/** A resumed run may write its header again. With other columns, the rows below would be misread. */
function isData(source: Source, { names, delimiter }: Header, cells: string[], line: number): boolean {
  const [first = ""] = cells;
  if (!/^\d/.test(first)) {
    // Prose may stand between aligned rows, and around a Markdown table.
    const isProse = delimiter === " " ? cells.length > names.length : delimiter === "|" && !names[0] && first;
    const isTotal = !isProse && /^(grand )?totals?:?$/i.test(first);
    if (isTotal) source.notes.push(`The row of totals, line ${line}, was left out.`);
    if (isProse || isTotal || COMMENT.test(first) || cells.every((cell) => /^(|:?-+:?)$/.test(cell)))
      return false;
    if (cells.every((cell, at) => cell.toLowerCase() === (names[at] ?? "").toLowerCase())) return false;
    const another = `line ${line} starts another table with other columns. Save each in its own file.`;
    if (!cells.some(isNumber) && cells.some(isCounter) && cells.some(isLossName))
      throw refusal(source, another);
  }
  if (cells.length <= names.length || !cells.slice(names.length).some(Boolean)) return true;
  const hint = " If numbers have decimal commas, save with semicolons between cells.";
  const cure = `Mend or remove it.${delimiter === "," ? hint : ""}`;
  throw refusal(source, `line ${line} has ${cells.length} cells, and the header ${names.length}. ${cure}`);
}

function formatOf(names: string[]): string {
  const said = names.map(spoken);
  const has = (...wanted: string[]) => wanted.every((name) => said.includes(name));
  if (has("wall time", "step", "value")) return "tensorboard";
  if (names.some((name) => /__min$/i.test(name))) return "wandb";
  if (said.slice(0, 3).join() === "r,l,t") return "monitor";
  if (has("step", "elapsed s", "loss")) return "yardstick";
  return has("step", "epoch") ? "lightning" : "csv";
}

/** Stable-Baselines3's monitor has a row for each episode: its reward, length and time. */
function countEpisodes(table: Table): void {
  let timesteps = 0;
  for (const [row, length] of table.cells(table.column("length")).entries()) {
    timesteps += Number(length);
    table.column("episode").add(row, row + 1);
    table.column("timesteps").add(row, timesteps);
  }
  table.traits.step = { name: "episode", x: "episode" };
}

/** Null if the text is no table. */
export function readDelimited(source: Source): Reading | null {
  const header = findHeader(source);
  if (!header) return null;
  const [{ names }, { notes }] = [header, source];
  checkLimit(source.file, names.length, "columns");
  const format = formatOf(names);
  const table = new Table({ format, show: showLine(source) });
  if (format === "monitor") names.splice(0, 3, "reward", "length", "time");
  addRows(source, header, table);
  if (format === "monitor") countEpisodes(table);
  if (format === "wandb" && names[0]?.toLowerCase() === "step")
    notes.push(
      "W&B's Step counts calls to log(), and is the optimizer's step only if the script passed that.",
    );
  if (format === "wandb" && names.some((name) => /^group: /i.test(name)))
    notes.push("A W&B group is an average of runs, and counts as one run here. Ungroup before exporting.");
  return readTable(source, table);
}
