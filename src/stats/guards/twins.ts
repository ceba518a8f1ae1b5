import { isDeepStrictEqual } from "node:util";
import type { OptimizerSpec, StateStorage } from "../../core/plan";
import type { RunRecord } from "../../core/records";
import type { Run } from "../../core/results";
import { mean } from "../moments";
import { between, countThrough, valueAt } from "../series";
import type { Warning } from "../types";
import { figure } from "../words/numbers";

const EARLY_STEPS = 100;
const FEWEST_POINTS = 5;
/** A mean distance under this, in nats, is what GPU rounding alone leaves between two runs of one seed. */
const TWIN_DISTANCE = 3e-4;
/** Without a seed to go by, a run is tried against this many others on each side of its mean early loss. */
const NEIGHBOURS = 8;

/** Warns when a run of `runs` and one of `others` may be one optimizer under two names. */
export function warnOfTwins(runs: Run[], others: Run[]): Warning[] {
  const rivalsOf = indexRivals(others.filter(hasEarlyLosses));
  for (const run of runs.filter(hasEarlyLosses)) {
    for (const other of rivalsOf(run)) {
      if (!run.divergence !== !other.divergence || !shouldDiffer(run.record, other.record)) continue;
      const distance = earlyDistance(run, other);
      if (!(distance < TWIN_DISTANCE * Math.min(1, earlyMean(run)))) continue;
      const message =
        `${run.label} and ${other.label} have nearly identical early losses: over the first ${EARLY_STEPS} ` +
        `steps they differ by ${figure(distance, 1)} on average. If they should differ, check that the ` +
        "setting that tells them apart took effect.";
      return [{ code: "near-identical", message }];
    }
  }
  return [];
}

/** Finds the runs that may share a run's seed, without trying all against all. */
function indexRivals(others: Run[]): (run: Run) => Run[] {
  const bySeed = new Map<string | null, Run[]>(others.map(({ pairKey }) => [pairKey, []]));
  for (const other of others) bySeed.get(other.pairKey)?.push(other);
  const sorted = others.map((run) => ({ run, level: earlyMean(run) })).sort((a, b) => a.level - b.level);
  const levels = Float64Array.from(sorted, ({ level }) => level);
  return (run) => {
    const at = countThrough(levels, earlyMean(run));
    const near = sorted.slice(Math.max(0, at - NEIGHBOURS), at + NEIGHBOURS).map((other) => other.run);
    if (run.pairKey === null) return near;
    return [
      ...(bySeed.get(run.pairKey) ?? []).slice(0, 2 * NEIGHBOURS),
      ...near.filter(({ pairKey }) => pairKey === null),
    ];
  };
}

/**
 * Two faithful optimizers can agree closely too, so closeness is no cause for doubt when the live
 * optimizers were seen to store different things, or when the arms are meant to compute the same.
 */
function shouldDiffer(a: RunRecord | null, b: RunRecord | null): boolean {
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

/** Runs that have hardly left their shared start are close whatever their optimizers. */
function hasEarlyLosses(run: Run): boolean {
  return (
    run.role === "seed" &&
    (run.train.steps.at(-1) ?? 0) >= EARLY_STEPS / 2 - 1 &&
    Number.isFinite(earlyMean(run))
  );
}

function earlyMean({ train }: Run): number {
  return mean(between(train, -1, EARLY_STEPS - 1).values);
}

function earlyDistance(a: Run, b: Run): number {
  const { steps, values } = between(a.train, -1, EARLY_STEPS - 1);
  const distances = [...steps].flatMap((step, index) => {
    const other = valueAt(b.train, step);
    return other === null ? [] : [Math.abs(other - (values[index] as number))];
  });
  return distances.length >= FEWEST_POINTS ? mean(distances) : Number.POSITIVE_INFINITY;
}
