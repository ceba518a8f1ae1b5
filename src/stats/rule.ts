import { type Estimate, interval, pValue } from "./t-test";
import type { Comparison, Interval, Verdict } from "./types";

export type Ruling = Pick<
  Comparison,
  "verdict" | "ci90" | "ci95" | "p" | "noWorseThanMargin" | "worseThanMargin"
>;

/** The verdict when no run diverged and each side has two or more. */
export function ruleOn(estimate: Estimate, margin: number): Ruling {
  const ci90 = interval(estimate, 0.9);
  const ci95 = interval(estimate, 0.95);
  return {
    verdict: verdictOf(ci90, ci95, margin),
    ci90,
    ci95,
    p: pValue(estimate),
    noWorseThanMargin: ci90[1] < margin,
    worseThanMargin: ci90[0] > margin,
  };
}

/** An interval over the survivors alone would flatter an arm that diverged, so none is given. */
export function ruleWithoutTest(verdict: "diverged" | "inconclusive"): Ruling {
  return { verdict, ci90: null, ci95: null, p: null, noWorseThanMargin: false, worseThanMargin: false };
}

function verdictOf(ci90: Interval, ci95: Interval, margin: number): Verdict {
  if (ci90[0] > -margin && ci90[1] < margin) return "equivalent";
  if (ci95[0] > 0) return "worse";
  if (ci95[1] < 0) return "better";
  return "inconclusive";
}
