import type { Sample } from "../checks/check";
import { atMetric } from "../core/metrics";
import type { Results } from "../core/results";
import { byScale } from "../core/scales";
import { armPairs, searchesOf, seedTrials } from "../core/tasks";
import { hasDiverged, markDiverged, scoreOf } from "../stats/divergence";
import { mapSides } from "../stats/sides";
import { findSpeedup } from "../stats/speedup";
import { holm } from "../stats/t-test";
import type { Comparison, Sequential, Sides } from "../stats/types";
import { describeChanges } from "../stats/words/arms";
import { figuresOf, inWords, type Judged, judge, outcomeOf } from "./judge";
import { runsOfArm, sampleOf } from "./sample";
import { findStop, type Stop, sampleAtStop } from "./stopping";

/** Each candidate arm of a study judged against its reference, on each metric, scale by scale, in the study's order. */
export function compareStudy(results: Results): Comparison[] {
  return byScale(markDiverged(results)).flatMap((part) => {
    const candidates = samplesOf(part).map(({ samples, stop }) =>
      samples.map((sample) => {
        const judged = judge(sample, part.plan.accept);
        return { judged, figures: figuresOf(judged), stop };
      }),
    );
    const together = passTogether(candidates.map((all) => all.map(({ judged }) => judged)));
    const adjusted = part.plan.metrics.map((_, at) => {
      const pValues = candidates.map((all) => all[at]?.figures.p ?? null);
      return pValues.filter((p) => p !== null).length > 1 ? holm(pValues) : [];
    });
    return candidates.flatMap((all, index) =>
      all.map(({ judged: { sample }, figures, stop }, at) => {
        const known = {
          subject: describeChanges(part.plan, sample.names),
          holdsTogether: together.has(index),
          pHolm: adjusted[at]?.[index] ?? null,
          speedup: findSpeedup(sample.study ?? part, figures),
          sequential: stop && describeStop(stop, sample),
        };
        return inWords({ ...figures, ...known }, sample);
      }),
    );
  });
}

/** For each candidate of one scale that has runs, or is to have some: a sample on each metric, and where it stopped. */
export function samplesOf(results: Results): { samples: Sample[]; stop: Stop | null }[] {
  const { plan, runs } = results;
  const hasRuns = (arm: string): boolean =>
    seedTrials(plan, arm).length + searchesOf(plan, arm).length > 0 || runs.some((run) => run.arm === arm);
  const isSequential = (names: Sides<string>): boolean =>
    plan.arms.some(({ name, sequential }) => name === names.candidate && sequential);
  return armPairs(plan)
    .filter(({ reference, candidate }) => hasRuns(reference) || hasRuns(candidate))
    .map((names) => {
      const stop = isSequential(names) ? findStop(results, names) : null;
      const samples = plan.metrics.map(({ name }) => {
        const part = atMetric(results, name);
        if (stop) return sampleAtStop(part, names, stop.pairs);
        return sampleOf(
          part,
          names,
          mapSides(names, (arm) => runsOfArm(part, arm)),
        );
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

function describeStop({ max, pairs, stopped }: Stop, { past, judged }: Sample): Sequential {
  const later = past.filter((run) => !hasDiverged(run));
  return { max, pairs, stopped, past: later.map((run) => outcomeOf(run, scoreOf(run, judged))) };
}
