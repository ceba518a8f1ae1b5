/** Which columns of a table give each row's step, run, rank, split and metric. */

import { pairKey } from "../../core/tasks";
import { quote, refusal } from "../messages";
import { baseName, differInWords, isEpochName, isMetricName, isSplitName, spoken, stepRank } from "../names";
import { isMissing, isNumber, parseLone, parseNumber } from "../numbers";
import type { Request } from "../types";
import { type Column, cellOf, type Row, type Table } from "./table";

const RUN_NAME = /^((run|experiment|exp|trial)( ?(name|id|uuid))?|arm|optimi[sz]er|variant|method|fold)$/;
const SEED_NAME = /^((config|params?|hparams|args) )?(init |data |random )?seed$/;
export const LOOSE_RUN_NAME = /^(name|id|label|model|config)$/;
const METRIC_NAME = /^(metric|tag|key|variable|metric name|series)$/;

export interface Layout {
  /** A row's step is in the first of these that it has. Empty in a table of final values. */
  steps: Column[];
  axis: "step" | "epoch";
  epoch?: Column;
  runs: Column[];
  seeds: Column[];
  rank?: Column;
  /** In `step,split,loss`, the column that says `train` or `val`, whatever its name. */
  split?: Column;
  /** In `step,tag,value`, the column that names each row's metric, and that of its value. */
  metric?: Column;
  value?: Column;
}

const labelsOf = ({ labels }: Column) => [...(labels ?? [])];
const varies = ({ labels }: Column) => labels === null || labels.size > 1;

export function findLayout(all: Column[]): Layout {
  const columns = all.filter(({ cells }) => cells > 0);
  const named = (pattern: RegExp) => columns.filter(({ name }) => pattern.test(spoken(name)));
  const [best, ...others] = columns
    .filter(({ name }) => stepRank(name) !== null)
    .sort((a, b) => (stepRank(a.name) as number) - (stepRank(b.name) as number) || b.cells - a.cells);
  const epoch = columns.find(({ name }) => isEpochName(name));
  // Training rows may say `step` where evaluation rows say `global_step`. Columns that share a row are different counts.
  const steps = best ? [best, ...others.filter(({ beside }) => !beside?.has(best))] : epoch ? [epoch] : [];

  const [value] = named(/^(metric )?value$/);
  const tags = columns.filter((column) => !column.isNumeric && labelsOf(column).some(isMetricName));
  const isTag = ({ name }: Column) => METRIC_NAME.test(spoken(name));
  const metric =
    value &&
    (tags.find(isTag) ?? tags.find(({ name }) => !RUN_NAME.test(spoken(name))) ?? columns.find(isTag));
  const split = columns.find(
    (column) =>
      column !== metric && labelsOf(column).filter(isSplitName).length > labelsOf(column).length / 2,
  );
  const seeds = columns.filter(({ name, isNumeric }) => isNumeric && SEED_NAME.test(spoken(name)));
  // Beside steps, a `name` or `model` might be a checkpoint's.
  const namesRuns = (column: Column) =>
    seeds.includes(column) ||
    RUN_NAME.test(spoken(column.name)) ||
    (LOOSE_RUN_NAME.test(spoken(column.name)) && (steps.length === 0 || differInWords(labelsOf(column))));
  return {
    steps,
    axis: best ? "step" : "epoch",
    epoch: best && epoch,
    runs: columns.filter(
      (column) => column !== metric && column !== split && varies(column) && namesRuns(column),
    ),
    seeds,
    // A rank that is never 0 is LoRA's.
    rank: columns.find(
      ({ name, labels }) => /^(global |local )?rank$/.test(baseName(name)) && labels?.has("0"),
    ),
    split,
    metric,
    value: metric && value,
  };
}

/** Gives each row's run, such as `adamw seed=3`, and its seeds' key. A blank cell continues the one above. */
export function runLabeller(runs: Column[], seeds: Column[]): (row: Row) => { run: string; key?: string } {
  const columns = [...new Set([...runs, ...seeds])];
  const cells = new Map(columns.map((column) => [column, runs.includes(column) ? "" : column.first]));
  const label = () => {
    const parts = runs.map((column) => {
      const cell = cells.get(column) as string;
      return /^[-+.\de]+$/.test(cell) ? `${column.name}=${cell}` : cell;
    });
    const isData = ({ name }: Column) => Number(/data/i.test(name));
    const ordered = seeds.toSorted((a, b) => isData(a) - isData(b));
    const [init, data] = ordered.flatMap((column) => parseLone(cells.get(column) as string) ?? []);
    const run = Buffer.from(parts.join(" ").trim()).toString();
    return { run, key: init === undefined ? undefined : pairKey(init, data) };
  };
  let latest = label();
  return (row) => {
    const changed = columns.filter(
      (column) => cellOf(column, row) && cellOf(column, row) !== cells.get(column),
    );
    for (const column of changed) cells.set(column, column.cell);
    if (changed.length > 0) latest = label();
    return latest;
  };
}

/** The cell's value, or null for a cell that says "not logged". */
export function readValue(
  request: Request,
  table: Table,
  row: Row,
  { name, cell, mark }: Column,
): number | null {
  const value = parseNumber(cell, mark);
  if (value !== null || isMissing(cell)) return value;
  const cause = isNumber(cell)
    ? "where other rows have a decimal comma. Use one decimal mark throughout."
    : "which is not a number. Mend it, or empty the cell.";
  throw refusal(request, `${table.placeName} ${row.line} has ${quote(cell)} for ${quote(name)}, ${cause}`);
}
