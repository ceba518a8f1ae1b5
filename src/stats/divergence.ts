import type { Run, Series } from "../core/results";

const SMOOTHING = 21;
/** An excursion that lasts this many steps is a divergence; a shorter one is a spike. */
const PATIENCE = 100;

type Divergence = NonNullable<Run["divergence"]>;

/** No real loss comes near this, and sums of losses beyond it could overflow: they count as infinite. */
export function isFiniteLoss(loss: number): boolean {
  return Math.abs(loss) < 1e100;
}

/** When a training loss left its best for good, and the last step logged; null for a healthy run. */
export function detectDivergence(series: Series): Divergence | null {
  const { onset } = scanExcursions(series);
  return onset === null ? null : { onset, stop: series.steps.at(-1) ?? onset };
}

/** The onsets of the excursions from which a training loss recovered. */
export function detectSpikes(series: Series): number[] {
  return scanExcursions(series).spikes;
}

/** A run's known divergence, or one that its curves show: a non-finite held-out loss counts too. */
export function divergenceOf(run: Run): Divergence | null {
  const known = run.divergence ?? (run.record ? null : detectDivergence(run.train));
  if (known) return known;
  const onset = run.val.steps[run.val.values.findIndex((loss) => !isFiniteLoss(loss))];
  return onset === undefined ? null : { onset, stop: run.val.steps.at(-1) ?? onset };
}

/** An excursion is a stretch in which the smoothed loss is over 1.5 times its best, and 1 nat over it. */
function scanExcursions({ steps, values }: Series): { onset: number | null; spikes: number[] } {
  const spikes: number[] = [];
  const smooth = trailingMedian(values);
  let best = Number.POSITIVE_INFINITY;
  let excursion: { onset: number; began: number } | null = null;
  for (let index = 0; index < values.length; index++) {
    const step = steps[index] as number;
    if (!isFiniteLoss(values[index] as number)) return { onset: excursion?.onset ?? step, spikes };
    const smoothed = smooth(index);
    best = Math.min(best, smoothed);
    const threshold = Math.max(1.5 * best, best + 1);
    if (smoothed > threshold) {
      excursion ??= { onset: steps[firstAbove(values, index, threshold)] as number, began: step };
      if (step - excursion.began >= PATIENCE) break;
    } else if (excursion) {
      spikes.push(excursion.onset);
      excursion = null;
    }
  }
  return { onset: excursion?.onset ?? null, spikes };
}

/** The median lags, so the onset is the first raw point over the threshold in the window ending at `end`. */
function firstAbove(values: Float64Array, end: number, threshold: number): number {
  const start = Math.max(0, end - SMOOTHING + 1);
  return start + values.subarray(start, end + 1).findIndex((value) => value > threshold);
}

/** Gives the median of the window that ends at each index in turn, by keeping the window sorted. */
function trailingMedian(values: Float64Array): (index: number) => number {
  const sorted = new Float64Array(SMOOTHING);
  return (index) => {
    const value = values[index] as number;
    const size = Math.min(index + 1, SMOOTHING);
    let hole = index < SMOOTHING ? index : sorted.indexOf(values[index - SMOOTHING] as number);
    for (; hole > 0 && (sorted[hole - 1] as number) > value; hole--)
      sorted[hole] = sorted[hole - 1] as number;
    for (; hole < size - 1 && (sorted[hole + 1] as number) < value; hole++)
      sorted[hole] = sorted[hole + 1] as number;
    sorted[hole] = value;
    return ((sorted[(size - 1) >> 1] as number) + (sorted[size >> 1] as number)) / 2;
  };
}
