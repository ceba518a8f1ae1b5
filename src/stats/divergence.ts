import {
  defaultMargin,
  isShare,
  type Metric,
  metricWithValues,
  POINTS,
  VALIDATION_LOSS,
  worseSign,
} from "../core/metric";
import type { FailureRecord } from "../core/records";
import type { Results, Run, Series } from "../core/results";
import { mean } from "./moments";

const SMOOTHING = 21;
/** An excursion that lasts this many steps is a divergence; a shorter one is a spike. */
const PATIENCE = 100;
const SAYS_DIVERGED = /\b(nans?|no[nt]\W?finite|diverged|exploded|loss\W+(is )?inf)\b/i;

type Divergence = Run["divergence"];
type Failure = Pick<FailureRecord, "cause" | "message" | "diverged" | "attempts">;

/** No real loss comes near this, and sums of losses beyond it could overflow: they count as infinite. */
export function isFiniteLoss(loss: number): boolean {
  return Math.abs(loss) < 1e100;
}

/** When a training curve left its best for good, and the last step logged; null for a healthy run. */
export function detectDivergence(series: Series, metric = VALIDATION_LOSS): Divergence {
  const blowUp = metric.better === "lower" && !metric.assumed ? scanExcursions(series).onset : null;
  return until(series, blowUp ?? firstNonFinite(series) ?? findCollapse(series, metric, false));
}

/**
 * A run's recorded divergence, or one that its curves show. `judged` is what `run.val` holds, and `trained`
 * what `run.train` does. Our own trainer has watched its runs already.
 */
export function divergenceOf(run: Run, judged = VALIDATION_LOSS, trained = VALIDATION_LOSS): Divergence {
  const { divergence, record, train, val } = run;
  if (divergence || record) return divergence ?? until(val, firstNonFinite(val));
  const metric = metricWithValues(judged, [...val.values]);
  const rise = detectDivergence(train, trained);
  // A policy's or a critic's loss may rise while the reward does.
  const improves =
    metric.better === "higher" && hasLearned(val, metric, 3) && (val.steps.at(-1) ?? 0) >= (rise?.onset ?? 0);
  return (
    (improves ? until(train, firstNonFinite(train)) : rise) ??
    until(val, firstNonFinite(val) ?? findCollapse(val, metric, judged.better === "lower"))
  );
}

/** The results, with each run's `divergence` set to what its record, or its curve of any metric, shows. */
export function markDiverged(results: Results): Results {
  const [first, ...others] = results.plan.metrics;
  const mark = (run: Run): Run => {
    const rest = others.map((one) => divergenceOf({ ...run, val: run.metrics[one.name] ?? run.val }, one));
    return { ...run, divergence: divergenceOf(run, first) ?? rest.find(Boolean) ?? null };
  };
  return { ...results, runs: results.runs.map(mark) };
}

/** Of a marked run. A retry does not erase a divergence. */
export function hasDiverged({ divergence, attempts }: Run): boolean {
  return divergence !== null || attempts.some(failedByDivergence);
}

/** Many scripts stop with an error once their loss is not finite. That is a divergence, and no mere failure. */
export function failedByDivergence(failure: Failure): boolean {
  const ending = failure.message.trim().split("\n").slice(-3).join("\n");
  const saysSo = failure.cause === "error" && SAYS_DIVERGED.test(ending);
  return failure.diverged || saysSo || (failure.attempts ?? []).some(failedByDivergence);
}

/** A run's last value of the metric; null if it diverged or logged none. */
export function scoreOf(run: Run, metric: Metric): number | null {
  return hasDiverged(run) || divergenceOf(run, metric) ? null : (run.val.values.at(-1) ?? null);
}

/** Whether a curve ends better than it began, beyond its noise and by 1%. Null when it is too short to say. */
export function hasLearned({ values }: Series, metric: Metric, fewestPoints: number): boolean | null {
  if (values.length < fewestPoints) return null;
  const width = Math.min(10, Math.ceil(values.length / 10));
  const [start, end] = [mean(values.subarray(0, width)), mean(values.subarray(-width))];
  const gain = metric.assumed ? Math.abs(start - end) : worseSign(metric) * (start - end);
  const least = isShare(metric.name) ? defaultMargin(metric, start) : 0.01 * Math.abs(start);
  return gain > Math.max(least, (6 * jitter(values)) / Math.sqrt(width));
}

