/** Where a candidate stops, in a study that adds seeds until it is decided. */

import type { Sample } from "../checks/check";
import { worseSign } from "../core/metric";
import { atMetric } from "../core/metrics";
import type { Results, Run } from "../core/results";
import { hasDiverged, markDiverged } from "../stats/divergence";
import { uncheckedAnswer } from "../stats/measure";
import { earliestStop } from "../stats/sequential";
import { bothSides, mapSides } from "../stats/sides";
import type { Sides } from "../stats/types";
import { judge } from "./judge";
import { runsOfArm, sampleOf } from "./sample";

export interface Stop {
  max: number;
  /** The pairs that count: those up to the stop, or else all so far. */
  pairs: number;
  /** Nothing more is to be run: there is an answer, a block that seeds cannot lift, or the limit is reached. */
  stopped: boolean;
  /** The fewest pairs at which it can stop, whatever the next gaps are, unless a run diverges. */
  needed: number;
}

/** The finished pairs in planned order, up to the first that lacks a run. */
function pairsInOrder(results: Results, names: Sides<string>, ids: string[]): Sides<Run>[] {
  const runs = mapSides(names, (arm) => runsOfArm(results, arm).filter(({ role }) => role === "seed"));
  const hasResult = (run: Run | undefined): run is Run =>
    run !== undefined && (run.val.steps.length > 0 || hasDiverged(run));
  const pairs: Sides<Run>[] = [];
  for (const id of ids) {
    const candidate = runs.candidate.find((run) => run.id === id);
    const reference = runs.reference.find(({ pairKey }) => pairKey === candidate?.pairKey);
    if (!hasResult(candidate) || !hasResult(reference)) break;
    pairs.push({ reference, candidate });
  }
  return pairs;
}

const sequenceOf = ({ plan }: Results, arm: string): string[] =>
  plan.arms.find(({ name }) => name === arm)?.sequential?.ids ?? [];

/** The runs of a candidate's first `count` pairs, with each arm's runs that are not seeds. */
function runsThrough(results: Results, names: Sides<string>, count: number): Sides<Run[]> {
  const pairs = pairsInOrder(results, names, sequenceOf(results, names.candidate).slice(0, count));
  return mapSides(names, (arm, side) => [
    ...pairs.map((pair) => pair[side]),
    ...results.runs.filter((run) => run.arm === arm && run.role !== "seed"),
  ]);
}

/** The sample of those runs, with the candidate's later ones: they move no figure, but a bad one is never dropped. */
export function sampleAtStop(results: Results, names: Sides<string>, count: number): Sample {
  const finished = runsThrough(results, names, count);
  const max = sequenceOf(results, names.candidate).length;
  const ids = new Set(finished.candidate.map(({ id }) => id));
  const past = runsOfArm(results, names.candidate).filter(({ id }) => !ids.has(id));
  const candidate = [...finished.candidate, ...past.filter(hasDiverged)];
  return { ...sampleOf(results, names, { ...finished, candidate }, max), past };
}

/** Takes the results of one scale. It stops at the first no on any metric, or at a yes on all. */
export function findStop(unmarked: Results, names: Sides<string>): Stop {
  const results = markDiverged(unmarked);
  const ids = sequenceOf(results, names.candidate);
  const [max, known] = [ids.length, pairsInOrder(results, names, ids).length];
  const byMetric = results.plan.metrics.map(({ name }) => atMetric(results, name));
  const samplesAt = (pairs: number) =>
    byMetric.map((part) => sampleOf(part, names, runsThrough(part, names, pairs), max));
  for (let pairs = 1; pairs <= known; pairs++) {
    const samples = samplesAt(pairs);
    const stop = { max, pairs, stopped: true, needed: pairs };
    if (
      samples.some(({ finished }) =>
        bothSides(finished).some((run) => run.role === "seed" && hasDiverged(run)),
      )
    )
      return stop;
    // The checks cost more, and can only take an answer away.
    const ends = samples.map((sample) => {
      if (uncheckedAnswer(sample) === "undecided") return null;
      const { answer, blocking } = judge(sample, results.plan.accept);
      return blocking.some(({ lasts }) => lasts) ? "no" : answer;
    });
    if (ends.includes("no") || ends.every((end) => end === "yes")) return stop;
  }
  const needed = samplesAt(known).map(({ pairs, judged, margin }) =>
    earliestStop(
      pairs.map(({ gap }) => worseSign(judged) * gap - margin),
      max,
    ),
  );
  return {
    max,
    pairs: known,
    stopped: known === max || runsOfArm(results, names.candidate).some(hasDiverged),
    needed: Math.min(...needed),
  };
}
