/** Whether runs on one seed follow the same curves. */

import type { Run, Series } from "../core/results";
import { isFiniteLoss } from "./divergence";
import { mean } from "./moments";
import { between, type SeriesName, valueAt } from "./series";
import { SIDES, type Sides } from "./sides";
import { interval, pairedT } from "./t-test";
import type { Parting } from "./types";

/** Rounding has not yet grown into another trajectory within this many steps. */
const EARLY_STEPS = 100;
const FEWEST_POINTS = 5;

/** What rounding on a GPU leaves between two runs of one seed, early on: 0.0003 for a loss of a few nats. */
const roundingOf = (value: number): number =>
  Math.max(1e-4 * Math.abs(value), 3e-4 * Math.min(1, Math.abs(value)), Number.MIN_VALUE);

/** At each step that both have: the reference's value, and the candidate's. */
function shared(reference: Series, candidate: Series): (Sides<number> & { step: number })[] {
  return [...reference.steps].flatMap((step, index) => {
    const [theirs, ours] = [reference.values[index] as number, valueAt(candidate, step) ?? Number.NaN];
    return isFiniteLoss(theirs + ours) ? { step, reference: theirs, candidate: ours } : [];
  });
}

/** A pair's differences after one step and through another, in units of rounding. */
function differences(pair: Sides<Run>, series: SeriesName, after = 0, through = Infinity): number[] {
  const points = shared(between(pair.reference[series], after, through), pair.candidate[series]);
  return points.map(({ reference, candidate }) => (candidate - reference) / roundingOf(reference));
}

export const hasEarlyLosses = (pair: Sides<Run>): boolean =>
  differences(pair, "train", 0, EARLY_STEPS).length >= FEWEST_POINTS;

/** A pair's mean distance at the start of training, in units of rounding; NaN if they share no step. */
export function earlyDistance(pair: Sides<Run>, after = 0): number {
  const first = (series: SeriesName): number[] => differences(pair, series, after).slice(0, 1);
  const early = hasEarlyLosses(pair)
    ? differences(pair, "train", after, EARLY_STEPS)
    : [...first("train"), ...first("val")];
  return mean(early.map(Math.abs));
}

/**
 * Whether the pairs' curves differ by rounding alone: they stay together; or they begin so, and then drift apart
 * as likely one way as the other. Runs that are exactly equal at first have no rounding noise to drift by.
 */
export function differByRounding(pairs: Sides<Run>[]): boolean {
  const early = pairs.map((pair) => earlyDistance(pair));
  if (pairs.length === 0 || !early.every((distance) => distance <= 1)) return false;
  const curvesOf = (series: SeriesName): number[][] =>
    pairs.map((pair) => differences(pair, series)).filter(({ length }) => length > 0);
  const [train, val] = [curvesOf("train"), curvesOf("val")];
  const staysTogether =
    train.every((one) => mean(one.map(Math.abs)) <= 1) && val.flat().every((one) => Math.abs(one) <= 1);
  if (staysTogether) return true;
  // A loss at step 1 comes before any update, so it is equal on a GPU too.
  const start = early.some(Boolean) ? early : pairs.map((pair) => earlyDistance(pair, 1));
  if (!start.some(Boolean) || start.some((distance) => distance > 1)) return false;
  const curves = val.length > 0 ? val : train;
  const leans = (gaps: number[]): boolean => {
    const [low, high] = gaps.length > 1 ? interval(pairedT(gaps), 0.98) : [0, 0];
    return low > 0 || high < 0;
  };
  return !leans(curves.map(mean)) && !leans(curves.map((one) => one.at(-1) as number));
}

/** The place of the last digit with which a series was printed, such as 0.001. */
function lastDigit(values: number[]): number {
  const places = values.filter(Number.isFinite).map((value) => {
    const [digits = "", exponent] = value.toExponential().split("e");
    return Number(exponent) - (digits.split(".")[1]?.length ?? 0);
  });
  return 10 ** places.reduce((a, b) => Math.min(a, b), 0);
}

/** Where two runs first differ by more than their printed digits allow; null if they share no step. */
export function findParting({ reference, candidate }: Sides<Run>): Parting | null {
  const found = (["train", "val"] as const).flatMap((series): Parting[] => {
    const points = shared(reference[series], candidate[series]);
    if (points.length === 0) return [];
    const digits = SIDES.map((side) => lastDigit(points.map((one) => one[side])));
    const slack = digits[0] === digits[1] ? 0 : 0.5001 * Math.max(...digits);
    const gaps = points.map((point) => point.candidate - point.reference);
    const at = gaps.findIndex((gap) => Math.abs(gap) > slack);
    const largest = gaps.reduce((a, b) => (Math.abs(b) > Math.abs(a) ? b : a));
    return [{ series, step: points[at]?.step ?? null, gap: gaps[at] ?? 0, largest: at < 0 ? 0 : largest }];
  });
  return found.sort((a, b) => (a.step ?? Infinity) - (b.step ?? Infinity) || 0)[0] ?? null;
}
