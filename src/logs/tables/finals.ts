/** Final losses, one run a row. */

import { InputError } from "../../core/errors";
import { checkRunCount } from "../limits";
import { listNames, quote } from "../messages";
import { isSummaryLabel } from "../names";
import { decimalMark } from "../numbers";
import { NO_POINTS, nameSeries, toSeries } from "../series";
import type { LogRun, Reading, Source } from "../types";
import { type MetricColumn, readLoss } from "./columns";
import { findRunColumns, labelRows } from "./groups";
import type { Table } from "./table";

/** A table without steps is a list of runs only if a column names them: its rows might as well be epochs. */
export function readFinalTable(source: Source, table: Table, losses: MetricColumn[]): Reading {
  const named = findRunColumns(table, false);
  const saysFinal = losses.some(({ metric }) => /final/i.test(metric));
  if (named.length === 0 && !saysFinal && table.columns.length > 1) {
    throw new InputError(
      `${source.file}: there is no step column. Name one "step" or "epoch" (in W&B, export with a step as the x axis), or "run" if each row is a run's final loss. The columns:${listNames(table.columns.map(({ name }) => name))}`,
    );
  }
  const labels = labelRows(table, named);
  const names = labels.filter(Boolean);
  if (new Set(names).size < names.length && named.some(({ name }) => /seed|run/i.test(name))) {
    throw new InputError(
      `${source.file}: a run has several rows, and there is no step column. Name one "step".`,
    );
  }
  return toFinalRuns(source, table, losses, labels);
}

export function toFinalRuns(source: Source, table: Table, losses: MetricColumn[], labels: string[]): Reading {
  checkRunCount(source.file, table.places.length);
  const mark = decimalMark(losses.flatMap((column) => column.cells));
  const runs = labels.map(
    (label, row): LogRun => ({ name: label || `run ${row + 1}`, series: [], lr: NO_POINTS }),
  );
  for (const column of losses) {
    column.rows.forEach((row, at) => {
      const [value, run] = [readLoss(source, table, column, at, mark), runs[row] as LogRun];
      if (value === null || isSummaryLabel(labels[row] as string)) return;
      const series = nameSeries(run.name, column.name, toSeries({ steps: [0], values: [value] }));
      // Final losses are held-out unless their name says otherwise.
      run.series.push({ ...series, kind: /train/i.test(column.name) ? "train" : "val" });
    });
  }
  const leftOut = runs.filter((run) => run.series.length === 0).map((run) => quote(run.name as string));
  if (leftOut.length > 0) source.notes.push(`Left out, as no run's final loss: ${leftOut.join(", ")}.`);
  if (fallsLikeCurve(runs.flatMap((run) => run.series[0]?.values[0] ?? []))) {
    source.notes.push(
      "The losses fall down the list like one run's curve, yet each was taken as a run. If they are a curve, add a step column.",
    );
  }
  return { format: "final-losses", axis: "final", runs: runs.filter((run) => run.series.length > 0) };
}

/** Nearly all of the first third lies above nearly all of the last, which seeds in any natural order do not. */
function fallsLikeCurve(losses: number[]): boolean {
  const third = Math.floor(losses.length / 3);
  const sorted = (part: number[]) => part.sort((a, b) => a - b);
  const [early, late] = [sorted(losses.slice(0, third)), sorted(losses.slice(-third))];
  const tenth = Math.floor(third / 10);
  return third >= 5 && (early[tenth] as number) > (late.at(-1 - tenth) as number);
}
