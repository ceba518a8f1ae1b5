/** Which runs count, and where they are read. */

import { InputError } from "../core/errors";
import type { Metric } from "../core/metric";
import type { Run } from "../core/results";
import { hasDiverged } from "./divergence";
import { endOf, follow, lastCommonStep, lastStep, read, readAll, type SeriesName, valueAt } from "./series";
import { bothSides, mapSides, otherSide, type Side, type Sides } from "./sides";
import { LOSS_NAMES, metricLabel } from "./words/metric";
import { whole } from "./words/numbers";

/** How two sides are to be compared. */
export interface Design {
  names: Sides<string>;
  judged: Metric;
  /** Null takes the default. */
  margin: number | null;
  paired?: boolean;
  /** By default `val`, unless the metric is a loss and no run has one from validation. */
  series?: SeriesName;
  /** The step to read at, each side's own, or each run's `end`. By default the last that all have. */
  at?: number | Sides<number> | "end";
  /** A plan fixed that beforehand. */
  isPlanned?: boolean;
  /** Runs on one seed see the same batches, so their training loss may stand where they share no evaluation. */
  sharesBatches?: boolean;
  target?: number;
  /** The most pairs of a study that stops early. */
  maxPairs?: number;
  /** Counted from 1, for a study whose seeds are added after a look at its verdict. */
  look?: number;
}

export interface Reading {
  series: SeriesName;
  /** Null when each run is read at its own end. */
  steps: Sides<number> | null;
  /** The runs that count. */
  runs: Sides<Run[]>;
  /** Those that stopped before they should have. They count only where each run is read at its end. */
  short: Sides<Run[]>;
  /** No step was given, and the runs end at different ones. */
  isRagged: boolean;
}

/** A value from before training alone does not count. */
function has(run: Run, series: SeriesName): boolean {
  return run[series].steps.length > 0 && (endOf(run, series) > 0 || lastStep(run) === 0);
}

const curvesOf = (runs: Run[]): Run[] => runs.filter((run) => !run.listed && !hasDiverged(run));

export function readRuns(seeds: Sides<Run[]>, design: Design): Reading {
  const { at, judged, target, sharesBatches } = design;
  const curves = mapSides(seeds, curvesOf);
  const isValidated = !LOSS_NAMES.has(judged.name) || bothSides(curves).some((run) => has(run, "val"));
  const given = design.series ?? (isValidated || bothSides(curves).length === 0 ? "val" : "train");
  const short = mapSides(curves, (_, side) => findShort(curves, side, given, design));
  const runs = mapSides(seeds, (all, side) =>
    all.filter((run) => !short[side].includes(run) || (at === "end" && has(run, given))),
  );
  const all = curvesOf(bothSides(runs));
  const reading = { series: given, runs, short, isRagged: false };
  if (target !== undefined || at === "end") return { ...reading, steps: null };
  if (typeof at === "object") return { ...reading, steps: at };
  if (at !== undefined) refuseStep(at, all, given, judged);
  const series = sharesBatches && lastCommonStep(all, given) === null ? "train" : given;
  const step = at ?? lastCommonStep(all, series);
  const isRagged = at === undefined && new Set(all.map((run) => endOf(run, given))).size > 1;
  return { ...reading, series, isRagged, steps: step === null ? null : { reference: step, candidate: step } };
}

/**
 * The runs that lack the value asked for, or that stop short of their arm's longest. Where the other side's lengths
 * vary too, that is the script's own early stopping; where they vary a little, a time budget.
 */
function findShort(curves: Sides<Run[]>, side: Side, series: SeriesName, design: Design): Run[] {
  const { at, names, target, sharesBatches } = design;
  const runs = curves[side];
  if (typeof at === "object") return runs.filter(({ val }) => valueAt(val, at[side]) === null);
  const longest = Math.max(...runs.map(lastStep));
  if (typeof at === "number") {
    // Row `s` of a training log is the batch of update `s + 1`, so a log of 1,000 steps may end at 999.
    const short = runs.filter((run) => lastStep(run) < at - 1 || !has(run, series));
    if (runs.length === 0 || longest >= at - 1) return short;
    throw new InputError(
      `No run of ${names[side]} reaches step ${whole(at)}: the longest ends at ${whole(longest)}. Give an earlier step.`,
    );
  }
  const others = curves[otherSide(side)];
  const ends = others.filter(({ crash }) => !crash).map(lastStep);
  // How far their shortest run falls short of their longest, as a share of that.
  const varies = 1 - Math.min(...ends) / Math.max(...ends) || 0;
  // Runs that race to a target may each stop there, and a study's runs each end on their time budget.
  const isFree = target !== undefined || (sharesBatches && at === undefined);
  const allowed = varies > 0.05 || isFree ? 1 : varies > 0 || others.length < 2 ? 0.25 : 0;
  const lastScored = Math.max(...bothSides(curves).map((run) => endOf(run, series)));
  const isCut = (run: Run): boolean =>
    lastStep(run) < longest * (run.crash ? 1 : run.stoppedEarly ? 0 : 1 - allowed);
  // It trained on past its next evaluation, and others were scored there.
  const lacksScores = (run: Run): boolean => {
    const [before = -Infinity, last = 0] = [run.val.steps.at(-2), run.val.steps.at(-1)];
    return series === "val" && !isFree && 2 * last - before < Math.min(lastStep(run), lastScored) + 1;
  };
  return runs.filter((run) => !has(run, series) || isCut(run) || lacksScores(run));
}

function refuseStep(step: number, runs: Run[], series: SeriesName, { name }: Metric): void {
  if (readAll(runs, series, step)) return;
  const shared = follow(runs, series, Math.max(...runs.map(lastStep))).map((point) => point.step);
  const around = [shared.findLast((at) => at < step), shared.find((at) => at > step)];
  const nearest = around.filter((at) => at !== undefined).join(" and ");
  const cure = nearest ? `The nearest steps that all have: ${nearest}.` : "They share no step.";
  throw new InputError(`Not every run logged ${metricLabel(name)} at step ${whole(step)}. ${cure}`);
}

/** Each healthy run's value: at its side's step, or without steps at its own end. */
export function valuesAt(runs: Sides<Run[]>, series: SeriesName, steps: Reading["steps"]): Map<Run, number> {
  const curves = curvesOf(bothSides(runs));
  const together = steps && steps.reference === steps.candidate && readAll(curves, series, steps.reference);
  const shared = new Map(curves.map((run, index) => [run, together ? together[index] : undefined]));
  const values = mapSides(runs, (all, side) =>
    all.flatMap((run): [Run, number][] => {
      const own = run.listed ? "val" : series;
      const value = shared.get(run) ?? read(run, own, (!run.listed && steps?.[side]) || endOf(run, own));
      return value === null || hasDiverged(run) ? [] : [[run, value]];
    }),
  );
  return new Map(bothSides(values));
}
