import type { Run } from "../core/results";
import { type CurveMetric, commonSteps, lastStep, lossesAt } from "./series";

/** Where runs are compared. */
export interface Endpoint {
  metric: CurveMetric;
  step: number;
}

/** The last step that all of `runs` reached, on held-out loss if all have it there, else on training loss. */
export function lastCommonEndpoint(runs: Run[], only?: CurveMetric): Endpoint | null {
  const heldOut = only === "train_loss" ? null : lastHeldOutStep(runs);
  const training = only === "val_loss" ? null : lastTrainingStep(runs);
  if (heldOut !== null && (training === null || heldOut >= training)) {
    return { metric: "val_loss", step: heldOut };
  }
  return training === null ? null : { metric: "train_loss", step: training };
}

export function lastHeldOutStep(runs: Run[]): number | null {
  return afterStart(runs, commonSteps(runs.map((run) => run.val)).at(-1) ?? null);
}

/** Any two optimizers are equivalent before their first update. */
function afterStart(runs: Run[], step: number | null): number | null {
  return step === 0 && runs.some((run) => lastStep(run) > 0) ? null : step;
}

function lastTrainingStep(runs: Run[]): number | null {
  const ends = runs.map((run) => run.train.steps.at(-1));
  if (runs.length === 0 || !ends.every((end) => end !== undefined)) return null;
  const shortest = Math.min(...ends);
  if (lossesAt(runs, "train_loss", shortest)) return afterStart(runs, shortest);
  // A sparse log may have no point in that window.
  return commonSteps(runs.map((run) => run.train)).findLast((step) => step > 0) ?? null;
}