function until({ steps }: Series, onset: number | null): Divergence {
  return onset === null ? null : { onset, stop: steps.at(-1) ?? onset };
}

function firstNonFinite({ steps, values }: Series): number | null {
  return steps[values.findIndex((value) => !isFiniteLoss(value))] ?? null;
}

/**
 * The step from which a curve stays far worse than its best, on any scale: a classifier that falls back to chance.
 * With `abruptOnly` a slow rise does not count, because on validation data that is overfitting.
 */
function findCollapse({ steps, values }: Series, metric: Metric, abruptOnly: boolean): number | null {
  if (metric.assumed || values.length < 3) return null;
  const raw = values.map((value) => worseSign(metric) * value);
  const window = Math.min(SMOOTHING, 2 * Math.floor(raw.length / 20) + 1);
  const smooth = trailingMedian(raw, window).subarray(window - 1);
  const best = smooth.reduce((a, b) => Math.min(a, b));
  const lost = (smooth.at(-1) as number) - best;
  const isLoss = metric.unit === "nats" || metric.unit === "bits";
  const least = Math.max(
    5 * jitter(raw),
    (metric.better === "lower" ? 2 : 0.25) * Math.abs(best),
    isLoss ? 0.25 : Math.max(metric.unit === POINTS ? 10 : 0.1, ((raw[0] as number) - best) / 2),
  );
  if (!(lost > least)) return null;
  const lag = Math.ceil(raw.length / 10);
  const abrupt = smooth.some((value, index) => value - (smooth[index - lag] ?? value) > lost / 2);
  if (abruptOnly && !abrupt) return null;
  const began = smooth.findLastIndex((value) => value <= best + least) + 1;
  return steps[began + raw.subarray(began).findIndex((value) => value > best + least)] as number;
}

/** How far a point sticks out from its two neighbours, on average: 0.56 SD for noise, and 0 for a trend or a jump. */
function jitter(values: Float64Array): number {
  const total = values.subarray(2).reduce((sum, after, index) => {
    const [before, value] = [values[index], values[index + 1]] as [number, number];
    return sum + Math.max(0, value - Math.max(before, after), Math.min(before, after) - value);
  }, 0);
  return total / Math.max(1, values.length - 2);
}

/**
 * The trainer's own rule. An excursion is a stretch in which the smoothed loss is over 1.5 times its best, and
 * 1 nat over it. `spikes` holds the onsets of those from which it recovered.
 */
export function scanExcursions({ steps, values }: Series): { onset: number | null; spikes: number[] } {
  const spikes: number[] = [];
  const smooth = trailingMedian(values, SMOOTHING);
  let best = Number.POSITIVE_INFINITY;
  let excursion: { onset: number; began: number } | null = null;
  for (let index = 0; index < values.length; index++) {
    const step = steps[index] as number;
    if (!isFiniteLoss(values[index] as number)) return { onset: excursion?.onset ?? step, spikes };
    const smoothed = smooth[index] as number;
    best = Math.min(best, smoothed);
    const threshold = Math.max(1.5 * best, best + 1);
    if (smoothed > threshold) {
      // The median lags, so the onset is the first raw point over the threshold in its window.
      const from = Math.max(0, index - SMOOTHING + 1);
      const first = from + values.subarray(from).findIndex((value) => value > threshold);
      excursion ??= { onset: steps[first] as number, began: step };
      if (step - excursion.began >= PATIENCE) break;
    } else if (excursion) {
      spikes.push(excursion.onset);
      excursion = null;
    }
  }
  return { onset: excursion?.onset ?? null, spikes };
}

/** The median of the window that ends at each point, by keeping the window sorted. */
function trailingMedian(values: Float64Array, window: number): Float64Array {
  const sorted = new Float64Array(window);
  return values.map((value, index) => {
    const size = Math.min(index + 1, window);
    let hole = index < window ? index : sorted.indexOf(values[index - window] as number);
    for (; hole > 0 && (sorted[hole - 1] as number) > value; hole--)
      sorted[hole] = sorted[hole - 1] as number;
    for (; hole < size - 1 && (sorted[hole + 1] as number) < value; hole++)
      sorted[hole] = sorted[hole + 1] as number;
    sorted[hole] = value;
    return ((sorted[(size - 1) >> 1] as number) + (sorted[size >> 1] as number)) / 2;
  });
}
