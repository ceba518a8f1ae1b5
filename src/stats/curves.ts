import { worseSign } from "../core/metric";
import type { Run } from "../core/results";
import { testValues } from "./measure";
import { standardDeviation } from "./moments";
import { follow } from "./series";
import { bothSides, mapSides } from "./sides";
import type { Comparison, GapPoint, YardstickCurve } from "./types";

/**
 * The gap on the way to a comparison's step: the same runs, metric and test, so that the last point
 * is the verdict's. `runs` holds the runs that were compared, and may hold others.
 */
export function gapOverSteps(comparison: Comparison, runs: Run[]): GapPoint[] {
  const { series, step: end, paired, pairs, sequential, look } = comparison;
  if (series === null || end === null || comparison.gap === null) return [];
  const sides = mapSides(comparison.runs, (outcomes, side) => {
    const healthy = outcomes.filter(({ loss }) => loss !== null);
    const labels = paired ? pairs.map((pair) => pair[side]) : healthy.map(({ label }) => label);
    return findRuns(runs, comparison[side], labels);
  });
  const looks = comparison.ci90 !== null && { maxPairs: sequential?.max, look };
  return follow(bothSides(sides), series, end).map(({ step, values }) => {
    const { length } = sides.reference;
    const [reference, candidate] = [values.slice(0, length), values.slice(length)];
    const gaps = paired ? candidate.map((value, index) => value - (reference[index] as number)) : [];
    const { gap, test } = testValues({ reference, candidate }, gaps, worseSign(comparison), looks);
    const [ci90 = null, ci95 = null] = [0.9, 0.95].map((level) => test?.interval(level));
    return { step, gap: gap as number, ci90, ci95 };
  });
}

/** Each of a comparison's yardsticks on the way to the reference's step. */
export function yardsticksOverSteps(comparison: Comparison, runs: Run[]): YardstickCurve[] {
  const { series, steps } = comparison;
  if (series === null || steps === null) return [];
  return comparison.yardsticks.map((yardstick) => {
    const curve = follow(findRuns(runs, comparison.reference, yardstick.runs), series, steps.reference);
    const points = curve.map(({ step, values }) => ({ step, sd: standardDeviation(values) }));
    return { ...yardstick, points };
  });
}

/** Logs on both sides may share a label, and a side may be called by another name than its runs' arm. */
export function findRuns(runs: Run[], arm: string, labels: string[]): Run[] {
  const preferred = [...runs.filter((run) => run.arm === arm), ...runs];
  const byLabel = new Map(preferred.reverse().map((run) => [run.label, run]));
  return labels.map((label) => {
    const run = byLabel.get(label);
    if (!run) throw new Error(`The run ${label} was compared, but is not among the runs given.`);
    return run;
  });
}
