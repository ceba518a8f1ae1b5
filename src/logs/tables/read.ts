/** From a table to its runs and their curves. */

import { count } from "../../stats/words/numbers";
import { Collector, type Place } from "../collect";
import { listNames, quote, refusal } from "../messages";
import {
  isCounterName,
  isLossName,
  isMetricName,
  isSplitName,
  isUnnamed,
  kindOf,
  remembering,
  splitIn,
  spoken,
} from "../names";
import { isMissing, parseLone, parseNumber, parseStep } from "../numbers";
import { lineAt, type Source } from "../source";
import type { Reading } from "../types";
import { readFinalTable } from "./finals";
import { findLayout, type Layout, LOOSE_RUN_NAME, readValue, runLabeller } from "./layout";
import { type Column, cellOf, type Row, survey, type Table, walk } from "./table";

/** W&B's headers are `RUN - METRIC`. */
export function splitHeader(name: string): { run?: string; metric: string } {
  const at = name.lastIndexOf(" - ");
  const run = name.slice(0, Math.max(at, 0));
  return !run || isSplitName(run) || /^loss$/i.test(run)
    ? { metric: name }
    : { run, metric: name.slice(at + 3) };
}

export function readTable(source: Source, table: Table): Reading {
  const { columns, rows } = survey(table);
  if (rows === 0) throw refusal(source, "there is a header but no rows. Check that the run logged a loss.");
  const all = [...columns.values()];
  const layout = findLayout(all);
  const index = all.find(
    ({ name, mark, first }) => /^(|unnamed: 0)$/i.test(name) && mark === "." && /^\d+$/.test(first),
  );
  if (layout.steps.length === 0 && index && !all.some(({ name }) => /seed|run|final/i.test(name))) {
    source.notes.push("There is no step column: the unnamed first column was taken as the epoch.");
    layout.steps.push(index);
  }
  if (layout.steps.length === 0 && !source.oneRun) return readFinalTable(source, table, columns, layout);

  layout.runs.push(...findHiddenRunColumns(table, columns, layout, rows));
  const { runs, others } = collect(source, table, columns, layout).finish();
  if (runs.length > 0)
    return { format: table.format, axis: layout.steps[0] ? layout.axis : "entry", runs, others };
  const unread = all.find(({ name }) => isLossName(name) || isUnnamed(name));
  if (unread?.isNumeric)
    throw refusal(source, `no row has both a ${layout.axis} and a loss. Log them on the same row.`);
  if (unread) {
    const found = unread.first ? `only text such as ${quote(unread.first)}` : "no values";
    throw refusal(source, `${quote(unread.name)} has ${found}. It needs plain numbers.`);
  }
  const names = others.length > 0 ? others : all.map(({ name }) => name);
  throw refusal(
    source,
    `no column is named as a loss. Rename it, or give its name as --metric. The columns:${listNames(names)}`,
  );
}

/** Gives each row's step, or null. Rows with text for it may stand only around the data, like a row of means. */
function stepReader(
  source: Source,
  table: Table,
  { steps, axis }: Layout,
  all: Column[],
): (row: Row) => number | null {
  // `1.000` is a thousand, unless every step is written with the decimal mark.
  const mark = all.some((column) => isLossName(column.name) && column.mark === ",") ? "," : ".";
  const parse =
    axis === "epoch" || steps.every(({ hasWhole, first }) => !hasWhole && first.includes(mark))
      ? parseLone
      : parseStep;
  let [rows, started] = [0, false];
  let fault: Error | undefined;
  return (row) => {
    if (steps.length === 0) return ++rows;
    const column = steps.find((one) => cellOf(one, row) !== "");
    if (!column) return null;
    const step = parse(column.cell);
    if (step === null ? started && !isMissing(column.cell) : !Number.isFinite(step)) {
      const what = `${table.placeName} ${row.line} has ${quote(column.cell)} for ${quote(column.name)}`;
      fault ??= refusal(source, `${what}, which is not a number. Mend or remove it.`);
    }
    if (step !== null && fault) throw fault;
    started ||= step !== null;
    return step;
  };
}

