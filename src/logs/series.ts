import type { Series } from "../core/results";
import { kindOf } from "./names";
import type { LogSeries } from "./types";

export const NO_POINTS: Series = { steps: new Float64Array(0), values: new Float64Array(0) };

/** Points in the order of the file. */
export interface Points {
  steps: number[];
  values: number[];
}

/** Sorted by step. Of a step logged twice, as after a resume, the later value stays. */
export function toSeries({ steps, values }: Points): Series {
  if (steps.every((step, at) => at === 0 || step > (steps[at - 1] as number))) {
    return { steps: Float64Array.from(steps), values: Float64Array.from(values) };
  }
  const latest = new Map(steps.map((step, at) => [step, values[at] as number]));
  const sorted = Float64Array.from(latest.keys()).sort();
  return { steps: sorted, values: sorted.map((step) => latest.get(step) as number) };
}

export function nameSeries(run: string | null, metric: string, series: Series): LogSeries {
  return { name: run === null ? metric : `${run} - ${metric}`, metric, kind: kindOf(metric), ...series };
}

/** What the reader should know when `series` has fewer points than were logged. */
export function describeRepeats(logged: Points, series: LogSeries): string | null {
  const repeats = logged.steps.length - series.steps.length;
  if (repeats === 0) return null;
  const said = `${series.name}: ${repeats} of its points repeat a step, as after a resume; the later values were kept.`;
  const [first, last] = [logged.steps[0] as number, logged.steps.at(-1) as number];
  if (last < first || last === series.steps.at(-1)) return said;
  return `${said} The last pass ends at step ${last}: the points after it are from an earlier one.`;
}
