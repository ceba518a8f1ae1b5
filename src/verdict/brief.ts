/** A comparison in a few words and figures, as captions, tables and cards give it. */

import { mean, standardDeviation } from "../stats/moments";
import type { Side } from "../stats/sides";
import type { Comparison, Figures, Outcome, Tradeoff } from "../stats/types";
import { runsUsed } from "../stats/words/metric";
import { count, list, stepRange } from "../stats/words/numbers";

/** A run, or its part in a comparison. */
type Ended = Pick<Outcome, "label" | "divergence">;

export const divergedLabels = (runs: Ended[]): string[] =>
  runs.flatMap((run) => (run.divergence ? run.label : []));

/** The steps at which these runs' divergences began. */
export const onsets = (runs: Ended[]): number[] => runs.flatMap((run) => run.divergence?.onset ?? []);

/** "2 of 5 diverged, at steps 23 to 480", with their `names` after the count. */
export function describeDivergence(runs: Ended[], names = ""): string {
  const when = onsets(runs).length > 0 ? `, at ${stepRange(onsets(runs))}` : "";
  return `${divergedLabels(runs).length} of ${runs.length} diverged${names}${when}`;
}

/** Its warnings, after one for diverged runs: a gap over the healthy runs alone flatters an arm. */
export function warningsOf(comparison: Tradeoff): string[] {
  const { runs, gap, warnings, savings } = comparison;
  const diverged = (["candidate", "reference"] as const).flatMap((side) => {
    const lost = divergedLabels(runs[side]);
    if (lost.length === 0 || gap === null) return [];
    return `${comparison[side]} diverged in ${lost.length} of ${count(runs[side].length, "run")} (${list(lost)}), so the gap is taken from ${runsUsed(comparison)}.`;
  });
  return [...diverged, ...[...warnings, ...(savings?.warnings ?? [])].map(({ message }) => message)];
}

/** False too for an arm with a diverged run, whose healthy runs alone would flatter it. */
export const hasFairGap = ({ gap, runs }: Comparison): boolean =>
  gap !== null && !runs.candidate.some((run) => run.divergence);

/** What there is to know beside an answer: `provisional`, `accepting stalled`. */
export function marksOf(figures: Pick<Figures, "provisional" | "exploratory" | "accepted">): string[] {
  const marks = (["provisional", "exploratory"] as const).filter((mark) => figures[mark]);
  return [...marks, ...figures.accepted.map((code) => `accepting ${code}`)];
}

/** The check that keeps an undecided answer so, if any does. */
export function blockOf({ answer, warnings }: Pick<Figures, "answer" | "warnings">) {
  return answer === "undecided" ? warnings.find(({ blocks }) => blocks) : undefined;
}

/** How a study that adds seeds until it is decided came to its count. */
export function describeStopping({ sequential, answer }: Comparison): string | null {
  if (!sequential) return null;
  const { pairs, max, past } = sequential;
  if (answer === "undecided")
    return pairs < max ? `after ${pairs} of at most ${max} pairs` : `at the limit of ${max} pairs`;
  return `decided at ${pairs} of at most ${max} pairs${past.length > 0 ? `; ${count(past.length, "later run")} not counted` : ""}`;
}

/** The answer, then what else there is to know of it. An undecided one gives its reason in place of its verdict. */
export function describeAnswer(comparison: Comparison): string[] {
  const { answer, verdict } = comparison;
  const block = blockOf(comparison);
  const doubted = answer === "undecided" && verdict === "worse" ? ", but perhaps within the margin" : "";
  const word = block ? `blocked: ${block.code}` : verdict + doubted;
  return [answer, ...(word === "inconclusive" ? [] : [word]), ...marksOf(comparison)];
}

/** The gap and its 90% interval to the same decimals, which the margin sets, so that a study's gaps line up. */
export function gapFigures(comparison: Comparison): { gap: string; interval: string | null } | null {
  const { gap, ci90 } = comparison;
  if (gap === null) return null;
  const even = (value: number) =>
    `${value > 0 ? "+" : ""}${value.toFixed(decimalsOf(comparison))}`.replace(/^[+-](?=[0.]+$)/, "");
  return { gap: even(gap), interval: ci90?.map(even).join(" to ") ?? null };
}

function decimalsOf({ gap, ci90, margin }: Comparison): number {
  const reach = 10 * Math.max(...[gap ?? 0, ...(ci90 ?? [])].map(Math.abs));
  const size = Math.min(margin || reach, reach || margin) || 1;
  return Math.min(12, Math.max(0, 2 - Math.floor(Math.log10(size))));
}

/** "3.2810 ± 0.0042": the mean and standard deviation of a side's runs that the gap is taken from. */
export function describeMean(comparison: Comparison, side: Side): string {
  const { runs, pairs, paired } = comparison;
  const counted = runs[side].filter(({ label }) => !paired || pairs.some((pair) => pair[side] === label));
  const values = counted.flatMap(({ loss }) => loss ?? []);
  const figures = [mean(values), standardDeviation(values)].slice(0, values.length);
  return figures.map((value) => value.toFixed(decimalsOf(comparison))).join(" ± ") || "none";
}

/** "+0.0021 (90% interval -0.0012 to +0.0054)". */
export function describeGap(comparison: Comparison): string {
  const figures = gapFigures(comparison);
  if (!figures) return "no gap";
  return `${figures.gap} (${figures.interval ? `90% interval ${figures.interval}` : "no interval"})`;
}
