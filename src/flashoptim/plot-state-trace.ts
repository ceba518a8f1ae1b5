import type { Figure } from "../core/figure";
import type { StateTrace } from "../core/records";
import type { Results, Run, Series } from "../core/results";
import { atScale } from "../core/scales";
import { logAxis, logAxisWithZero, stepAxis } from "../plots/axes";
import { runLines } from "../plots/lines";
import { emptyFigure, plot } from "../plots/marks";
import { checkName, missingWarnings } from "../plots/missing";
import { namedAt, type ScaleOption } from "../plots/text";
import { thinLines, thinningNote } from "../plots/thin";
import { compandingArms, NO_ABLATIONS } from "./companding";

const POINT_BUDGET = 5000;

export interface StateTraceOptions extends ScaleOption {
  /**
   * `"zeroVariance"`: the share of variances that decode to zero. `"zeroScales"`: the share of groups whose
   * scale is stored as zero. `"updateNorm"`: the size of each update. Default: `"zeroVariance"`.
   */
  quantity?: "zeroVariance" | "zeroScales" | "updateNorm";
  /** The arms to draw. Default: those with linear states, and their controls. */
  arms?: string[];
}

const QUANTITIES = {
  zeroVariance: {
    key: "zero_variance",
    title: "Variances that round to zero",
    unit: "variances at zero (%, log scale)",
    caption:
      "Of the entries whose variance is not zero, the share that decodes to zero. AdamW divides by the root of the variance, so such an entry can take a huge step.",
  },
  zeroScales: {
    key: "zero_scales",
    title: "Group scales that round to zero",
    unit: "scales at zero (%, log scale)",
    caption:
      "Of the groups of 32 variances that are not all zero, the share whose scale is stored as zero. A scale too small for fp16 wipes out its whole group.",
  },
  updateNorm: {
    key: "update_norm",
    title: "The size of each update",
    unit: "update norm (log scale)",
    caption: "The 2-norm of one step's change to all master weights.",
  },
} as const;

/**
 * What happens inside the portable optimizer over steps, to show why and when a run diverges.
 * @example show(plotStateTrace(results, { quantity: "updateNorm" }))
 */
export function plotStateTrace(all: Results, options: StateTraceOptions = {}): Figure {
  const results = atScale(all, options.scale);
  const { quantity = "zeroVariance", arms = compandingArms(results) } = options;
  const known = results.plan.arms.map((arm) => arm.name);
  for (const arm of arms) checkName("arm", arm, known);
  const { key, unit, caption } = QUANTITIES[quantity];
  const title = namedAt(QUANTITIES[quantity].title, results.plan.arms[0]);
  if (arms.length === 0) return emptyFigure(title, NO_ABLATIONS);
  const warnings = missingWarnings(results, (task) => task.kind === "run" && arms.includes(task.arm));
  const isShare = key !== "update_norm";
  const curves = results.runs
    .filter((run) => arms.includes(run.arm))
    .map((run) => ({ run, series: traceSeries(run, key, isShare ? 100 : 1) }))
    .filter(({ series }) => series.values.some(Number.isFinite));
  if (curves.length === 0) {
    return emptyFigure(title, "No run has this trace, which only the portable optimizer records.", warnings);
  }

  const lines = thinLines(curves, POINT_BUDGET);
  const values = lines.flatMap(({ points }) => points.map(({ value }) => value));
  const allZero = values.every((value) => !value);
  return plot({
    title,
    caption: [caption, "One line a run.", allZero && "It is zero throughout.", thinningNote(lines)],
    warnings,
    ...runLines(results, lines, {
      column: isShare ? `${key}_percent` : key,
      xaxis: stepAxis(lines, true),
      ...(isShare ? logAxisWithZero(unit, values, "0") : { yaxis: logAxis(unit) }),
      diverged: curves.map(({ run }) => run),
    }),
  });
}

function traceSeries(run: Run, key: keyof StateTrace, factor: number): Series {
  const trace = run.record?.state_trace ?? [];
  return {
    steps: Float64Array.from(trace, ({ step }) => step),
    values: Float64Array.from(trace, (point) => factor * (point[key] ?? Number.NaN)),
  };
}
