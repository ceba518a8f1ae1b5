import { bisectRight } from "d3-array";
import type { Run, Series } from "../core/results";
import { mean } from "./moments";

/** The steps over which a training loss is averaged. */
export const TRAIN_WINDOW = 100;

export type SeriesName = "val" | "train";

/** Several runs at one step. */
export type Point = { step: number; values: number[] };

/** The points after step `after`, up to and including step `through`. */
export function between({ steps, values }: Series, after: number, through: number): Series {
  const [from, to] = [bisectRight(steps, after), bisectRight(steps, through)];
  return { steps: steps.subarray(from, to), values: values.subarray(from, to) };
}

export function valueAt({ steps, values }: Series, step: number): number | null {
  const index = bisectRight(steps, step) - 1;
  return steps[index] === step ? (values[index] ?? null) : null;
}

/** The steps at which every series has a point. */
function commonSteps([first, ...others]: Series[]): number[] {
  return [...(first?.steps ?? [])].filter((step) => others.every((other) => valueAt(other, step) !== null));
}

/** The step of a run's last value. */
export function endOf(run: Run, series: SeriesName): number {
  return run[series].steps.at(-1) ?? 0;
}

export function lastStep(run: Run): number {
  return Math.max(endOf(run, "train"), endOf(run, "val"));
}

/** The last step after the start at which all of `runs` have a value: any two arms are equal before they train. */
export function lastCommonStep(runs: Run[], series: SeriesName): number | null {
  const shortest = Math.min(...runs.map((run) => run[series].steps.at(-1) ?? Number.NaN));
  // A sparse training log may have no point in the window that ends there.
  const isShared = Number.isFinite(shortest) && readAll(runs, series, shortest);
  const step = isShared ? shortest : commonSteps(runs.map((run) => run[series])).at(-1);
  return step === undefined || (step === 0 && runs.some((run) => lastStep(run) > 0)) ? null : step;
}

/** The judged metric at exactly `step`, or the mean training loss of the 100 steps that end there. */
export function read(run: Run, series: SeriesName, step: number): number | null {
  if (series === "val") return valueAt(run.val, step);
  const { values } = between(run.train, step - TRAIN_WINDOW, step);
  if (run.trainIsMean) return values.at(-1) ?? null;
  return values.length > 0 ? mean(values) : null;
}

/** Every run's value at `step`, or null unless all have one. Means are over the steps that all logged, if any. */
export function readAll(runs: Run[], series: SeriesName, step: number): number[] | null {
  const values = runs.map((run) => read(run, series, step));
  if (!values.every((value) => value !== null)) return null;
  if (series === "val" || runs.some((run) => run.trainIsMean)) return values;
  const windows = runs.map(({ train }) => between(train, step - TRAIN_WINDOW, step));
  const steps = commonSteps(windows);
  if (steps.length === 0 || windows.every((window) => window.steps.length === steps.length)) return values;
  return windows.map((window) => mean(steps.map((at) => valueAt(window, at) as number)));
}

/** All runs' values on the way to `end`: at each evaluation, or at most 200 even steps of training. */
export function follow(runs: Run[], series: SeriesName, end: number): Point[] {
  const stride = Math.max(runs.some((run) => run.trainIsMean) ? 1 : 10, Math.ceil(end / 200));
  const steps =
    series === "val"
      ? commonSteps(runs.map((run) => run.val)).filter((step) => step <= end)
      : Array.from({ length: Math.floor(end / stride) + 1 }, (_, index) => end - index * stride).reverse();
  return steps.flatMap((step) => {
    const values = readAll(runs, series, step);
    return values ? [{ step, values }] : [];
  });
}

/** The runs' mean value before training; NaN where they logged none. */
export function startOf(runs: Run[]): number {
  return mean(runs.flatMap(({ val, listed }) => (listed ? [] : (valueAt(val, 0) ?? []))));
}

/** The fractional index at which a curve first gets down to `level`; infinite beyond either end. */
export function locate(curve: number[] | Float64Array, level: number): number {
  const index = curve.findIndex((value) => value <= level);
  if (index < 0) return Infinity;
  const [above, below] = [curve[index - 1], curve[index] as number];
  if (above === undefined) return below === level ? 0 : -Infinity;
  return index - (level - below) / (above - below);
}

/** The value at a fractional index, or at the nearest end. */
export function along(values: ArrayLike<number>, position: number): number {
  const at = Math.min(Math.max(position, 0), values.length - 1);
  const [before, after] = [values[Math.floor(at)], values[Math.ceil(at)]] as [number, number];
  return before + (after - before) * (at % 1);
}
