import type { Figure } from "../core/figure";
import type { Results, Run } from "../core/results";
import { atScale } from "../core/scales";
import { logAxis, logAxisWithZero } from "../plots/axes";
import { plotLines, runCurves } from "../plots/lines";
import { emptyFigure } from "../plots/marks";
import { runsOfArms } from "../plots/missing";
import { namedAt, type ScaleOption } from "../plots/text";
import { compandingArms, NO_ABLATIONS } from "./companding";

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
  const { runs, warnings } = runsOfArms(results, arms);
  const { key, unit, caption } = QUANTITIES[quantity];
  const title = namedAt(QUANTITIES[quantity].title, results.plan.arms[0]);
  if (arms.length === 0) return emptyFigure(title, NO_ABLATIONS);
  const isShare = key !== "update_norm";
  const seriesOf = ({ record }: Run) => ({
    steps: Float64Array.from(record?.state_trace ?? [], ({ step }) => step),
    values: Float64Array.from(
      record?.state_trace ?? [],
      (at) => (isShare ? 100 : 1) * (at[key] ?? Number.NaN),
    ),
  });
  const curves = runCurves(results, runs, seriesOf).filter(({ series }) =>
    series.values.some(Number.isFinite),
  );
  const lack = "No run has this trace, which only the portable optimizer records.";
  if (curves.length === 0) return emptyFigure(title, lack, warnings);

  const values = curves.flatMap(({ series }) => [...series.values]);
  return plotLines(curves, {
    title,
    caption: [caption, "One line a run.", values.every((value) => !value) && "It is zero throughout."],
    warnings,
    row: (run, step, value) => ({ run, step, [isShare ? `${key}_percent` : key]: value }),
    ...(isShare ? logAxisWithZero(unit, values, "0") : { yaxis: logAxis(unit) }),
    logSteps: true,
    budget: 5000,
  });
}
