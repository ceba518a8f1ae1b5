import tCdf from "@stdlib/stats-base-dists-t-cdf";
import tQuantile from "@stdlib/stats-base-dists-t-quantile";
import { mean, standardDeviation } from "./moments";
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

/** Welch's t on two groups of two or more values. */
export function welchT(reference: number[], candidate: number[]): Estimate {
  const groups = [reference, candidate].map((values) => ({
    sd: standardDeviation(values),
    n: values.length,
  }));
  return {
    gap: mean(candidate) - mean(reference),
    ...combineGroups(groups),
    spreads: groups.map(({ sd }) => sd),
  };
}

/** Student's t on the gap between two means of `runs` runs each, with the spread of two or more other `values`. */
export function borrowedT(gap: number, runs: number, values: number[]): Estimate {
  const spread = standardDeviation(values);
  return { gap, standardError: spread * Math.sqrt(2 / runs), df: values.length - 1, spreads: [spread] };
}

/** The paired test if there are two gaps or more, else Welch's if each side has two values. */
export function estimateGap(gaps: number[], { reference, candidate }: Sides<number[]>): Estimate | null {
  if (gaps.length >= 2) return pairedT(gaps);
  return reference.length >= 2 && candidate.length >= 2 ? welchT(reference, candidate) : null;
}

/** The standard error of a sum of group means, with Satterthwaite's degrees of freedom. */
export function combineGroups(groups: { sd: number; n: number }[]): Pick<Estimate, "standardError" | "df"> {
  const standardError = Math.hypot(...groups.map(({ sd, n }) => sd / Math.sqrt(n)));
  let inverseDf = 0;
  for (const { sd, n } of groups) {
    const share = standardError === 0 ? 1 / groups.length : (sd / Math.sqrt(n) / standardError) ** 2;
    inverseDf += share ** 2 / (n - 1);
  }
  return { standardError, df: 1 / inverseDf };
}

/** The two-sided interval at a level such as 0.9. Without any spread it is a single point. */
export function interval({ gap, standardError, df }: Estimate, level: number): Interval {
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
