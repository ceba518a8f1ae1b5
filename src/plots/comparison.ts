/** A comparison in a few words and figures, as captions, tables and cards give it. */

import { POINTS } from "../core/metric";
import { mean, standardDeviation } from "../stats/moments";
import type { Side } from "../stats/sides";
import type { Comparison } from "../stats/types";
import { metricLabel, runsUsed } from "../stats/words/metric";
import { count, list } from "../stats/words/numbers";
import { blockOf, marksOf } from "../verdict/headline";

/** A comparison's warnings, after one for diverged runs: a gap over the healthy runs alone flatters an arm. */
export function comparisonWarnings(comparison: Comparison): string[] {
  const diverged = (["candidate", "reference"] as const).flatMap((side) => {
    const runs = comparison.runs[side];
    const lost = runs.filter((run) => run.divergence).map((run) => run.label);
    if (lost.length === 0 || comparison.gap === null) return [];
    return `${comparison[side]} diverged in ${lost.length} of ${count(runs.length, "run")} (${list(lost)}), so the gap is taken from ${runsUsed(comparison)}.`;
  });
  return [...diverged, ...comparison.warnings.map((warning) => warning.message)];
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

/** An axis's or a column's title: "gap (nats)". */
export function titled(name: string, { unit }: Pick<Comparison, "unit">): string {
  return unit === null ? name : `${name} (${unit})`;
}

/** The same for values, which are in percent where their gaps are in percentage points. */
export function valueTitle(name: string, { unit }: Pick<Comparison, "unit">): string {
  return titled(name, { unit: unit === POINTS ? "%" : unit });
}

/** What a comparison's values are, with no step: "validation loss", "time to val_acc 0.9". */
export function valueName({ metric, target }: Comparison): string {
  return target ? `time to ${metricLabel(metric)} ${target.value}` : metricLabel(metric);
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
