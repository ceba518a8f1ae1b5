/** A blank or NaN is how scripts fill the steps between evaluations, and also how they save a loss that diverged. */

import { about } from "./names";
import { pick, where } from "./series";
import type { LogRun, LogSeries } from "./types";

/** A diverged run does not keep coming back from NaN. */
export function withoutFillers(series: LogSeries, notes: string[]): LogSeries {
  if (!series.values.some(Number.isNaN)) return series;
  const kept = where(series.values.length, (at) => !Number.isNaN(series.values[at]));
  const returns = kept.filter((at) => at > 0 && Number.isNaN(series.values[at - 1])).length;
  if (returns < Math.max(2, kept.length - 2)) return series;
  notes.push(`${series.metric} is NaN between its values, which was taken as "not logged".`);
  const blankUntil = series.blankUntil ?? series.steps.at(-1);
  return { ...series, steps: pick(series.steps, kept), values: pick(series.values, kept), blankUntil };
}

/**
 * Says so if a series ends in blanks where a value was due: after its longest interval, or at the step of the
 * `closing` evaluation that other runs have.
 */
export function lapseOf(run: LogRun, series: LogSeries | undefined, closing?: number): string | undefined {
  const { name, kind, steps = new Float64Array(), blankUntil = 0 } = series ?? {};
  const last = steps.at(-1) ?? Infinity;
  if (blankUntil <= last) return undefined;
  const interval = steps.reduce((most, step, at) => Math.max(most, step - (steps[at - 1] ?? 0)), 0);
  const isDue = closing === blankUntil || (interval > 0 && last + interval <= blankUntil + 1e-9);
  // A closing evaluation has no training loss, and shows that the model lived.
  const lived = (one: LogSeries) =>
    kind !== "val" && one.kind === "val" && about(one.metric).isLoss && one.steps.at(-1) === blankUntil;
  if (!isDue || run.series.some(lived)) return undefined;
  return `${name} ends in null or blanks after step ${last}, which may mean that the run diverged`;
}
