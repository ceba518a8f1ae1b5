import type { Sample } from "../checks/check";
import { atMetric, type Results } from "../core/results";
import { byScale } from "../core/scales";
import { armPairs, searchesOf, seedTrials } from "../core/tasks";
import { markDiverged } from "../stats/divergence";
import { mapSides } from "../stats/sides";
import { holm } from "../stats/t-test";
import type { Comparison } from "../stats/types";
import { comparisonOf } from "./comparison";
import { type Judged, judge } from "./judge";
import { runsOfArm, sampleOf } from "./sample";
import { findStop, type Stop, sampleAtStop } from "./stopping";

/** Each candidate arm of a study judged against its reference, on each metric, scale by scale, in the study's order. */
export function compareStudy(results: Results): Comparison[] {
  return byScale(markDiverged(results)).flatMap((part) => {
    const candidates = samplesOf(part);
    const judged = candidates.map(({ samples }) => samples.map((sample) => judge(sample, part.plan.accept)));
    const together = passTogether(judged);
    const adjusted = part.plan.metrics.map((_, at) => {
      const pValues = judged.map((all) => all[at]?.sample.test?.pValue() ?? null);
      return pValues.filter((p) => p !== null).length > 1 ? holm(pValues) : [];
    });
    return judged.flatMap((all, index) => {
      const own = { holdsTogether: together.has(index), stop: candidates[index]?.stop };
      return all.map((one, at) => comparisonOf(one, { ...own, pHolm: adjusted[at]?.[index] }));
    });
  });
}

/** For each candidate of one scale that has runs, or is to have some: a sample on each metric, and where it stopped. */
export function samplesOf(results: Results): { samples: Sample[]; stop: Stop | null }[] {
  const { plan, runs } = results;
  const hasRuns = (arm: string): boolean =>
    seedTrials(plan, arm).length + searchesOf(plan, arm).length > 0 || runs.some((run) => run.arm === arm);
  return armPairs(plan).flatMap((names) => {
    if (!hasRuns(names.reference) && !hasRuns(names.candidate)) return [];
    const isSequential = plan.arms.some(({ name, sequential }) => name === names.candidate && sequential);
    const stop = isSequential ? findStop(results, names) : null;
    const samples = plan.metrics.map(({ name }) => {
      const part = atMetric(results, name);
      const finished = mapSides(names, (arm) => runsOfArm(part, arm));
      return stop ? sampleAtStop(part, names, stop.pairs) : sampleOf(part, names, finished);
    });
    return { samples, stop };
  });
}

/** Holm's step-down: the candidates whose yes on every metric holds at 5% for all of them together. */
function passTogether(candidates: Judged[][]): Set<number> {
  const passed = new Set<number>();
  for (let before = -1; passed.size > before && passed.size < candidates.length; ) {
    before = passed.size;
    const share = 1 / (candidates.length - before);
    for (const [index, all] of candidates.entries())
      if (all.every(({ at }) => at(share).answer === "yes")) passed.add(index);
  }
  return passed;
}
