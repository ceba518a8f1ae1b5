import type { Run } from "../core/results";
import { divergenceOf, isFiniteLoss } from "./divergence";
import type { Endpoint } from "./endpoint";
import { lossAt } from "./series";
import type { FinalLoss, Outcome } from "./types";

/** An outcome with the run behind it; a bare final loss has none. */
export interface Entry extends Outcome {
  run: Run | null;
}

/** An entry that has a loss to compare. */
export type Measured = Entry & { loss: number };

export function isRun(source: Run | FinalLoss): source is Run {
  return "train" in source;
}

export function isMeasured(entry: Entry): entry is Measured {
  return entry.loss !== null;
}

export { bothSides, mapSides } from "./sides";

/** A run's loss is left null until `measure` is given the step, which depends on who diverged. */
export function toEntry(source: Run | FinalLoss): Entry {
  const { label } = source;
  if (isRun(source)) return { label, loss: null, divergence: divergenceOf(source), run: source };
  return isFiniteLoss(source.loss)
    ? { label, loss: source.loss, divergence: null, run: null }
    : { label, loss: null, divergence: { onset: null, stop: null }, run: null };
}

export function measure(entry: Entry, endpoint: Endpoint | null): Entry {
  if (!entry.run || entry.divergence || !endpoint) return entry;
  return { ...entry, loss: lossAt(entry.run, endpoint.metric, endpoint.step) };
}

export function healthyRuns(entries: Entry[]): Run[] {
  return entries.flatMap(({ run, divergence }) => (run && !divergence ? [run] : []));
}

export function lossesOf(entries: Entry[]): number[] {
  return entries.filter(isMeasured).map(({ loss }) => loss);
}
