/** What the searches for each arm's settings found. */

import { worseSign } from "../core/metric";
import type { Search } from "../core/plan";
import { marginOf, type Results } from "../core/results";
import { byScale, runsById } from "../core/scales";
import { endedValues } from "../core/tasks";
import { scoreOf } from "./divergence";
import { mean, standardDeviation, sum } from "./moments";
import { interval } from "./t-test";
import type { Tuning } from "./types";
import { count, figure, list, sentences } from "./words/numbers";

/** Each search of each arm, in the study's order. */
export function summarizeTuning(results: Results): Tuning[] {
  return byScale(results).flatMap((part) =>
    part.plan.arms.flatMap(({ name: arm, scale = null, tuning = [] }) =>
      tuning.map((search): Tuning => {
        const { setting, best, atEdge, budget, tried } = search;
        const close = findClose(part, arm, search);
        return {
          ...{ arm, scale, setting, best, atEdge, budget, withinNoise: close.length > 0 },
          tried: tried.map(({ value }) => value),
          results: tried.map(({ result }) => result),
          diverged: tried.flatMap(({ value, diverged }) => (diverged ? value : [])),
          sentence: describeSearch(arm, search, close),
        };
      }),
    ),
  );
}

/** A neighbour of the best value that it does not clearly beat. */
export interface Close {
  value: number;
  /** How much worse it seemed. */
  harm: number;
  /** The most by which it may in truth be better than the best, at 95%. */
  gain: number;
}

/** Fewer tuning seeds than this say too little of the noise between two values. */
const SEEDS_FOR_NOISE = 4;

/**
 * The test is on the seeds that two values share. With few, its noise is that between two of the arm's seeds: another
 * value can send a run as far astray as another seed. With one, the two runs must also differ by the margin.
 */
export function findClose(results: Results, arm: string, { tried, best }: Search): Close[] {
  const [metric] = results.plan.metrics;
  const byId = runsById(results);
  const scoresOf = (ids: string[]): number[] =>
    ids.map((id) => byId.get(id)).map((run) => (run && scoreOf(run, metric)) ?? Number.NaN);
  const seeds = results.runs.flatMap((run) =>
    run.arm === arm && run.role === "seed" ? (scoreOf(run, metric) ?? []) : [],
  );
  const at = tried.findIndex(({ value }) => value === best);
  const own = scoresOf(tried[at]?.ids ?? []);
  const rivals = [tried[at - 1], tried[at + 1]].flatMap((other) => {
    if (at < 0 || other?.result == null) return [];
    const gaps = scoresOf(other.ids)
      .map((score, seed) => score - (own[seed] ?? Number.NaN))
      .filter(Number.isFinite);
    const harms = gaps.length > 0 ? gaps : [other.result - (tried[at]?.result ?? Number.NaN)];
    return [{ value: other.value, harms: harms.map((gap) => worseSign(metric) * gap) }];
  });
  const paired = rivals.find(({ harms }) => harms.length >= SEEDS_FOR_NOISE)?.harms;
  return rivals.flatMap(({ value, harms }) => {
    const sample = harms.length >= SEEDS_FOR_NOISE ? harms : (paired ?? seeds);
    const spread = standardDeviation(sample) * (sample === seeds ? Math.SQRT2 : 1);
    const [gap, standardError] = [mean(harms), spread / Math.sqrt(harms.length)];
    const gain = sample.length > 1 ? -interval({ gap, standardError, df: sample.length - 1 }, 0.9)[0] : -gap;
    return gain >= 0 || (harms.length === 1 && gap < marginOf(results)) ? { value, harm: gap, gain } : [];
  });
}

function describeSearch(arm: string, search: Search, close: Close[]): string {
  const { setting, best, tried, budget, atEdge } = search;
  const ended = endedValues(search);
  const runs = sum(ended.map(({ ids }) => ids.length));
  const used = `${count(ended.length, "value")} of at most ${budget}, in ${count(runs, "run")}`;
  if (best === null) return `${describeFailure(arm, search)} It has used ${used}.`;
  const fewest = Math.min(...tried.map(({ ids }) => ids.length));
  const named = (some: { value: number }[]): string => list(some.map(({ value }) => figure(value)));
  const retried = named(tried.filter(({ ids }) => ids.length > fewest));
  const diverged = named(tried.filter((trial) => trial.diverged));
  return sentences(
    `The best ${setting} for ${arm} is ${figure(best)} (${used}).`,
    hasNoEffect(search)
      ? "Every value gave the same result."
      : atEdge && "That is at the edge of those tried, so a better one may lie beyond.",
    retried && `A near tie between ${retried} was run on more seeds.`,
    close.length > 0 && `It is within noise of ${named(close)}.`,
    diverged && `Runs diverged at ${diverged}.`,
  );
}

export function describeFailure(arm: string, { setting, done }: Search): string {
  return done
    ? `${arm} diverged at every ${setting} that was tried.`
    : `The search for the ${setting} of ${arm} has not finished.`;
}

export function hasNoEffect({ tried }: Search): boolean {
  const results = tried.flatMap(({ result }) => result ?? []);
  return results.length > 1 && results.length === tried.length && new Set(results).size === 1;
}
