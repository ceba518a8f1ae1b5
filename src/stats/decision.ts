/** The one rule. Stopping early, the gate, tables, figures and sentences all read its result. */

import { greatest, groups } from "d3-array";
import type { Inference } from "./t-test";
import type { Comparison, Interval } from "./types";

/** How much worse the candidate is, at 90% and 95%; that it diverged; or null where no test applies. */
export type Evidence = { harm90: Interval; harm95: Interval } | "diverged" | null;

/** What a check may block: a yes alone, or a no as well. */
export type Block = "yes" | "answer";

export type Decision = Pick<Comparison, "answer" | "verdict" | "showsGain">;

export function decide(evidence: Evidence, margin: number, blocks: Block[] = []): Decision {
  const open: Decision = { answer: "undecided", verdict: "inconclusive", showsGain: false };
  if (evidence === "diverged") return { ...open, answer: "no", verdict: "diverged" };
  if (evidence === null || blocks.includes("answer")) return open;
  const [least, most] = evidence.harm90;
  if (least > margin) return { ...open, answer: "no", verdict: "worse" };
  if (most >= margin) return evidence.harm95[0] > 0 ? { ...open, verdict: "worse" } : open;
  if (blocks.length > 0) return open;
  const showsGain = evidence.harm95[1] < 0;
  const verdict = least > -margin ? "equivalent" : showsGain ? "better" : "inconclusive";
  return { answer: "yes", verdict, showsGain };
}

export const severity = ({ answer }: Comparison): number => ["yes", "undecided", "no"].indexOf(answer);

/** A candidate passes if all metrics say yes. This gives, for each at each scale, the comparison that counts against it most. */
export function overall(comparisons: Comparison[]): Comparison[] {
  const alike = groups(comparisons, ({ candidate, scale }) => JSON.stringify([candidate, scale]));
  return alike.flatMap(([, own]) => greatest(own, severity) ?? []);
}

/** A test's intervals, turned so that worse is positive. `sign` is -1 where higher is better. */
export function evidenceFrom(test: Inference, sign = 1): Evidence {
  const harm = (level: number): Interval => {
    const [low, high] = test.interval(level);
    return sign > 0 ? [low, high] : [-high, -low];
  };
  return { harm90: harm(0.9), harm95: harm(0.95) };
}

/**
 * The share of the usual 5% that the n-th look at a growing sample may spend. The first has it all, and the
 * later ones add up to half of it, so adding seeds until the answer is yes errs in at most 7.5% of studies.
 */
export function shareOfLook(look: number): number {
  return look <= 1 ? 1 : 0.5 / (look * (look - 1));
}
