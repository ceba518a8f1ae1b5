/** The error of storing a full-precision run's own states in 8 bits: the paper's Figure 4, and its claims. */

import { groups, mean, rollups } from "d3-array";
import type { Figure } from "../core/figure";
import type { StateError } from "../core/records";
import type { Results } from "../core/results";
import { atScale } from "../core/scales";
import { logAxis, stepAxis } from "../plots/axes";
import { INK } from "../plots/colours";
import { emptyFigure, line, plot } from "../plots/marks";
import type { ScaleOption } from "../plots/missing";
import { count, figure, namedAt } from "../stats/words/numbers";
import { type Claim, judged, runScale, untested } from "./claim";
import { isVariant } from "./published";

const average = (errors: Pick<StateError, "linear" | "companded">[]) => ({
  linear: mean(errors, ({ linear }) => linear) as number,
  companded: mean(errors, ({ companded }) => companded) as number,
});

/**
 * Each state's normalised MSE, at each step and over all steps. It is averaged over the runs of the first
 * full-precision arm that measured it; AdamW's, which has both states, if any.
 */
function stateErrors(results: Results) {
  const healthy = results.runs.filter((run) => run.role === "seed" && !run.divergence);
  const all = healthy.filter(({ record }) => record?.state_error.length);
  const first = all.find((run) => isVariant(run.record?.task.optimizer, "adamw", "reference")) ?? all[0];
  const runs = all.filter((run) => run.arm === first?.arm);
  const measured = runs
    .flatMap((run) => run.record?.state_error ?? [])
    .filter(({ linear, companded }) => linear !== null && companded !== null)
    .sort((a, b) => a.step - b.step);
  const states = groups(measured, ({ state }) => state).map(([state, own]) => {
    const steps = rollups(own, average, ({ step }) => step);
    const points = steps.map(([step, error]) => ({ state, step, ...error }));
    return { state, points, ...average(points) };
  });
  return { runs, states };
}

/** The error of storing a full-precision run's own states in 8 bits, linear against companded, over its steps. */
export function plotStateError(all: Results, { scale }: ScaleOption = {}): Figure {
  const results = atScale(all, scale);
  const title = namedAt("The error of 8-bit states", results.plan.arms[0]);
  const { runs, states } = stateErrors(results);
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
      const look = { colour, symbol, dots: points.length <= 40 ? 6 : 0, tip: "step %{x:,}: %{y:.2e}" };
      const open = { ...look, dash: "dot", symbol: `${symbol}-open` };
      return [
        line(points, { ...open, x: "step", y: "linear", name: `${state}, linear` }),
        line(points, { ...look, x: "step", y: "companded", name: `${state}, companded` }),
      ];
    }),
    xaxis: stepAxis(states),
    yaxis: logAxis("normalised MSE (log scale)"),
    rows: states.flatMap(({ points }) => points),
  });
}

export function stateClaims(results: Results): Claim[] {
  const { runs, states } = stateErrors(results);
  const [scale, lack] = [runScale(runs), untested("no full-precision run measured it")];
  const errorOf = (name: string) => states.find(({ state }) => state === name);
  const lowered = ["momentum", "variance"].map((state): Claim => {
    const error = errorOf(state);
    const ours = `${error?.linear.toExponential(1)} → ${error?.companded.toExponential(1)}`;
    const finding = error ? judged(error.companded < error.linear, ours, scale) : lack;
    return [`Companding lowers the ${state}'s normalised MSE (Figure 4)`, "lower", ...finding];
  });
  const [momentum = 0, variance = 0] = [errorOf("momentum"), errorOf("variance")].map(
    (error) => error?.companded && error.linear / error.companded,
  );
  const gains = `error ÷${figure(variance)} against ÷${figure(momentum)}`;
  const most = momentum && variance ? judged(variance > momentum, gains, scale) : lack;
  return [...lowered, ["Companding helps the variance more than the momentum (Figure 4)", "more", ...most]];
}
