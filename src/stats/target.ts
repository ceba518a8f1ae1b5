/** How many steps each side takes to reach a value. */

import { bisectRight, min } from "d3-array";
import { InputError } from "../core/errors";
import { type Metric, worseSign } from "../core/metric";
import type { Run, Series } from "../core/results";
import { mean, standardDeviation } from "./moments";
import type { Design } from "./reading";
import { along, endOf, follow, locate, type SeriesName } from "./series";
import { mapSides, type Sides } from "./sides";
import { interval, pairedT } from "./t-test";
import type { Interval } from "./types";
import { metricLabel } from "./words/metric";
import { figure, whole } from "./words/numbers";

/** The default margin, as a share of the reference's steps. */
const MARGIN_SHARE = 0.02;

export function raceToTarget(runs: Sides<Run[]>, series: SeriesName, value: number, design: Design) {
  const { names, judged: metric } = design;
  const name = metricLabel(series === "train" && metric.name === "val_loss" ? "train_loss" : metric.name);
  const { reference, candidate } = mapSides(runs, (own, side) => {
    const curves = own.map((run) => distanceCurve(run, series, value, metric, name));
    const middle = meanCurve(curves);
    if ((middle.values[0] ?? 1) <= 0) {
      throw new InputError(
        `The ${name} of ${names[side]} is at or past ${value} from its first logged step, so the logs cannot show ` +
          `when it got there. Give a harder target: ${metric.better} is taken to be better.`,
      );
    }
    const steps = stepsOfRuns(curves, middle);
    const [reached, end] = [steps && mean(steps), middle.steps.at(-1)];
    const best = figure(value + worseSign(metric) * (min(middle.values) ?? 0), 5);
    const miss =
      end === undefined
        ? "has no mean curve"
        : `does not reach ${value} in ${whole(end)} steps (its best is ${best})`;
    const outcome =
      reached === null ? miss : `reaches ${value} at step ${(reached < 100 ? figure : whole)(reached)}`;
    const estimated = own.filter((_, at) => steps && curves[at]?.values.every((left) => left > 0));
    const byRun = (steps ?? []).map((step, at) => [own[at] as Run, step] as const);
    return { curves, steps, byRun, reached, end, estimated, outcome: `${names[side]} ${outcome}` };
  });
  const share = MARGIN_SHARE * (reference.reached ?? reference.end ?? 1);
  const margin = design.margin ?? (Number(share.toPrecision(2)) || 1);
  const isWorse = !candidate.steps && isBehind(candidate.curves, reference.steps, margin);
  const isBetter = !reference.steps && isBehind(reference.curves, candidate.steps, 0);
  const harm: Interval = isWorse ? [Infinity, Infinity] : [-Infinity, -Infinity];
  const reached = { reference: reference.reached, candidate: candidate.reached };
  return {
    /** Each run's own step, whose mean is that of the side's mean curve; and those that never got there. */
    steps: new Map([...reference.byRun, ...candidate.byRun]),
    estimated: [...reference.estimated, ...candidate.estimated],
    margin,
    target: { value, better: metric.better, unit: metric.unit, reached },
    summary: `On the mean curves of ${name}, ${reference.outcome}, and ${candidate.outcome}.`,
    /** What the runs show when one side never gets there, so that there is no gap. */
    unfinished: isWorse || isBetter ? { harm90: harm, harm95: harm } : null,
  };
}

/** How far a run is from the target at each step: positive until it gets there. */
function distanceCurve(run: Run, series: SeriesName, target: number, metric: Metric, name: string): Series {
  const points = follow([run], series, endOf(run, series));
  if (points.length < 2) {
    throw new InputError(
      `A target needs a curve, but ${run.label} has ${name} at fewer than two steps. Compare without one.`,
    );
  }
  return {
    steps: Float64Array.from(points, ({ step }) => step),
    values: Float64Array.from(points, ({ values }) => worseSign(metric) * (mean(values) - target)),
  };
}

/** Over the steps that all runs cover, at those of the run that logged most often. */
function meanCurve(curves: Series[]): Series {
  const from = Math.max(...curves.map(({ steps }) => steps[0] as number));
  const to = Math.min(...curves.map(({ steps }) => steps.at(-1) as number));
  const grids = curves.map(({ steps }) => steps.filter((step) => step >= from && step <= to));
  const steps = grids.reduce((a, b) => (b.length > a.length ? b : a), new Float64Array());
  return { steps, values: steps.map((step) => mean(curves.map((curve) => interpolate(curve, step)))) };
}

function interpolate({ steps, values }: Series, step: number): number {
  const index = bisectRight(steps, step, 1, steps.length - 1);
  const [from, to] = [steps[index - 1], steps[index]] as [number, number];
  return along(values, index - (to - step) / (to - from));
}

/** The step at which a curve first comes down to `level`. */
function crossing({ steps, values }: Series, level: number): number | null {
  const place = locate(values, level);
  return place === Infinity ? null : along(steps, place);
}

/**
 * A run's step is the mean curve's, plus its distance from that curve there, turned into steps by the curve's slope.
 * So a run that falls just short still counts. The slope is taken across the runs' spread, as one interval's is noisy.
 */
function stepsOfRuns(curves: Series[], middle: Series): number[] | null {
  const step = crossing(middle, 0);
  if (step === null) {
    // Runs that each stop at the target have no mean curve that gets there.
    const own = curves.map((curve) => ((curve.values.at(-1) as number) <= 0 ? crossing(curve, 0) : null));
    return own.length > 0 && own.every((at) => at !== null) ? own : null;
  }
  const distances = curves.map((curve) => interpolate(curve, step));
  const spread = curves.length > 1 ? standardDeviation(distances) : 0;
  const high = Math.min(spread, middle.values[0] as number);
  const low = Math.max(-spread, min(middle.values) as number);
  const stepsPerUnit =
    spread > 0 ? ((crossing(middle, low) ?? step) - (crossing(middle, high) ?? step)) / (high - low) : 0;
  const centre = mean(distances);
  return distances.map((distance) => step + (distance - centre) * stepsPerUnit);
}

/** Whether runs are still short of the target, beyond their noise, `lead` steps after their rival surely got there. */
function isBehind(curves: Series[], rival: number[] | null, lead: number): boolean {
  if (!rival || rival.length < 2 || curves.length < 2) return false;
  const step = interval(pairedT(rival), 0.9)[1] + lead;
  if (curves.some(({ steps }) => (steps.at(-1) as number) < step)) return false;
  return interval(pairedT(curves.map((curve) => interpolate(curve, step))), 0.9)[0] > 0;
}
