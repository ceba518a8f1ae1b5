import { maxIndex, minIndex } from "d3-array";
import type { Series } from "../core/results";

const MOST_POINTS_A_CURVE = 1000;
const FEWEST_POINTS_A_CURVE = 12;

export interface Point {
  step: number;
  value: number;
}

/** A curve as it is drawn. */
export interface Thinned {
  series: Series;
  points: Point[];
}

/** The curves share `budget` points, which bounds the size of a report however long the study. */
export function thinLines<T extends { series: Series }>(
  curves: T[],
  budget: number,
  logSteps = false,
): (T & Thinned)[] {
  const share = Math.floor(budget / curves.length);
  const most = Math.max(FEWEST_POINTS_A_CURVE, Math.min(MOST_POINTS_A_CURVE, share));
  return curves.map((curve) => {
    const { steps, values } = curve.series;
    const points = thin(values, most, logSteps).map(
      (at) => ({ step: steps[at], value: values[at] }) as Point,
    );
    return { ...curve, points };
  });
}

export function thinningNote(lines: Thinned[]): string | false {
  return (
    lines.some(({ series, points }) => points.length < series.steps.length) &&
    "Long curves are thinned to the lowest and highest value of each stretch, so spikes remain."
  );
}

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
    for (const place of extremes(values, edge(stretch), edge(stretch + 1))) kept.add(place);
  }
  return [...kept].sort((a, b) => a - b);
}

function extremes(values: Series["values"], start: number, end: number): number[] {
  const stretch = values.subarray(start, end);
  const finite = (value: number) => (Number.isFinite(value) ? value : null);
  const broken = stretch.findIndex((value) => !Number.isFinite(value));
  const places = [broken < 0 ? minIndex(stretch) : broken, maxIndex(stretch, finite)];
  return places.filter((place) => place >= 0).map((place) => start + place);
}
