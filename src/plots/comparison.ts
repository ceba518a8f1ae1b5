/** What the figures of a comparison share. */

import type { Data } from "plotly.js-dist";
import { InputError } from "../core/errors";
import type { Results } from "../core/results";
import { compareStudy } from "../stats/study";
import type { Comparison } from "../stats/types";
import { figure, signed } from "../stats/words/numbers";
import { INK } from "./colours";
import { compact } from "./layout";

export interface GapOptions {
  /** The arm to judge, or a comparison already made. Default: the study's first candidate. */
  candidate?: string | Comparison;
}

export const NO_CANDIDATE = "The study has no candidate arm to compare with a reference.";

export const METRIC_NAMES: Record<Comparison["metric"], string> = {
  val_loss: "held-out loss",
  train_loss: "mean training loss",
  final_loss: "final loss",
};

export function chooseComparison(results: Results, { candidate }: GapOptions): Comparison | undefined {
  if (typeof candidate === "object") return candidate;
  const comparisons = compareStudy(results);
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
    const lost = runs.filter((run) => run.divergence).length;
    return lost > 0
      ? [`${comparison[side]} diverged in ${lost} of ${runs.length} runs, which have no gap to draw.`]
      : [];
  });
  return [...diverged, ...comparison.warnings.map((warning) => warning.message)];
}

/** "+0.0021 (90% interval −0.0012 to +0.0054)". */
export function describeGap({ gap, ci90 }: Comparison): string {
  if (gap === null) return "no gap";
  return ci90
    ? `${signed(gap)} (90% interval ${signed(ci90[0])} to ${signed(ci90[1])})`
    : `${signed(gap)} (no interval)`;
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
