import type { Run } from "../core/results";
import { mapSides } from "./entries";
import { mean, standardDeviation } from "./moments";
import { lossesAt, stepsToFollow } from "./series";
import { interval, pairedT, welchT } from "./t-test";
import type { Comparison, GapPoint, YardstickCurve } from "./types";

/**
 * The gap on the way to a comparison's step: the same runs, metric and test, so that the last point
 * is the verdict's. `runs` holds the runs that were compared, and may hold others.
 */
export function gapOverSteps(comparison: Comparison, runs: Run[]): GapPoint[] {
  const { series, step: end, paired, pairs } = comparison;
  const metric = series === "train" ? "train_loss" : "val_loss";
  if (series === null || end === null || comparison.gap === null) return [];
  const sides = mapSides({ reference: "reference", candidate: "candidate" } as const, (side) => {
    const healthy = comparison.runs[side].filter(({ loss }) => loss !== null);
    const labels = paired ? pairs.map((pair) => pair[side]) : healthy.map(({ label }) => label);
    return findRuns(runs, comparison[side], labels);
  });
  return stepsToFollow([...sides.reference, ...sides.candidate], metric, end).flatMap((step): GapPoint[] => {
    const { reference, candidate } = mapSides(sides, (side) => lossesAt(side, metric, step));
    if (!reference || !candidate) return [];
    if (!comparison.ci90) return [{ step, gap: mean(candidate) - mean(reference), ci90: null, ci95: null }];
    const estimate = paired
      ? pairedT(candidate.map((loss, index) => loss - (reference[index] as number)))
      : welchT(reference, candidate);
    return [{ step, gap: estimate.gap, ci90: interval(estimate, 0.9), ci95: interval(estimate, 0.95) }];
  });
}

/** Each of a comparison's yardsticks on the way to its step. */
export function yardsticksOverSteps(comparison: Comparison, runs: Run[]): YardstickCurve[] {
  const { series, step: end } = comparison;
  const metric = series === "train" ? "train_loss" : "val_loss";
  if (series === null || end === null) return [];
  return comparison.yardsticks.map((yardstick) => {
    const group = findRuns(runs, comparison.reference, yardstick.runs);
    const points = stepsToFollow(group, metric, end).flatMap((step) => {
      const losses = lossesAt(group, metric, step);
      return losses ? [{ step, sd: standardDeviation(losses) }] : [];
    });
    return { ...yardstick, points };
  });
}

/** Logs on both sides may share a label, and a side may be called by another name than its runs' arm. */
function findRuns(runs: Run[], arm: string, labels: string[]): Run[] {
  return labels.map((label) => {
    const named = runs.filter((run) => run.label === label);
    const run = named.find((run) => run.arm === arm) ?? named[0];
    if (!run) throw new Error(`The run ${label} was compared, but is not among the runs given.`);
    return run;
  });
}
