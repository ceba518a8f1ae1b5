import type { Data } from "plotly.js-dist";
import type { Figure } from "../core/figure";
import type { StateError } from "../core/records";
import type { Results, Run } from "../core/results";
import { atScale } from "../core/scales";
import { INK } from "../plots/colours";
import { compact, emptyFigure, layout, logAxis, stepAxis } from "../plots/layout";
import { namedAt, type ScaleOption, sentences } from "../plots/text";
import { count } from "../stats/words/numbers";
import { isVariant } from "./published";

export type State = StateError["state"];

export interface MeanError {
  step: number;
  linear: number;
  companded: number;
}

/** The runs of the first full-precision arm that measured its states' error; AdamW's, which has both states, if any. */
export function trajectoryRuns(results: Results): Run[] {
  const measured = results.runs.filter(
    (run) => run.role === "seed" && !run.divergence && run.record?.state_error.length,
  );
  const adamw = measured.find(
    (run) => run.record && isVariant(run.record.task.optimizer, "adamw", "reference"),
  );
  return measured.filter((run) => run.arm === (adamw ?? measured[0])?.arm);
}

/** The normalised MSE of one state at each measured step, averaged over the runs. */
export function meanErrors(runs: Run[], state: State): MeanError[] {
  const byStep = new Map<number, MeanError[]>();
  for (const { step, linear, companded, state: measured } of runs.flatMap(
    (run) => run.record?.state_error ?? [],
  )) {
    if (measured !== state || linear === null || companded === null) continue;
    byStep.set(step, [...(byStep.get(step) ?? []), { step, linear, companded }]);
  }
  return [...byStep].map(([step, errors]) => ({ step, ...average(errors) })).sort((a, b) => a.step - b.step);
}

export function average(errors: MeanError[]): Omit<MeanError, "step"> {
  const mean = (key: keyof MeanError) =>
    errors.reduce((total, error) => total + error[key], 0) / errors.length;
  return { linear: mean("linear"), companded: mean("companded") };
}

/** These lines are no arm's, so they take no arm's colour. */
const STATES = [
  { state: "momentum", colour: "#8d95a3", symbol: "circle" },
  { state: "variance", colour: INK, symbol: "square" },
] as const;

/** The error of storing a full-precision run's own states in 8 bits, linear against companded, over its steps. */
export function plotStateError(all: Results, { scale }: ScaleOption = {}): Figure {
  const results = atScale(all, scale);
  const title = namedAt("The error of 8-bit states", results.plan.arms[0]);
  const runs = trajectoryRuns(results);
  const states = STATES.map((look) => ({ ...look, errors: meanErrors(runs, look.state) })).filter(
    ({ errors }) => errors.length > 0,
  );
  if (!runs[0] || states.length === 0) {
    return emptyFigure(
      title,
      "No healthy full-precision run has measured the error of quantising its states.",
    );
  }
  const data = states.flatMap(({ state, colour, symbol, errors }) =>
    (["linear", "companded"] as const).map(
      (storage): Data => ({
        type: "scatter",
        mode: errors.length <= 40 ? "lines+markers" : "lines",
        name: `${state}, ${storage}`,
        x: errors.map(({ step }) => step),
        y: errors.map((error) => compact(error[storage])),
        line: { color: colour, width: 2, dash: storage === "linear" ? "dot" : "solid" },
        marker: { symbol: storage === "linear" ? `${symbol}-open` : symbol, size: 6 },
        hovertemplate: "step %{x:,}: %{y:.2e}",
      }),
    ),
  );
  return {
    kind: "figure",
    title,
    caption: sentences(
      `The states of ${runs[0].arm} (${count(runs.length, "run")}, averaged) are quantised and read back; training goes on in full precision.`,
      ...states.map(
        ({ state, errors }) => `Over all steps, the ${state}'s mean error is ${describeErrors(errors)}.`,
      ),
    ),
    warnings: [],
    data,
    layout: layout({ xaxis: stepAxis(), yaxis: logAxis("normalised MSE (log scale)") }),
    table: {
      columns: ["state", "step", "linear", "companded"],
      rows: states.flatMap(({ state, errors }) =>
        errors.map(({ step, linear, companded }) => [state, step, compact(linear), compact(companded)]),
      ),
    },
  };
}

function describeErrors(errors: MeanError[]): string {
  const { linear, companded } = average(errors);
  return `${linear.toExponential(1)} linear and ${companded.toExponential(1)} companded`;
}
