import { isDeepStrictEqual } from "node:util";
import type { OptimizerSpec, StateStorage } from "../../core/plan";
import type { RunRecord } from "../../core/records";
import type { Run } from "../../core/results";
import { divergenceOf } from "../divergence";
import { mean } from "../moments";
import { between, valueAt } from "../series";
import type { Warning } from "../types";
import { figure } from "../words/numbers";

const EARLY_STEPS = 100;
const FEWEST_POINTS = 5;
/** A mean distance under this, in nats, is what GPU rounding alone leaves between two runs of one seed. */
const TWIN_DISTANCE = 3e-4;

/** Warns when a run of `runs` and one of `others` may be one optimizer under two names. */
export function warnOfTwins(runs: Run[], others: Run[]): Warning[] {
  for (const run of runs) {
    for (const other of others) {
      if (!mayShareSeed(run, other) || !needsTelling(run.record, other.record)) continue;
      const distance = earlyDistance(run, other);
      if (distance === null || distance >= TWIN_DISTANCE || partWays(run, other)) continue;
      const message =
        `${run.label} and ${other.label} have nearly identical early losses: over the first ${EARLY_STEPS} ` +
        `steps they differ by ${figure(distance, 1)} on average. If they should differ, check that the ` +
        "setting that tells them apart took effect.";
      return [{ code: "near-identical", message }];
    }
  }
  return [];
}

function mayShareSeed(a: Run, b: Run): boolean {
  if (a.role !== "seed" || b.role !== "seed") return false;
  return a.pairKey === null || b.pairKey === null || a.pairKey === b.pairKey;
}

/**
 * Two faithful optimizers can agree closely too, so closeness is no cause for doubt when the live
 * optimizers were seen to store different things, or when the arms are meant to compute the same.
 */
function needsTelling(a: RunRecord | null, b: RunRecord | null): boolean {
  if (!a || !b) return true;
  if (isDeepStrictEqual(arithmetic(a.task.optimizer), arithmetic(b.task.optimizer))) return false;
  const sameStates = !a.state_check || !b.state_check || isDeepStrictEqual(a.state_check, b.state_check);
  return sameStates && isDeepStrictEqual(a.storage, b.storage);
}

/** What an optimizer claims to compute, whatever implements it. */
function arithmetic(optimizer: OptimizerSpec): unknown {
  if (optimizer.kind === "reference") return [optimizer.algorithm, "fp32", "fp32", "fp32"];
  if (optimizer.kind !== "flash") return optimizer;
  const { algorithm, weights, momentum, variance, scales } = optimizer;
  const scaled = (state: StateStorage): string =>
    state === "bf16" || state === "fp32" ? state : `${state}/${scales}`;
  return [algorithm, weights, scaled(momentum), scaled(variance)];
}

function partWays(a: Run, b: Run): boolean {
  return (divergenceOf(a) === null) !== (divergenceOf(b) === null);
}

function earlyDistance(a: Run, b: Run): number | null {
  const { steps, values } = between(a.train, -1, EARLY_STEPS - 1);
  const distances = [...steps].flatMap((step, index) => {
    const other = valueAt(b.train, step);
    return other === null ? [] : [Math.abs(other - (values[index] as number))];
  });
  // Runs that have hardly left their shared start are close whatever their optimizers.
  const farEnough = distances.length >= FEWEST_POINTS && [a, b].every(reachesEarlySteps);
  const distance = mean(distances);
  return farEnough && Number.isFinite(distance) ? distance : null;
}

function reachesEarlySteps({ train }: Run): boolean {
  return (train.steps.at(-1) ?? 0) >= EARLY_STEPS / 2 - 1;
}
