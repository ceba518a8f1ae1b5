/** Linear states against companded ones: which arms diverge, when, and why. */

import { max } from "d3-array";
import type { Figure, Row, TextTable } from "../core/figure";
import type { StateTrace } from "../core/records";
import type { Results, Run } from "../core/results";
import { atScale, byScale } from "../core/scales";
import { logAxis, logAxisWithZero } from "../plots/axes";
import { plotCurves } from "../plots/curves";
import { plotLines, runCurves } from "../plots/lines";
import { emptyFigure, textTable } from "../plots/marks";
import { type MetricOption, runsOfArms, type ScaleOption } from "../plots/missing";
import { count, distinct, figure, list, namedAt, stepRange } from "../stats/words/numbers";
import { onsets } from "../verdict/brief";
import { type Ablation, armsOf, findAblations, seedRuns, storageConfirmed } from "./ablations";

const NO_ABLATIONS = "The study has no arm that is known to have linear 8-bit states.";

/** The names of the arms that store a state in 8 bits without companding. */
export function linearArms(results: Results): string[] {
  if (results.imported) return driverArms(results).filter((arm) => arm === "linear");
  return findAblations(atScale(results)).map(({ arm }) => arm);
}

/** A folder of the original driver records no settings, so its arms go by the names that the driver gave them. */
function driverArms({ plan }: Results): string[] {
  const named = ["flash", "linear"].filter((name) => plan.arms.some((arm) => arm.name === name));
  return named.includes("linear") ? named : [];
}

const UNCONFIRMED_IMPORT =
  "Imported runs do not show that their states were linear. flashoptim's fused kernel ignores a request for linear states, and then trains as flash does.";

/** Those arms, each with its control; lacking one, with the study's companded arms of its algorithm. */
function compandingArms(results: Results): string[] {
  if (results.imported) return driverArms(results);
  const arms = findAblations(results).flatMap(({ arm, control, algorithm }) => [
    ...(control ? [control.arm] : armsOf(results, algorithm, "flash")),
    arm,
  ]);
  return distinct(arms);
}

/** Null for a study with no runs of linear states. */
export function compandingFinding(results: Results): string | null {
  const linear = linearArms(results);
  const runs = byScale(results).flatMap((part) => compandingArms(part).flatMap((arm) => seedRuns(part, arm)));
  const without = runs.filter((run) => linear.includes(run.arm));
  const control = runs.filter((run) => !linear.includes(run.arm));
  if (without.length === 0) return null;
  const share = (own: Run[]) => `${onsets(own).length} of ${count(own.length, "run")}`;
  const lost = distinct(without.filter((run) => run.divergence).map((run) => run.arm));
  return `Without companding, ${share(without)} diverged${lost.length > 0 ? ` (in ${list(lost)})` : ""}${control.length > 0 ? `; with it, ${share(control)} did` : ""}.`;
}

/** Training loss with linear states against companded ones, with the step of each divergence marked. */
export function plotCompanding(all: Results, { scale, metric }: ScaleOption & MetricOption = {}): Figure {
  const results = atScale(all, scale);
  const title = namedAt("Linear against companded states", results.plan.arms[0]);
  const arms = compandingArms(results);
  if (arms.length === 0) return emptyFigure(title, NO_ABLATIONS);
  const curves = plotCurves(results, { arms, metric, logSteps: true, panels: true });
  const doubts = results.imported ? [UNCONFIRMED_IMPORT] : ablationWarnings(findAblations(results));
  return { ...curves, title, warnings: [...doubts, ...curves.warnings] };
}

/** A row for each arm with linear states and for its control: what differs, when it diverged, and its state then. */
export function ablationTable(all: Results, { scale }: ScaleOption = {}): TextTable {
  const results = atScale(all, scale);
  const ablations = findAblations(results);
  const controls = distinct(ablations.flatMap(({ control }) => control?.arm ?? []));
  const rows = [
    ...controls.map((arm) => outcome(arm, "none (control)", seedRuns(results, arm))),
    ...ablations.map((one) => outcome(one.arm, `${list(one.linear)}, ${one.scales} scales`, one.runs)),
  ];
  const caption =
    "The last three columns give the largest value in any of the arm's runs: the two shares up to the onset of a divergence, and the update norm over the whole run.";
  const title = namedAt("Which arms diverge, and when", results.plan.arms[0]);
  return textTable(title, [rows.length > 0 ? caption : NO_ABLATIONS], rows, ablationWarnings(ablations));
}

function outcome(arm: string, linear: string, runs: Run[]): Row {
  const steps = onsets(runs);
  const percent = (share: number) => `${figure(100 * share)}%`;
  const largest = (key: keyof StateTrace, format: (value: number) => string) => {
    const value = max(runs, ({ record, divergence }) => {
      const end = key === "update_norm" ? Infinity : (divergence?.onset ?? Infinity);
      return max(record?.state_trace ?? [], (trace) => (trace.step <= end ? trace[key] : null));
    });
    return value === undefined ? "not recorded" : format(value);
  };
  return {
    arm,
    "linear states": linear,
    diverged: runs.length > 0 ? `${steps.length} of ${count(runs.length, "run")}` : "no runs",
    onset: steps.length > 0 ? stepRange(steps) : "none",
    "variances at zero": largest("zero_variance", percent),
    "scales at zero": largest("zero_scales", percent),
    "update norm": largest("update_norm", figure),
  };
}

function ablationWarnings(ablations: Ablation[]): string[] {
  const ran = ablations.filter(({ runs }) => runs.length > 0);
  const unconfirmed = list(ran.flatMap(({ arm, runs }) => (storageConfirmed(runs) ? [] : arm)));
  const alone = list(ran.flatMap((one) => (storageConfirmed(one.runs) && !one.control ? one.arm : [])));
  return [
    unconfirmed && `The runs do not confirm that the states are stored linearly in ${unconfirmed}.`,
    alone &&
      `No companded arm ran with the same implementation and recipe as ${alone}, so more than companding may differ.`,
  ].filter(Boolean);
}

export interface StateTraceOptions extends ScaleOption {
  /**
   * `"zeroVariance"`: the share of variances that decode to zero. `"zeroScales"`: the share of groups whose
   * scale is stored as zero. `"updateNorm"`: the size of each update. Default: `"zeroVariance"`.
   */
  quantity?: keyof typeof QUANTITIES;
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
  const seriesOf = ({ record }: Run) => {
    const trace = record?.state_trace ?? [];
    const values = Float64Array.from(trace, (at) => (isShare ? 100 : 1) * (at[key] ?? Number.NaN));
    return { steps: Float64Array.from(trace, ({ step }) => step), values };
  };
  const traced = runs.filter((run) => seriesOf(run).values.some(Number.isFinite));
  const curves = runCurves(results, traced, seriesOf);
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
