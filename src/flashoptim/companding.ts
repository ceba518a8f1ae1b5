import type { Figure, TextTable } from "../core/figure";
import type { StateTrace } from "../core/records";
import type { Results, Run } from "../core/results";
import { atScale, byScale } from "../core/scales";
import { plotCurves } from "../plots/curves";
import { emptyFigure } from "../plots/layout";
import { onsets } from "../plots/lines";
import { namedAt, type ScaleOption, sentences, stepRange } from "../plots/text";
import { count, distinct, figure, list } from "../stats/words/numbers";
import {
  type Ablation,
  armOptimizer,
  findAblations,
  linearStates,
  seedRuns,
  storageConfirmed,
} from "./ablations";
import { driverStudy } from "./driver";
import { identify } from "./published";

export const NO_ABLATIONS = "The study has no arm that is known to have linear 8-bit states.";

/** The names of the arms that store a state in 8 bits without companding. */
export function linearArms(results: Results): string[] {
  return driverStudy(results)?.linear ?? findAblations(atScale(results)).map(({ arm }) => arm);
}

/** Those arms, each with its control; lacking one, with the study's companded arms of its algorithm. */
export function compandingArms(results: Results): string[] {
  const companded = (algorithm: string) =>
    results.plan.arms.flatMap(({ name }) => {
      const optimizer = armOptimizer(results, name);
      const found = optimizer && identify(optimizer);
      return found?.variant === "flash" && found.algorithm === algorithm ? [name] : [];
    });
  const arms = findAblations(results).flatMap(({ arm, control, optimizer }) => [
    ...(control ? [control.arm] : companded(optimizer.algorithm)),
    arm,
  ]);
  return driverStudy(results)?.drawn ?? [...new Set(arms)];
}

/** Null for a study with no runs of linear states. */
export function compandingFinding(results: Results): string | null {
  const linear = linearArms(results);
  const runs = byScale(results).flatMap((part) => compandingArms(part).flatMap((arm) => seedRuns(part, arm)));
  const [without, control] = [true, false].map((is) =>
    runs.filter((run) => linear.includes(run.arm) === is),
  ) as [Run[], Run[]];
  if (without.length === 0) return null;
  const share = (own: Run[]) => `${onsets(own).length} of ${count(own.length, "run")}`;
  const lost = distinct(without.filter((run) => run.divergence).map((run) => run.arm));
  return `Without companding, ${share(without)} diverged${lost.length > 0 ? ` (in ${list(lost)})` : ""}${control.length > 0 ? `; with it, ${share(control)} did` : ""}.`;
}

/** Training loss with linear states against companded ones, with the step of each divergence marked. */
export function plotCompanding(all: Results, { scale }: ScaleOption = {}): Figure {
  const results = atScale(all, scale);
  const title = namedAt("Linear against companded states", results.plan.arms[0]);
  const arms = compandingArms(results);
  if (arms.length === 0) return emptyFigure(title, NO_ABLATIONS);
  const curves = plotCurves(results, { arms, logSteps: true, panels: true });
  const doubts = driverStudy(results)?.doubts ?? ablationWarnings(findAblations(results));
  return { ...curves, title, warnings: [...doubts, ...curves.warnings] };
}

/** A row for each arm with linear states and for its control: what differs, when it diverged, and its state then. */
export function ablationTable(all: Results, { scale }: ScaleOption = {}): TextTable {
  const results = atScale(all, scale);
  const ablations = findAblations(results);
  const controls = new Map(
    ablations.flatMap(({ control }) => (control ? [[control.arm, control.runs]] : [])),
  );
  const rows = [
    ...[...controls].map(([arm, runs]) => [arm, "none (control)", ...outcome(runs)]),
    ...ablations.map(({ arm, optimizer, runs }) => [
      arm,
      `${list(linearStates(optimizer))}, ${optimizer.scales} scales`,
      ...outcome(runs),
    ]),
  ];
  return {
    kind: "table",
    title: namedAt("Which arms diverge, and when", results.plan.arms[0]),
    caption:
      rows.length === 0
        ? NO_ABLATIONS
        : sentences(
            "The last three columns give the largest value in any of the arm's runs:",
            "the two shares up to the onset of a divergence, and the update norm over the whole run.",
          ),
    warnings: ablationWarnings(ablations),
    table: {
      columns: [
        "arm",
        "linear states",
        "diverged",
        "onset",
        "variances at zero",
        "scales at zero",
        "update norm",
      ],
      rows,
    },
  };
}

function outcome(runs: Run[]): string[] {
  const steps = onsets(runs);
  const percent = (share: number) => `${figure(100 * share)}%`;
  const largest = (key: Exclude<keyof StateTrace, "step">, format: (value: number) => string) => {
    const values = runs.flatMap((run) => {
      const end = key === "update_norm" ? Infinity : (run.divergence?.onset ?? Infinity);
      return (run.record?.state_trace ?? []).flatMap((trace) =>
        trace.step <= end ? (trace[key] ?? []) : [],
      );
    });
    return values.length > 0 ? format(values.reduce((a, b) => Math.max(a, b))) : "not recorded";
  };
  return [
    runs.length > 0 ? `${steps.length} of ${count(runs.length, "run")}` : "no runs",
    steps.length > 0 ? stepRange(steps) : "none",
    largest("zero_variance", percent),
    largest("zero_scales", percent),
    largest("update_norm", figure),
  ];
}

function ablationWarnings(ablations: Ablation[]): string[] {
  const ran = ablations.filter(({ runs }) => runs.length > 0);
  const unconfirmed = ran.filter(({ runs }) => !storageConfirmed(runs)).map(({ arm }) => arm);
  const uncontrolled = ran
    .filter(({ control, arm }) => !control && !unconfirmed.includes(arm))
    .map(({ arm }) => arm);
  return [
    unconfirmed.length > 0 &&
      `The runs do not confirm that the states are stored linearly in ${list(unconfirmed)}.`,
    uncontrolled.length > 0 &&
      `No companded arm ran with the same implementation and recipe as ${list(uncontrolled)}, so more than companding may differ.`,
  ].filter((warning) => warning !== false);
}
