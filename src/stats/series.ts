import type { Run, Series } from "../core/results";
import { mean } from "./moments";

/** The steps over which a training loss is averaged. */
export const TRAIN_WINDOW = 100;

export type CurveMetric = "val_loss" | "train_loss";

/** How many of the rising `steps` are at or before `step`. */
function countThrough(steps: Float64Array, step: number): number {
  let [low, high] = [0, steps.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((steps[middle] as number) <= step) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The points after step `after`, up to and including step `through`. */
export function between({ steps, values }: Series, after: number, through: number): Series {
  const [from, to] = [countThrough(steps, after), countThrough(steps, through)];
  return { steps: steps.subarray(from, to), values: values.subarray(from, to) };
}

export function valueAt({ steps, values }: Series, step: number): number | null {
  const index = countThrough(steps, step) - 1;
  return steps[index] === step ? (values[index] ?? null) : null;
}

/** The steps at which every series has a point. */
export function commonSteps([first, ...others]: Series[]): number[] {
  return [...(first?.steps ?? [])].filter((step) => others.every((other) => valueAt(other, step) !== null));
}

export function lastStep(run: Run): number {
  return Math.max(run.train.steps.at(-1) ?? 0, run.val.steps.at(-1) ?? 0);
}

/** Held-out loss at exactly `step`, or the mean training loss of the 100 steps that end there. */
export function lossAt(run: Run, metric: CurveMetric, step: number): number | null {
  if (metric === "val_loss") return valueAt(run.val, step);
  const { values } = between(run.train, step - TRAIN_WINDOW, step);
  if (run.trainIsMean) return values.at(-1) ?? null;
  return values.length > 0 ? mean(values) : null;
}

/** Every run's loss at `step`, or null unless all have one. */
export function lossesAt(runs: Run[], metric: CurveMetric, step: number): number[] | null {
  const losses = runs.map((run) => lossAt(run, metric, step));
  return losses.every((loss) => loss !== null) ? losses : null;
}

/** The steps up to `end` at which to follow a metric: each evaluation, or at most 200 even ones. */
export function stepsToFollow(runs: Run[], metric: CurveMetric, end: number): number[] {
  if (metric === "val_loss") return commonSteps(runs.map((run) => run.val)).filter((step) => step <= end);
  const stride = Math.max(runs.some((run) => run.trainIsMean) ? 1 : 10, Math.ceil(end / 200));
  const steps = Array.from({ length: Math.floor(end / stride) + 1 }, (_, index) => end - index * stride);
  return steps.reverse().filter((step) => lossesAt(runs, metric, step) !== null);
}
