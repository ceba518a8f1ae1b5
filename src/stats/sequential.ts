/**
 * Stopping early. A paired t-test is made after every pair, against boundaries that are wide enough for all
 * the looks together to err in 5% of studies on each side. They are found by a seeded simulation.
 */

import normalCdf from "@stdlib/stats-base-dists-normal-cdf";
import { worseSign } from "../core/metric";
import type { Results, Run } from "../core/results";
import { runsById } from "../core/scales";
import { metricOf } from "../core/tasks";
import { divergenceOf, scoreOf } from "./divergence";
import { mean } from "./moments";
import { seededRandom } from "./random";
import { countThrough } from "./series";
import { type Estimate, type Inference, pairedT } from "./t-test";
import type { Answer, Sides } from "./types";

/** The first look. Two pairs say too little of the spread. */
export const MIN_PAIRS = 3;

export interface Decision {
  answer: Answer;
  /** The pairs that count: those up to the stop, or else all so far. */
  pairs: number;
  /** Nothing more is to be run: there is an answer, a run diverged, or the limit is reached. */
  stopped: boolean;
}

/** Applies the rule to `harms`, the gaps in planned order with worse as positive. */
export function decide(harms: number[], max: number, margin: number): Decision {
  const most = Math.min(harms.length, max);
  for (let pairs = firstLook(max); pairs <= most; pairs++) {
    const [low, high] = sequentialT(harms.slice(0, pairs), max).interval(0.9);
    if (high < margin || low > margin) return { answer: high < margin ? "yes" : "no", pairs, stopped: true };
  }
  return { answer: "undecided", pairs: most, stopped: most === max };
}

/** Where a sequential candidate stands, in the results of one scale. A run that is missing or failed ends the pairs. */
export function decideInOrder(results: Results, names: Sides<string>): Decision {
  const { plan } = results;
  const metric = metricOf(plan);
  const { max, pairs } = pairsInOrder(results, names);
  const gaps = pairs.map(
    ({ reference, candidate }) =>
      (scoreOf(candidate, metric) ?? Number.NaN) - (scoreOf(reference, metric) ?? Number.NaN),
  );
  const healthy = gaps.some(Number.isNaN) ? gaps.findIndex(Number.isNaN) : gaps.length;
  const decision = decide(
    gaps.slice(0, healthy).map((gap) => worseSign(metric) * gap),
    max,
    plan.margin,
  );
  const next = pairs[healthy];
  if (decision.stopped || !next) return decision;
  return {
    answer: divergenceOf(next.reference, metric) ? "undecided" : "no",
    pairs: healthy + 1,
    stopped: true,
  };
}

/** The finished pairs in planned order, up to the first that lacks a run. */
export function pairsInOrder(results: Results, names: Sides<string>): { max: number; pairs: Sides<Run>[] } {
  const ids = results.plan.arms.find(({ name }) => name === names.candidate)?.sequential?.ids ?? [];
  const byId = runsById(results);
  const references = results.runs.filter(({ arm, role }) => arm === names.reference && role === "seed");
  const bySeed = new Map(references.map((run) => [run.pairKey, run]));
  const hasResult = (run: Run | undefined): run is Run =>
    run !== undefined && (run.val.steps.length > 0 || divergenceOf(run) !== null);
  const pairs: Sides<Run>[] = [];
  for (const id of ids) {
    const candidate = byId.get(id);
    const reference = bySeed.get(candidate?.pairKey ?? null);
    if (!hasResult(candidate) || !hasResult(reference)) break;
    pairs.push({ reference, candidate });
  }
  return { max: ids.length, pairs };
}

/** The mean number of pairs at a true gap of zero, when the paired gaps' standard deviation is this many margins. */
export function expectedPairs(max: number, spreadInMargins: number): number {
  const { normal } = seededRandom(max);
  const study = (): number[] => Array.from({ length: max }, () => spreadInMargins * normal());
  const studies = Math.ceil(Math.min(400, 1e6 / max ** 2 + 20));
  return mean(Array.from({ length: studies }, () => decide(study(), max, 1).pairs));
}

export function firstLook(max: number): number {
  return Math.max(2, Math.min(MIN_PAIRS, max));
}

