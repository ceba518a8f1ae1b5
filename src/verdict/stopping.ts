/** Where a candidate stops, in a study that adds seeds until it is decided. */

import type { Sample } from "../checks/check";
import { worseSign } from "../core/metric";
import { atMetric, type Results, type Run } from "../core/results";
import { hasDiverged, markDiverged } from "../stats/divergence";
import { uncheckedAnswer } from "../stats/measure";
import { earliestStop } from "../stats/sequential";
import { bothSides, mapSides, type Sides } from "../stats/sides";
import type { Sequential } from "../stats/types";
import { judge } from "./judge";
import { runsOfArm, sampleOf } from "./sample";

/** It has `stopped` at an answer, at a block that seeds cannot lift, or at the limit. Until then all pairs count. */
export interface Stop extends Omit<Sequential, "past"> {
  /** The fewest pairs at which it can stop, whatever the next gaps are, unless a run diverges. */
  needed: number;
}

/** A candidate's finished pairs in planned order, up to the first that lacks a run. */
function sequenceOf(results: Results, names: Sides<string>) {
  const ids = results.plan.arms.find(({ name }) => name === names.candidate)?.sequential?.ids ?? [];
  const runs = mapSides(names, (arm) => runsOfArm(results, arm));
  const hasResult = (run: Run): boolean =>
    run.role === "seed" && (run.val.steps.length > 0 || hasDiverged(run));
  const pairs: Sides<Run>[] = [];
  for (const id of ids) {
    const candidate = runs.candidate.find((run) => run.id === id && hasResult(run));
    const reference = runs.reference.find((run) => run.pairKey === candidate?.pairKey && hasResult(run));
    if (!candidate || !reference) break;
    pairs.push({ reference, candidate });
  }
  /** The runs of the first `count` pairs, with each arm's runs that are not seeds. */
  const through = (count: number): Sides<Run[]> =>
    mapSides(runs, (all, side) => [
      ...pairs.slice(0, count).map((pair) => pair[side]),
      ...all.filter(({ role }) => role !== "seed"),
    ]);
  return { results, runs, through, known: pairs.length, max: ids.length };
}

/** The sample of so many pairs, with the candidate's later runs: they move no figure, but a bad one is never dropped. */
export function sampleAtStop(results: Results, names: Sides<string>, count: number): Sample {
  const { runs, through, max } = sequenceOf(results, names);
  const finished = through(count);
  const past = runs.candidate.filter((run) => !finished.candidate.includes(run));
  const candidate = [...finished.candidate, ...past.filter(hasDiverged)];
  return { ...sampleOf(results, names, { ...finished, candidate }, max), past };
}

/** Takes the results of one scale. It stops at the first no on any metric, or at a yes on all. */
export function findStop(unmarked: Results, names: Sides<string>): Stop {
  const results = markDiverged(unmarked);
  const { runs, known, max } = sequenceOf(results, names);
  const byMetric = results.plan.metrics.map(({ name }) => sequenceOf(atMetric(results, name), names));
  const samplesAt = (pairs: number): Sample[] =>
    byMetric.map((part) => sampleOf(part.results, names, part.through(pairs), max));
  for (let pairs = 1; pairs <= known; pairs++) {
    const ends = samplesAt(pairs).map((sample) => {
      if (bothSides(sample.runs).some(hasDiverged)) return "no";
      // The checks cost more, and can only take an answer away.
      if (uncheckedAnswer(sample) === "undecided") return null;
      const { answer, blocking } = judge(sample, results.plan.accept);
      return blocking.some(({ lasts }) => lasts) ? "no" : answer;
    });
    if (ends.includes("no") || ends.every((end) => end === "yes"))
      return { max, pairs, stopped: true, needed: pairs };
  }
  const needed = samplesAt(known).map(({ pairs, judged, margin }) => {
    const distances = pairs.map(({ gap }) => worseSign(judged) * gap - margin);
    return earliestStop(distances, max);
  });
  const stopped = known === max || runs.candidate.some(hasDiverged);
  return { max, pairs: known, stopped, needed: Math.min(...needed) };
}
