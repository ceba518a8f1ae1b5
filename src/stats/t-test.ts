import tCdf from "@stdlib/stats-base-dists-t-cdf";
import tQuantile from "@stdlib/stats-base-dists-t-quantile";
import { mean, standardDeviation, sum } from "./moments";
import type { Interval, Sides } from "./types";

/** A gap and how well it is known. */
export interface Estimate {
  gap: number;
  standardError: number;
  df: number;
  /** The standard deviations behind the error: one of the paired gaps, or one for each group. */
  spreads: number[];
}

/** What a test says of a gap. */
export interface Inference {
  interval(level: number): Interval;
  pValue(): number;
}

/** For a number of runs that was fixed beforehand. */
export function fixedT(estimate: Estimate): Inference {
  return { interval: (level) => interval(estimate, level), pValue: () => pValue(estimate) };
}

/** Student's t on two or more paired gaps. */
export function pairedT(gaps: number[]): Estimate {
  const spread = standardDeviation(gaps);
  const standardError = spread / Math.sqrt(gaps.length);
  return { gap: mean(gaps), standardError, df: gaps.length - 1, spreads: [spread] };
}

/** Welch's t on two groups of two or more values, with Satterthwaite's degrees of freedom. */
export function welchT(reference: number[], candidate: number[]): Estimate {
  const groups = [reference, candidate];
  const errorOf = (values: number[]): number => standardDeviation(values) / Math.sqrt(values.length);
  const standardError = Math.hypot(...groups.map(errorOf));
  const shareOf = (values: number[]): number =>
    standardError === 0 ? 0.5 : (errorOf(values) / standardError) ** 2;
  const df = 1 / sum(groups.map((values) => shareOf(values) ** 2 / (values.length - 1)));
  const spreads = groups.map(standardDeviation);
  return { gap: mean(candidate) - mean(reference), standardError, df, spreads };
}

/** The paired test if there are two gaps or more, else Welch's. A lone candidate takes the reference's spread. */
export function estimateGap(gaps: number[], { reference, candidate }: Sides<number[]>): Estimate | null {
  if (gaps.length >= 2) return pairedT(gaps);
  if (reference.length < 2 || candidate.length === 0) return null;
  if (candidate.length >= 2) return welchT(reference, candidate);
  const [spread, { length }] = [standardDeviation(reference), reference];
  const standardError = spread * Math.sqrt(1 + 1 / length);
  return { gap: mean(candidate) - mean(reference), standardError, df: length - 1, spreads: [spread, spread] };
}

/** For a lone candidate, whose own noise is unknown: the interval's worse end allows it twice the reference's. */
export function loneT(estimate: Estimate, worseSign: number): Inference {
  const standardError = Math.hypot(estimate.standardError, Math.sqrt(3) * (estimate.spreads[0] as number));
  const wide = { ...estimate, standardError };
  const [below, above] = worseSign > 0 ? [estimate, wide] : [wide, estimate];
  return {
    interval: (level) => [interval(below, level)[0], interval(above, level)[1]],
    pValue: () => pValue(estimate.gap > 0 ? below : above),
  };
}

/** The same test, erring only a `share` as often as its levels say. */
export function stricter(test: Inference, share: number): Inference {
  if (share === 1) return test;
  return {
    interval: (level) => test.interval(1 - (1 - level) * share),
    pValue: () => Math.min(1, test.pValue() / share),
  };
}

/** The two-sided interval at a level such as 0.9. Without any spread it is a single point. */
export function interval({ gap, standardError, df }: Omit<Estimate, "spreads">, level: number): Interval {
  const halfWidth = tQuantile((1 + level) / 2, df) * standardError;
  return [gap - halfWidth, gap + halfWidth];
}

/** Two-sided, against a gap of zero. Without any spread it is the limit: 1 for no gap, else 0. */
function pValue({ gap, standardError, df }: Estimate): number {
  if (gap === 0) return 1;
  const t = Math.abs(gap) / standardError;
  return Number.isFinite(t * t) ? 2 * tCdf(-t, df) : 0;
}

/** Holm's step-down adjustment, in the order given. A null is no test and stays null. */
export function holm(pValues: (number | null)[]): (number | null)[] {
  const rising = pValues.filter((p) => p !== null).sort((a, b) => a - b);
  const scaled = rising.map((p, rank) => Math.min(1, p * (rising.length - rank)));
  return pValues.map((p) => (p === null ? null : Math.max(...scaled.slice(0, rising.indexOf(p) + 1))));
}
