/** From a table to its runs and their loss curves. */

import { InputError } from "../../core/errors";
import { count } from "../../stats/words/numbers";
import { checkRunCount } from "../limits";
import { decimalMark, isNumber, parseNumber } from "../numbers";
import { describeRepeats, NO_POINTS, nameSeries, type Points, toSeries } from "../series";
import type { LogRun, Reading, Source } from "../types";
import { findMetrics, type MetricColumn, readLoss } from "./columns";
import { readFinalTable } from "./finals";
import { findHiddenRunColumns, findRunColumns, labelRows } from "./groups";
import { countAcrossEpochs, findStepColumn, readSteps } from "./steps";
import { type Column, locate, type Table } from "./table";

type Steps = (number | null)[];

export function readTable(source: Source, table: Table, format: string): Reading {
  const { losses, rates } = findMetrics(source, table);
  const step = findStepColumn(table);
  if (!step) return readFinalTable(source, table, losses);
  const mark = decimalMark(losses.flatMap((column) => column.cells));
  const steps = readSteps(source, table, step, mark);
  const runOf = labelRuns(source, table, losses, steps, step.axis === "step");

  const runs = new Map<string | null, LogRun>();
  for (const column of losses) {
    const values = column.rows.map((row, at) =>
      steps[row] === null ? null : readLoss(source, table, column, at, mark),
    );
    noteStepless(source, table, column, steps);
    for (const [name, points] of gather(column, values, steps, runOf)) {
      const run = runs.get(name) ?? { name, series: [], lr: NO_POINTS };
      checkRunCount(source.file, runs.set(name, run).size);
      const series = nameSeries(name, column.metric, toSeries(points));
      run.series.push(series);
      const repeats = describeRepeats(points, series);
      if (repeats) source.notes.push(repeats);
    }
  }
  if (runs.size === 0) {
    throw new InputError(
      `${source.file}: no row has both a ${step.axis} and a loss. Log them on the same row.`,
    );
  }
  checkAdvances(source, [...runs.values()], losses);
  for (const column of rates) {
    const values = column.cells.map((cell) => parseNumber(cell, mark) ?? parseNumber(cell));
    for (const [name, points] of gather(column, values, steps, runOf)) {
      const run = runs.get(name);
      if (run) run.lr = toSeries(points);
    }
  }
  return { format, axis: step.axis, runs: [...runs.values()] };
}

/** Each row's run. Steps that restart with each epoch are counted on, so that they do not pass for runs. */
function labelRuns(
  source: Source,
  table: Table,
  losses: MetricColumn[],
  steps: Steps,
  byStep: boolean,
): string[] {
  const named = findRunColumns(table, true);
  const labels = labelRows(table, named);
  if (byStep && countAcrossEpochs(table, steps, labels)) {
    source.notes.push("The step starts again in each epoch: it was counted on from the last one logged.");
  }
  const densest = losses.reduce((a, b) => (b.rows.length > a.rows.length ? b : a));
  if (rises(densest, steps, labels)) return labels;
  const keys = new Array<string | null>(steps.length).fill(null);
  for (const row of densest.rows) keys[row] = labels[row] as string;
  return labelRows(table, [...named, ...findHiddenRunColumns(table, steps, keys)]);
}

/** The last lines of several logs, gathered in one file, would otherwise read as one run resumed many times. */
function checkAdvances(source: Source, runs: LogRun[], losses: MetricColumn[]): void {
  const [run] = runs;
  if (runs.length > 1 || !run?.series.every(({ steps }) => steps.length === 1)) return;
  if (losses.every(({ cells }) => new Set(cells.filter(isNumber)).size < 2)) return;
  throw new InputError(
    `${source.file}: all its losses are at step ${run.series[0]?.steps[0]}. If each is a run's final loss, list just the numbers, one a line.`,
  );
}

function rises(column: Column, steps: Steps, labels: string[]): boolean {
  const latest = new Map<string | undefined, number>();
  return column.rows.every((row) => {
    const [step, before] = [steps[row] ?? null, latest.get(labels[row]) ?? -Infinity];
    if (step !== null) latest.set(labels[row], step);
    return step === null || step > before;
  });
}

function gather(
  column: MetricColumn,
  values: Steps,
  steps: Steps,
  runOf: string[],
): Map<string | null, Points> {
  const byRun = new Map<string | null, Points>();
  column.rows.forEach((row, at) => {
    const [step, value] = [steps[row] ?? null, values[at] ?? null];
    if (step === null || value === null) return;
    const run = column.run ?? (runOf[row] || null);
    const points = byRun.get(run) ?? { steps: [], values: [] };
    byRun.set(run, points);
    points.steps.push(step);
    points.values.push(value);
  });
  return byRun;
}

function noteStepless(source: Source, table: Table, column: MetricColumn, steps: Steps): void {
  const rows = column.rows.filter(
    (row, at) => steps[row] === null && /\d|nan|inf/i.test(column.cells[at] as string),
  );
  if (rows[0] === undefined) return;
  source.notes.push(
    `${column.name}: left out ${count(rows.length, "value")} without a step, the first at ${locate(table, rows[0])}.`,
  );
}