/**
 * Intervals and a p-value that hold at whichever pair a study of at most `max` stops. `sign` is -1 where a lower
 * gap is worse. If the gaps lean to the worse side, that end moves out by Johnson's (1978) term for skew.
 */
export function sequentialT(gaps: number[], max: number, sign = 1): Inference {
  const { gap, standardError, df, spreads }: Estimate = pairedT(gaps);
  const { length: n } = gaps;
  const peaks = nullPeaks(max);
  const zAt = (level: number): number => shape(n, max) * peakExceededIn(peaks, (1 - level) / 2);
  const spread = (spreads[0] as number) * Math.sqrt(df / n);
  const skew = spread > 0 ? Math.max(0, sign * mean(gaps.map((value) => ((value - gap) / spread) ** 3))) : 0;
  const shift = (skew * (2 * zAt(0.9) ** 2 + 1)) / (6 * Math.sqrt(n));
  return {
    interval(level) {
      const t = toT(zAt(level), df);
      return [
        gap - (t + (sign < 0 ? shift : 0)) * standardError,
        gap + (t + (sign > 0 ? shift : 0)) * standardError,
      ];
    },
    pValue() {
      if (gap === 0) return 1;
      const t = Math.max(0, Math.abs(gap) / standardError - (sign * gap < 0 ? shift : 0));
      const peak = toZ(t, df) / shape(n, max);
      const above = peaks.length - countThrough(peaks, peak);
      if (above >= 20) return Math.min(1, 2 * upperShare(above, peaks.length));
      // Too rare for the simulation to count: add up the looks' own chances.
      let tail = 0;
      for (let look = firstLook(max); look <= max; look++) tail += normalCdf(-peak * shape(look, max), 0, 1);
      return 2 * Math.min(tail, upperShare(20, peaks.length));
    },
  };
}

/** Early looks need up to a fifth more evidence than the last, which keeps more power for the limit. */
function shape(pairs: number, max: number): number {
  return Math.min(1.2, (max / pairs) ** 0.3);
}

/** Wallace's (1959) approximation, which puts all looks on one scale. The simulation absorbs its error. */
function toZ(t: number, df: number): number {
  return (Math.sign(t) * Math.sqrt(df * Math.log1p((t * t) / df)) * (8 * df + 1)) / (8 * df + 3);
}

function toT(z: number, df: number): number {
  return Math.sqrt(df * Math.expm1(((z * (8 * df + 3)) / (8 * df + 1)) ** 2 / df));
}

/** A simulated share plus three standard errors, so that the simulation's own noise is on the safe side. */
function upperShare(hits: number, trials: number): number {
  return (Math.sqrt(hits) + 1.5) ** 2 / trials;
}

/** The inverse of `upperShare`, as a value of `peaks`. */
function peakExceededIn(peaks: Float64Array, share: number): number {
  return peaks[peaks.length - 1 - Math.floor((Math.sqrt(share * peaks.length) - 1.5) ** 2)] as number;
}

const peaksByMax = new Map<number, Float64Array>();

/** The highest statistic over all looks, in studies of normal gaps with a mean of zero; sorted. */
function nullPeaks(max: number): Float64Array {
  const known = peaksByMax.get(max);
  if (known) return known;
  const { normal } = seededRandom(max);
  const shapes = Array.from({ length: max + 1 }, (_, pairs) => shape(pairs, max));
  const peaks = new Float64Array(2 * Math.round(Math.max(4000, Math.min(40_000, 6e5 / max)))).fill(-Infinity);
  for (let study = 0; study < peaks.length; study += 2) {
    let [total, squares] = [0, 0];
    for (let n = 1; n <= max; n++) {
      const gap = normal();
      total += gap;
      squares += gap * gap;
      if (n < firstLook(max)) continue;
      const z =
        toZ(total * Math.sqrt((n - 1) / (n * squares - total * total)), n - 1) / (shapes[n] as number);
      // Its mirror image is a study too.
      peaks[study] = Math.max(peaks[study] as number, z);
      peaks[study + 1] = Math.max(peaks[study + 1] as number, -z);
    }
  }
  peaksByMax.set(max, peaks.sort());
  return peaks;
}
