import type { Series } from "../core/results";
import { kindOf } from "./names";
import type { LogSeries } from "./types";

export const NO_POINTS: Series = { steps: new Float64Array(0), values: new Float64Array(0) };

export const toSeries = (steps: number[], values: number[]): Series => ({
  steps: Float64Array.from(steps),
  values: Float64Array.from(values),
});

/** The places below `length` that pass. Typed arrays keep a log of millions of rows small. */
export function where(length: number, passes: (at: number) => boolean): Uint32Array {
  const places = new Uint32Array(length);
  let found = 0;
  for (let at = 0; at < length; at++) if (passes(at)) places[found++] = at;
  return places.subarray(0, found);
}

export function pointsAt({ steps, values }: Series, places: Uint32Array): Series {
  const take = (array: Float64Array) =>
    new Float64Array(places.length).map((_, at) => array[places[at] as number] as number);
  return { steps: take(steps), values: take(values) };
}

export function nameSeries(run: string | null, metric: string, { steps, values }: Series): LogSeries {
  return { name: run === null ? metric : `${run} - ${metric}`, metric, kind: kindOf(metric), steps, values };
}
