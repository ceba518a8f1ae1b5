import { groups, mean } from "d3-array";
import type { Figure } from "../core/figure";
import type { StateError } from "../core/records";
import type { Results, Run } from "../core/results";
import { atScale } from "../core/scales";
import { logAxis, stepAxis } from "../plots/axes";
import { INK } from "../plots/colours";
import { emptyFigure, line, plot } from "../plots/marks";
import { namedAt, type ScaleOption } from "../plots/text";
import { count } from "../stats/words/numbers";
import { isVariant } from "./published";

/** The runs of the first full-precision arm that measured its states' error; AdamW's, which has both states, if any. */
export function trajectoryRuns(results: Results): Run[] {
  const measured = results.runs.filter(
    (run) => run.role === "seed" && !run.divergence && run.record?.state_error.length,
  );
  const adamw = measured.find((run) => isVariant(run.record?.task.optimizer, "adamw", "reference"));
  return measured.filter((run) => run.arm === (adamw ?? measured[0])?.arm);
}

type Errors = Record<"linear" | "companded", number>;

const average = (errors: Errors[]): Errors => ({
  linear: mean(errors, ({ linear }) => linear) as number,
  companded: mean(errors, ({ companded }) => companded) as number,
});

/** The normalised MSE of each state that was measured, averaged over the runs: at each step, and over all steps. */
export function stateErrors(runs: Run[]) {
  const measured = runs
    .flatMap((run) => run.record?.state_error ?? [])
    .filter((error): error is StateError & Errors => error.linear !== null && error.companded !== null)
    .sort((a, b) => a.step - b.step);
  return groups(
    measured,
    ({ state }) => state,
    ({ step }) => step,
  ).map(([state, steps]) => {
    const points = steps.map(([step, errors]) => ({ state, step, ...average(errors) }));
    return { state, points, ...average(points) };
  });
}

/** The error of storing a full-precision run's own states in 8 bits, linear against companded, over its steps. */
export function plotStateError(all: Results, { scale }: ScaleOption = {}): Figure {
  const results = atScale(all, scale);
  const title = namedAt("The error of 8-bit states", results.plan.arms[0]);
  const runs = trajectoryRuns(results);
  const states = stateErrors(runs);
  const lack = "No healthy full-precision run has measured the error of quantising its states.";
  if (!runs[0] || states.length === 0) return emptyFigure(title, lack);
  return plot({
    title,
    caption: [
      `The states of ${runs[0].arm} (${count(runs.length, "run")}, averaged) are quantised and read back; training goes on in full precision.`,
      ...states.map(
        ({ state, linear, companded }) =>
          `Over all steps, the ${state}'s mean error is ${linear.toExponential(1)} linear and ${companded.toExponential(1)} companded.`,
      ),
    ],
    marks: states.map(({ state, points }) => {
      // These lines are no arm's, so they take no arm's colour.
      const [colour, symbol] = state === "momentum" ? ["#8d95a3", "circle"] : [INK, "square"];
      const look = {
        x: "step",
        colour,
        dots: points.length <= 40 ? 6 : 0,
        tip: "step %{x:,}: %{y:.2e}",
      } as const;
      return [
        line(points, {
          ...look,
          y: "linear",
          name: `${state}, linear`,
          dash: "dot",
          symbol: `${symbol}-open`,
        }),
        line(points, { ...look, y: "companded", name: `${state}, companded`, symbol }),
      ];
    }),
    xaxis: stepAxis(states),
    yaxis: logAxis("normalised MSE (log scale)"),
    rows: states.flatMap(({ points }) => points),
  });
}
