/**
 * Stopping early. A paired t-test is made after every pair, against boundaries that are wide enough for all
 * the looks together to err in 5% of studies on each side. They are found by a seeded simulation.
 */

import normalCdf from "@stdlib/stats-base-dists-normal-cdf";
import { bisectRight } from "d3-array";
import { decide, evidenceFrom } from "./decision";
import { mean, sum } from "./moments";
import { seededRandom } from "./random";
import { type Inference, pairedT } from "./t-test";

/** The first look. Two pairs say too little of the spread. */
export const MIN_PAIRS = 3;

/** Where these `harms`, the gaps in planned order with worse as positive, would stop a study that no check blocks. */
export function stoppingPoint(harms: number[], max: number, margin: number) {
  for (let pairs = firstLook(max); pairs <= harms.length; pairs++) {
    const { answer } = decide(evidenceFrom(sequentialT(harms.slice(0, pairs), max)), margin);
    if (answer !== "undecided") return { answer, pairs };
  }
  return { answer: "undecided", pairs: harms.length };
}

/**
 * The fewest pairs at which a study can stop, after gaps at these distances from the margin, whatever the next are.
 * With r = (Σx)² / Σx², t² is (n − 1) r / (n − r); and by Cauchy–Schwarz one more value adds at most 1 to r.
 */
export function earliestStop(distances: number[], max: number): number {
  const { length: known } = distances;
  const r = sum(distances) ** 2 / sum(distances.map((distance) => distance ** 2)) || 0;
  for (let pairs = Math.max(known + 1, firstLook(max)); pairs < max; pairs++) {
    if ((pairs - 1) * (r + pairs - known) > (known - r) * boundary(pairs, max, 0.9) ** 2) return pairs;
  }
  return max;
}

/** The mean number of pairs at a true gap of zero, when the paired gaps' standard deviation is this many margins. */
export function expectedPairs(max: number, spreadInMargins: number): number {
  const { normal } = seededRandom(max);
  const study = (): number[] => Array.from({ length: max }, () => spreadInMargins * normal());
  const studies = Math.ceil(Math.min(400, 1e6 / max ** 2 + 20));
  return mean(Array.from({ length: studies }, () => stoppingPoint(study(), max, 1).pairs));
}

export function firstLook(max: number): number {
  return Math.max(2, Math.min(MIN_PAIRS, max));
}

/** Intervals and a p-value that hold at whichever pair a study of at most `max` stops. */
export function sequentialT(gaps: number[], max: number): Inference {
  const { gap, standardError, df, spreads } = pairedT(gaps);
  const { length: n } = gaps;
  const peaks = nullPeaks(max);
  const spread = (spreads[0] as number) * Math.sqrt(df / n);
  const skew = spread > 0 ? mean(gaps.map((value) => ((value - gap) / spread) ** 3)) : 0;
  return {
    interval(level) {
      const t = boundary(n, max, level);
      return [gap - (t + shift(-skew, n)) * standardError, gap + (t + shift(skew, n)) * standardError];
    },
    pValue() {
      if (gap === 0) return 1;
      const t = Math.abs(gap) / standardError - shift(-Math.sign(gap) * skew, n);
      const peak = toZ(t, df) / shape(n, max);
      const above = peaks.length - bisectRight(peaks, peak);
      if (above >= 20) return Math.min(1, 2 * upperShare(above, peaks.length));
      // Too rare for the simulation to count: add up the looks' own chances.
      let tail = 0;
      for (let look = firstLook(max); look <= max; look++) tail += normalCdf(-peak * shape(look, max), 0, 1);
      return 2 * Math.min(tail, upperShare(20, peaks.length));
    },
  };
}

/** The t that a look must pass, before any shift for skew. */
function boundary(pairs: number, max: number, level: number): number {
  const peaks = nullPeaks(max);
  // The inverse of `upperShare`.
  const hits = Math.floor((Math.sqrt(((1 - level) / 2) * peaks.length) - 1.5) ** 2);
  return toT(shape(pairs, max) * (peaks[peaks.length - 1 - hits] as number), pairs - 1);
}

/**
 * Early looks need more evidence than the last: that keeps power for the limit, and a few pairs are the likeliest to
 * have missed a bad run. The first looks are spared some of that, so that a large gap is still decided at once.
 */
function shape(pairs: number, max: number): number {
  return Math.min(1 + 0.08 * pairs, (max / pairs) ** 0.3);
}

/** The standard errors by which an interval's end moves out, when the gaps lean to its side. */
function shift(skew: number, pairs: number): number {
  return (4 * Math.max(0, skew)) / Math.sqrt(pairs);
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

const peaksByMax = new Map<number, Float64Array>();

/** The highest statistic over all looks, in studies of normal gaps with a mean of zero; sorted. */
function nullPeaks(max: number): Float64Array {
  const known = peaksByMax.get(max);
  if (known) return known;
  const { normal } = seededRandom(max);
  const shapes = Array.from({ length: max + 1 }, (_, pairs) => shape(pairs, max));
  const peaks = new Float64Array(2 * Math.round(Math.max(4000, Math.min(40_000, 6e5 / max)))).fill(-Infinity);
  for (let study = 0; study < peaks.length; study += 2) {
    let [total, squares, cubes] = [0, 0, 0];
    for (let n = 1; n <= max; n++) {
      const gap = normal();
      total += gap;
      squares += gap * gap;
      cubes += gap * gap * gap;
      if (n < firstLook(max)) continue;
      const centre = total / n;
      const variance = squares / n - centre * centre;
      const skew = (cubes / n - centre * (3 * variance + centre * centre)) / (variance * Math.sqrt(variance));
      const t = centre * Math.sqrt((n - 1) / variance);
      // Only the end that faces zero can pass it. The study's mirror image is a study too.
      const at = study + Number(t < 0);
      const z = toZ(Math.abs(t) - shift(-Math.sign(t) * skew, n), n - 1) / (shapes[n] as number);
      peaks[at] = Math.max(peaks[at] as number, z);
    }
  }
  peaksByMax.set(max, peaks.sort());
  return peaks;
}
