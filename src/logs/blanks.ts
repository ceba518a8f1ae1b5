/** A blank or NaN is how scripts fill the steps between evaluations, and also how they save a loss that diverged. */

import { max, pairs } from "d3-array";
import { NO_POINTS } from "../core/results";
import { type LogRun, type LogSeries, pick, where } from "./log";
import { about } from "./names";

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

/** When the next value is due: after the longest interval or, if they are log-spaced, the largest of the latest factors. */
function nextDue(steps: Float64Array): number {
  const last = steps.at(-1) as number;
  const intervals = pairs([0, ...steps], (before, step) => step - before);
  const factors = pairs(steps.slice(-4).filter(Boolean), (before, step) => step / before);
  const isWidening = factors.length > 1 && Number(intervals.at(-1)) > 1.1 * Number(intervals.at(-2));
  // The factors of 1, 2, 5, 10 differ by a quarter.
  const isLogSpaced = isWidening && Math.max(...factors) < 1.3 * Math.min(...factors);
  return isLogSpaced ? last * Math.max(...factors) : last + (max(intervals) || Infinity);
}

/**
 * Says so if a series ends in blanks where a value was due: by its own spacing, or by the `usual` steps of other runs,
 * where those close at its last row or were its own until then.
 */
export function lapseOf(run: LogRun, series?: LogSeries, usual = NO_POINTS.steps): string | undefined {
  const { name, kind, steps = NO_POINTS.steps, blankUntil = 0 } = series ?? {};
  const last = steps.at(-1) ?? Infinity;
  if (blankUntil <= last) return undefined;
  const isUsual = usual[steps.length - 1] === last && Number(usual[steps.length]) <= blankUntil;
  const isDue = isUsual || usual.at(-1) === blankUntil || nextDue(steps) <= blankUntil + 1e-9;
  // A closing evaluation has no training loss, and shows that the model lived.
  const lived = (one: LogSeries) =>
    kind !== "val" && one.kind === "val" && about(one.metric).isLoss && one.steps.at(-1) === blankUntil;
  if (!isDue || run.series.some(lived)) return undefined;
  return `${name} ends in null or blanks after step ${last}, which may mean that the run diverged`;
}
