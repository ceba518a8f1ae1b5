/** Which columns of a table hold losses, and their values. */

import { InputError } from "../../core/errors";
import { listNames, quote } from "../messages";
import { isLossName, isRateName, isSplitName } from "../names";
import { type DecimalMark, isMissing, isNumber, parseNumber } from "../numbers";
import type { Source } from "../types";
import { findMetricColumn, findSplitColumn, isValueColumn } from "./groups";
import { type Column, denseCells, locate, type Table, TableBuilder } from "./table";

/** A column of one metric. `run` is set where the header names it, as W&B's does. */
export interface MetricColumn extends Column {
  run: string | null;
  metric: string;
}

/** `RUN - METRIC` headers. Two columns of one name are two runs, or two metrics, and are numbered. */
function splitHeaders(columns: Column[]): MetricColumn[] {
  const seen = new Map<string, number>();
  return columns.map((column) => {
    const copy = (seen.get(column.name) ?? 0) + 1;
    seen.set(column.name, copy);
    const suffix = copy > 1 ? ` (${copy})` : "";
    const at = column.name.lastIndexOf(" - ");
    const run = column.name.slice(0, Math.max(at, 0));
    if (!run || isSplitName(run) || /^loss$/i.test(run))
      return { ...column, run: null, metric: column.name + suffix };
    return { ...column, run: run + suffix, metric: column.name.slice(at + 3) };
  });
}

/** One column for each name that `nameOf` gives the column's rows. */
function spread(column: Column, nameOf: (row: number) => string): Column[] {
  const parts = new TableBuilder("entry");
  column.rows.forEach((row, at) => {
    parts.add(row, [[nameOf(row), column.cells[at] as string]]);
  });
  const { columns, places } = parts.build();
  return columns.map((part) => ({ ...part, rows: part.rows.map((at) => places[at] as number) }));
}

/** The table's columns, with `tag,value` and `split,loss` pairs turned into a column for each. */
function widen(table: Table): Column[] {
  const [metric, split] = [findMetricColumn(table), findSplitColumn(table)];
  let columns = table.columns.filter((column) => column !== metric && column !== split);
  if (metric) {
    const names = denseCells(table, metric);
    columns = columns.flatMap((c) => (isValueColumn(c) ? spread(c, (row) => names[row] as string) : [c]));
  }
  if (!split) return columns;
  const splits = denseCells(table, split);
  const needsSplit = (column: Column) => isLossName(column.name) || isValueColumn(column);
  return columns.flatMap((c) =>
    needsSplit(c) ? spread(c, (row) => `${splits[row]} ${c.name}`.trim()) : [c],
  );
}

export function findMetrics(source: Source, table: Table): { losses: MetricColumn[]; rates: MetricColumn[] } {
  const all = splitHeaders(widen(table));
  const numeric = all.filter((column) => column.cells.some(isNumber));
  const asked = source.metric?.toLowerCase();
  const isAsked = (column: MetricColumn) =>
    [column.metric, column.name].some((n) => n.toLowerCase() === asked);
  let losses = numeric.filter((column) => isLossName(column.metric) || isAsked(column));
  if (losses.length === 0)
    losses = numeric.filter(({ metric }) => isSplitName(metric) || /\bvalue$/i.test(metric));
  if (losses.length > 0) return { losses, rates: numeric.filter((column) => isRateName(column.metric)) };

  const unread = all.find((column) => isLossName(column.metric) || isValueColumn(column));
  if (unread) {
    const found = unread.cells[0] ? `only text such as ${quote(unread.cells[0])}` : "no values";
    throw new InputError(`${source.file}: ${quote(unread.name)} has ${found}. It needs plain numbers.`);
  }
  const names = all.map((column) => column.name).filter((name) => !/__(MIN|MAX)$/.test(name));
  throw new InputError(
    `${source.file}: no column is named as a loss. Rename it, or give its name to compare as --metric. The columns:${listNames(names)}`,
  );
}

/** The cell's value, or null for a cell that says "not logged". */
export function readLoss(
  source: Source,
  table: Table,
  column: Column,
  at: number,
  mark: DecimalMark,
): number | null {
  const cell = column.cells[at] as string;
  const value = parseNumber(cell, mark);
  if (value !== null || isMissing(cell)) return value;
  const cause = isNumber(cell)
    ? "where other rows have a decimal comma. Use one decimal mark throughout."
    : "which is not a number. Mend it, or empty the cell.";
  const place = locate(table, column.rows[at] as number);
  throw new InputError(`${source.file}: ${place} has ${quote(cell)} for ${quote(column.name)}, ${cause}`);
}
