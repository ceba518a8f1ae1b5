/** Rows of named cells, as CSV and JSON give them, and what a first pass over them shows of each column. */

import { isObject, type JsonObject } from "../../files/read";
import { MAX_RUNS } from "../limits";
import { isLossName, stepRank } from "../names";
import { type DecimalMark, hasDecimalComma, isMissing, isNumber } from "../numbers";

const DEEPEST_FIELD = 4;

export interface Row {
  /** Its line, or its place in a JSON list. */
  line: number;
  names: string[];
  /** An empty cell is none. */
  cells: string[];
}

export interface Table {
  format: string;
  placeName: "line" | "entry";
  /** A large file is parsed again for each pass, as its cells would take ten times its size. */
  rows(): Iterable<Row>;
}

export interface Column {
  name: string;
  /** How many cells it has, and the first. */
  cells: number;
  first: string;
  isNumeric: boolean;
  mark: DecimalMark;
  /** Whether a cell is a whole number with no mark in it. */
  hasWhole: boolean;
  /** Its different cells, unless they are too many to name runs. */
  labels: Set<string> | null;
  /** For a step column, those that share a row with it. */
  beside: Set<Column> | null;
  /** The cell that it last had, and on which row. */
  cell: string;
  row?: Row;
}

export function survey(table: Table): { columns: Map<string, Column>; rows: number } {
  const columns = new Map<string, Column>();
  const add = (name: string) => {
    const labels = isLossName(name) ? null : new Set<string>();
    const beside = stepRank(name) === null ? null : new Set<Column>();
    const column: Column = {
      name,
      cells: 0,
      first: "",
      isNumeric: false,
      mark: ".",
      hasWhole: false,
      labels,
      beside,
      cell: "",
    };
    columns.set(name, column);
    return column;
  };
  let rows = 0;
  for (const row of table.rows()) {
    rows++;
    let step: Column | undefined;
    for (let at = 0; at < row.names.length; at++) {
      const [name, cell] = [row.names[at] as string, row.cells[at]];
      const column = columns.get(name) ?? add(name);
      if (!cell) continue;
      if (!column.isNumeric && isMissing(cell) && column.beside) continue;
      if (column.beside) {
        if (step) column.beside.add(step);
        step?.beside?.add(column);
        step = column;
      }
      if (column.cells++ === 0) column.first = cell;
      if (column.labels?.has(cell)) continue;
      column.isNumeric ||= isNumber(cell);
      column.hasWhole ||= /^\d+$/.test(cell);
      if (column.mark === "." && hasDecimalComma(cell)) column.mark = ",";
      // A copy, as a slice would keep its whole block of text in memory.
      if (column.labels && column.labels.add(Buffer.from(cell).toString()).size > MAX_RUNS)
        column.labels = null;
    }
  }
  return { columns, rows };
}

/** Goes through the rows with each column's `cell` set. */
export function* walk(table: Table, columns: Map<string, Column>): Generator<[Row, Column[]]> {
  let [names, present] = [[] as string[], [] as Column[]];
  for (const row of table.rows()) {
    if (row.names !== names)
      [names, present] = [row.names, row.names.map((name) => columns.get(name) as Column)];
    for (let at = 0; at < present.length; at++) {
      const column = present[at] as Column;
      column.cell = row.cells[at] ?? "";
      column.row = row;
    }
    yield [row, present];
  }
}

export const cellOf = (column: Column | undefined, row: Row) => (column?.row === row ? column.cell : "");

/** An object's plain values as a row; nested ones are named like `train/loss`. */
export function toRow(
  object: JsonObject,
  line: number,
  path = "",
  row: Row = { line, names: [], cells: [] },
  depth = 0,
): Row {
  for (const key in object) {
    const value = object[key];
    if (isObject(value) && depth < DEEPEST_FIELD) toRow(value, line, `${path}${key}/`, row, depth + 1);
    if (typeof value === "object" || value === undefined) continue;
    row.names.push(path + key);
    row.cells.push(String(value).trim());
  }
  return row;
}