function collect(source: Source, table: Table, columns: Map<string, Column>, layout: Layout): Collector {
  const show = (line: number) =>
    table.placeName === "line" ? `line ${line}, ${quote(lineAt(source, line))}` : `entry ${line}`;
  const cure = () => "Add a column called run, rank or split that tells them apart, or remove one.";
  const collector = new Collector({
    ...source,
    show,
    cure,
    severalAre: layout.axis === "epoch" ? "batches" : undefined,
  });
  const all = [...columns.values()];
  const taken = [...layout.steps, ...layout.runs, layout.rank, layout.metric];
  const headers = new Map(
    all
      .filter((column) => column.isNumeric && !taken.includes(column))
      .map((column) => [column, splitHeader(column.name)]),
  );
  const isAsked = (name: string) => spoken(name) === spoken(source.metric ?? "\0");
  const mustParse = remembering((name) => isLossName(name) || isUnnamed(name) || isAsked(name));
  const takesSplit = remembering(
    (name) => (isMetricName(name) || isUnnamed(name)) && !(layout.metric && splitIn(name) !== "unknown"),
  );
  const [stepOf, runOf] = [stepReader(source, table, layout, all), runLabeller(layout.runs, layout.seeds)];
  const stepless = new Map<string, [Place, number, string | undefined][]>();
  const stepped = new Set<string>();
  let last: Place = { line: 0, step: 0 };

  for (const [row, present] of walk(table, columns)) {
    const [step, { run, key }] = [stepOf(row), runOf(row)];
    if (key) collector.seeds.set(run, key);
    const epoch = layout.epoch && (parseLone(cellOf(layout.epoch, row)) ?? undefined);
    let place =
      step === null ? undefined : { line: row.line, step, epoch, run, rank: cellOf(layout.rank, row) };
    for (const column of present) {
      const header = column.cell ? headers.get(column) : undefined;
      if (!header) continue;
      const own = column === layout.value ? cellOf(layout.metric, row) : header.metric;
      const name = layout.split && takesSplit(own) ? `${cellOf(layout.split, row)} ${own}`.trim() : own;
      if (!collector.wants(name)) continue;
      const value =
        step !== null && mustParse(name)
          ? readValue(source, table, row, column)
          : (parseNumber(column.cell, column.mark) ?? parseLone(column.cell));
      if (value === null) continue;
      if (step === null) {
        if (!stepless.has(name)) stepless.set(name, []);
        stepless.get(name)?.push([{ ...last, line: row.line, run }, value, header.run]);
        continue;
      }
      if (place) collector.at(place);
      [last, place] = [place ?? last, undefined];
      stepped.add(name);
      collector.add(name, value, header.run);
    }
  }
  for (const [name, points] of stepless) {
    const where = `${count(points.length, "value")} without a step, the first at ${table.placeName} ${points[0]?.[0].line}`;
    if (stepped.size > 0 && !stepped.has(name) && (kindOf(name) === "val" || isAsked(name))) {
      source.notes.push(`${name}: ${where}, took the last step before.`);
      for (const [place, value, run] of points) {
        collector.at(place);
        collector.add(name, value, run);
      }
    } else if (isMetricName(name) || mustParse(name)) source.notes.push(`${name}: left out ${where}.`);
  }
  return collector;
}

/**
 * Repeated steps are other runs where a column tells the rows apart, as `lr` does in a sweep. Such a column has few
 * values, and each starts at the same step.
 */
function findHiddenRunColumns(
  table: Table,
  columns: Map<string, Column>,
  layout: Layout,
  rows: number,
): Column[] {
  const taken = [...layout.steps, ...layout.runs, layout.rank, layout.split, layout.metric, layout.value];
  const candidates = [...columns.values()].filter(({ name, labels }, at, all) => {
    const most = LOOSE_RUN_NAME.test(spoken(name)) ? rows : rows / 2;
    const isSetting =
      !isMetricName(name) && !isCounterName(name) && !isUnnamed(name) && !taken.includes(all[at]);
    return isSetting && labels !== null && labels.size > 1 && labels.size <= most;
  });
  const [step] = layout.steps;
  if (candidates.length === 0 || !step) return [];
  // The row on which each value first shows, until one shows at another step.
  const firsts = new Map(candidates.map((column) => [column, new Map<string, number>()]));
  const starts = new Map<Column, string>();
  const runOf = runLabeller(layout.runs, []);
  const seen = new Set<string>();
  const opensRun = new Set<number>();
  for (const [row] of walk(table, columns)) {
    const at = cellOf(step, row);
    if (!at) continue;
    const key = [
      runOf(row).run,
      ...[layout.rank, layout.split, layout.metric].map((one) => cellOf(one, row)),
    ].join("\n");
    if (!seen.has(key)) opensRun.add(row.line);
    seen.add(key);
    for (const [column, lines] of firsts) {
      const cell = cellOf(column, row);
      if (!cell || lines.has(cell)) continue;
      lines.set(cell, row.line);
      if ((starts.get(column) ?? at) !== at) firsts.delete(column);
      starts.set(column, at);
    }
    if (firsts.size === 0) break;
  }
  // A column that changes only where another does adds nothing.
  return [...firsts].flatMap(([column, lines]) => {
    const fresh = [...lines.values()].filter((line) => !opensRun.has(line));
    for (const line of fresh) opensRun.add(line);
    return fresh.length > 0 ? [column] : [];
  });
}
