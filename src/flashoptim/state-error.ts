import type { StateError } from "../core/records";
import type { Results, Run } from "../core/results";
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
