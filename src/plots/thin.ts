import { maxIndex, minIndex } from "d3-array";
import type { Series } from "../core/results";

/**
 * The places of at most `most` points that keep a curve's outline: both ends, and in each stretch its
 * lowest and its highest value, so that a spike of one step survives. A stretch with a non-finite
 * value keeps that in place of its lowest, so that the line breaks there. With `logSteps`, the stretches
 * are equally wide on a logarithmic axis.
 */
export function thin(values: Series["values"], most: number, logSteps = false): number[] {
  const length = values.length;
  if (length <= most) return Array.from(values.keys());
  const stretches = Math.max(1, Math.floor((most - 2) / 2));
  const kept = new Set([0, length - 1]);
  const edge = (stretch: number): number =>
    Math.floor(logSteps ? (length + 1) ** (stretch / stretches) - 1 : (stretch * length) / stretches);
  for (let stretch = 0; stretch < stretches; stretch++) {
    const start = edge(stretch);
    const part = values.subarray(start, edge(stretch + 1));
    const broken = part.findIndex((value) => !Number.isFinite(value));
    const highest = maxIndex(part, (value) => (Number.isFinite(value) ? value : null));
    for (const place of [broken < 0 ? minIndex(part) : broken, highest])
      if (place >= 0) kept.add(start + place);
  }
  return [...kept].sort((a, b) => a - b);
}

/** The rows at those places. */
export function thinRows<T>(rows: T[], read: (row: T) => number, most: number): T[] {
  return thin(Float64Array.from(rows, read), most).map((place) => rows[place] as T);
}
