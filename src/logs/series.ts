import type { Series } from "../core/results";
import { kindOf } from "./names";
import type { LogSeries } from "./types";

export const NO_POINTS: Series = { steps: new Float64Array(0), values: new Float64Array(0) };

export const toSeries = (steps: number[], values: number[]): Series => ({
  steps: Float64Array.from(steps),
  values: Float64Array.from(values),
});

/** The points at these places. */
export function pointsAt({ steps, values }: Series, places: number[]): Series {
  const take = (array: Float64Array) =>
    new Float64Array(places.length).map((_, at) => array[places[at] as number] as number);
  return { steps: take(steps), values: take(values) };
}

export function nameSeries(run: string | null, metric: string, { steps, values }: Series): LogSeries {
  return { name: run === null ? metric : `${run} - ${metric}`, metric, kind: kindOf(metric), steps, values };
}
