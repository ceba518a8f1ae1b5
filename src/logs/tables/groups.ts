/** Long tables: which run, split and metric each row belongs to. */

import { isEpochName, isLossName, isSplitName, stepRank, words } from "../names";
import { type Column, denseCells, type Table } from "./table";

const RUN_NAME =
  /^((run|experiment|exp|trial)( ?(name|id|uuid))?|(init |data |random )?seed|arm|optimi[sz]er|variant|method|fold)$/;
const LOOSE_RUN_NAME = /^(name|id|label|model|config)$/;
const METRIC_NAME = /^(metric|tag|key|name|variable|metric name|series)$/;

const spoken = (column: Column) => words(column.name).join(" ");
const varies = (column: Column) => column.cells.some((cell) => cell !== column.cells[0]);

export function isValueColumn(column: Column): boolean {
  return /^(metric )?value$/.test(spoken(column));
}

/** In `step,tag,value`, the column that names each row's metric. */
export function findMetricColumn(table: Table): Column | undefined {
  if (!table.columns.some(isValueColumn)) return undefined;
  const named = table.columns.filter((column) => METRIC_NAME.test(spoken(column)));
  return named.find((column) => column.cells.some(isLossName)) ?? named.find((c) => spoken(c) !== "name");
}

/** In `step,split,loss`, the column that says `train` or `val`, whatever its name. */
export function findSplitColumn(table: Table): Column | undefined {
  return table.columns.find(({ cells }) => {
    const first = cells.slice(0, 100);
    return first.filter(isSplitName).length > first.length / 2;
  });
}

/** Names that differ in more than their numbers, as `adam` and `lion` do, and `ckpt-1` and `ckpt-2` do not. */
export function differInWords(names: string[]): boolean {
  return new Set([...new Set(names)].map((name) => name.replace(/\b[\da-f-]{8,}\b|\d+/g, ""))).size > 1;
}

/** Columns that say which run a row is from. Beside steps, a `name` or `model` might be a checkpoint's. */
export function findRunColumns(table: Table, hasSteps: boolean): Column[] {
  const taken = [findMetricColumn(table), findSplitColumn(table)];
  return table.columns.filter((column) => {
    if (taken.includes(column) || !varies(column)) return false;
    if (RUN_NAME.test(spoken(column))) return true;
    return LOOSE_RUN_NAME.test(spoken(column)) && (!hasSteps || differInWords(column.cells));
  });
}

/** Each row's run, such as `adamw seed=3`; empty without run columns. A blank cell continues the one above. */
export function labelRows(table: Table, columns: Column[]): string[] {
  const labels = new Array<string>(table.places.length).fill("");
  for (const column of columns) {
    let part = "";
    denseCells(table, column).forEach((cell, row) => {
      if (cell) part = /^[-+.\de]+$/.test(cell) ? `${column.name}=${cell}` : cell;
      labels[row] = `${labels[row]} ${part}`.trim();
    });
  }
  return labels;
}

/**
 * Repeated steps are a resume unless other columns tell the rows apart, as `lr` does in a sweep.
 * Such a column has few values, and each starts at the same step. `keys` names each row's series so
 * far, and is null for rows to ignore.
 */
export function findHiddenRunColumns(
  table: Table,
  steps: (number | null)[],
  keys: (string | null)[],
): Column[] {
  const rows = [...keys.keys()].filter((row) => keys[row] !== null && steps[row] !== null);
  const countPoints = (labels: string[]) =>
    new Set(rows.map((row) => `${keys[row]}\n${labels[row]}\n${steps[row]}`)).size;
  const candidates = table.columns.filter((column) => {
    if (isLossName(column.name) || isValueColumn(column)) return false;
    if (stepRank(column.name) !== null || isEpochName(column.name)) return false;
    return LOOSE_RUN_NAME.test(spoken(column)) || startsTogether(denseCells(table, column), steps, rows);
  });
  const found: Column[] = [];
  let points = candidates.length > 0 ? countPoints([]) : 0;
  for (const column of candidates) {
    if (points === rows.length) break;
    const more = countPoints(labelRows(table, [...found, column]));
    if (more > points) found.push(column);
    points = more;
  }
  return found;
}

function startsTogether(cells: string[], steps: (number | null)[], rows: number[]): boolean {
  const values = new Set<string | undefined>();
  for (const row of rows) {
    if (!values.has(cells[row]) && steps[row] !== steps[rows[0] as number]) return false;
    values.add(cells[row]);
  }
  return values.size > 1 && values.size <= rows.length / 2;
}
