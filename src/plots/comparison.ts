/** What the figures of a comparison share. */

import type { Data } from "plotly.js-dist";
import { InputError } from "../core/errors";
import { POINTS } from "../core/metric";
import type { Results } from "../core/results";
import { atScale } from "../core/scales";
import { compareStudy } from "../stats/study";
import type { Comparison } from "../stats/types";
import { metricLabel } from "../stats/words/metric";
import { count, figure, list } from "../stats/words/numbers";
import { INK } from "./colours";
import { compact } from "./layout";
import { escapeLabel, type ScaleOption } from "./text";

export interface GapOptions extends ScaleOption {
  /** The arm to judge, or a comparison already made. Default: the study's first candidate. */
  candidate?: string | Comparison;
}

export const NO_CANDIDATE = "The study has no candidate arm to compare with a reference.";

export function chooseComparison(results: Results, { candidate, scale }: GapOptions): Comparison | undefined {
  if (typeof candidate === "object") return candidate;
  const comparisons = compareStudy(atScale(results, scale));
  if (candidate === undefined) return comparisons[0];
  const found = comparisons.find((comparison) => comparison.candidate === candidate);
  if (found) return found;
  const known = comparisons.map((comparison) => comparison.candidate).join(", ") || "none";
  throw new InputError(`The study has no candidate "${candidate}". Its candidates are: ${known}.`);
}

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

/** The runs that the gap is taken from: "4 pairs", "5 runs against 3". */
export function runsUsed({ paired, nUsed }: Comparison): string {
  return paired
    ? count(nUsed.candidate, "pair")
    : `${count(nUsed.candidate, "run")} against ${nUsed.reference}`;
}

/** How a study that adds seeds until it is decided came to its count. */
export function describeStopping({ sequential, answer }: Comparison): string | null {
  if (!sequential) return null;
  const { pairs, max, past } = sequential;
  if (answer === "undecided")
    return pairs < max ? `after ${pairs} of at most ${max} pairs` : `at the limit of ${max} pairs`;
  return `decided at ${pairs} of at most ${max} pairs${past.length > 0 ? `; ${count(past.length, "later run")} not counted` : ""}`;
}

/** The answer, then what else there is to know of it. A verdict that would seem to gainsay the answer is left out. */
export function describeAnswer(comparison: Comparison): string[] {
  const { answer, verdict, noWorseThanMargin } = comparison;
  const misleads = verdict === "inconclusive" || (answer === "undecided" && noWorseThanMargin);
  const marks = (["provisional", "exploratory"] as const).filter((mark) => comparison[mark]);
  return [answer, ...(misleads ? [] : [verdict]), ...marks];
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

export function gapAxisTitle(comparison: Comparison): string {
  return escapeLabel(titled(`gap in ${valueName(comparison)}`, comparison));
}

/** The gap and its 90% interval to the same decimals, which the margin sets, so that a study's gaps line up. */
export function gapFigures({
  gap,
  ci90,
  margin,
}: Comparison): { gap: string; interval: string | null } | null {
  if (gap === null) return null;
  const size = Math.min(margin, 10 * Math.max(...[gap, ...(ci90 ?? [])].map(Math.abs)) || margin);
  const decimals = Math.min(12, Math.max(0, 2 - Math.floor(Math.log10(size))));
  const even = (value: number) => `${value > 0 ? "+" : ""}${value.toFixed(decimals)}`;
  return { gap: even(gap), interval: ci90?.map(even).join(" to ") ?? null };
}

/** "+0.0021 (90% interval -0.0012 to +0.0054)". */
export function describeGap(comparison: Comparison): string {
  const figures = gapFigures(comparison);
  if (!figures) return "no gap";
  return `${figures.gap} (${figures.interval ? `90% interval ${figures.interval}` : "no interval"})`;
}

/** Dashed lines at ±margin on the axis that holds the gap, from one end of `span` on the other axis to its other. */
export function marginTrace(margin: number, gapAxis: "x" | "y", span: [number, number]): Data {
  const levels = [margin, margin, null, -margin, -margin];
  const along = [...span, null, ...span];
  return {
    type: "scatter",
    mode: "lines",
    name: `margin ±${figure(margin)}`,
    ...(gapAxis === "x" ? { x: levels, y: along } : { x: along, y: levels }),
    line: { color: INK, width: 1.3, dash: "dash" },
    hoverinfo: "skip",
  };
}

/** The 95% interval as a thin bar and the 90% one as a thick bar, at `position` on the other axis. */
export function intervalTraces(
  comparison: Pick<Comparison, "ci90" | "ci95">,
  colour: string,
  gapAxis: "x" | "y",
  position: number,
): Data[] {
  return (["ci95", "ci90"] as const).flatMap((level): Data[] => {
    const ends = comparison[level]?.map(compact);
    if (!ends) return [];
    const across = [position, position];
    return [
      {
        type: "scatter",
        mode: "lines",
        ...(gapAxis === "x" ? { x: ends, y: across } : { x: across, y: ends }),
        line: { color: colour, width: level === "ci90" ? 5 : 1.5 },
        showlegend: false,
        hovertemplate: `${level.slice(2)}% interval ends at %{${gapAxis}:+.3~g}<extra></extra>`,
      },
    ];
  });
}

export const BARS_NOTE = "Thick bars are 90% intervals and thin bars 95%.";

export const ZERO_LINE = { zeroline: true, zerolinecolor: "#999999", zerolinewidth: 1 };
