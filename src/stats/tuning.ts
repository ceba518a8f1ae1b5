/** What the searches for each arm's settings found, and whether they make a comparison fair. */

import { worseSign } from "../core/metric";
import { marginOf } from "../core/metrics";
import type { OptimizerSpec, Search } from "../core/plan";
import type { Results } from "../core/results";
import { byScale, runsById } from "../core/scales";
import { endedValues, labelTask, metricOf, searchesOf, seedTasks } from "../core/tasks";
import { scoreOf } from "./divergence";
import { sum } from "./moments";
import { bothSides, mapSides } from "./sides";
import { borrowedT, interval, pairedT } from "./t-test";
import type { Findings, Sides, Tuning, Warning } from "./types";
import { withUnit } from "./words/metric";
import { count, figure, list } from "./words/numbers";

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
interface Close {
  value: number;
  /** The most by which it may in truth be better than the best, at 95%, going by the arm's seed noise. */
  gain: number;
}

/**
 * With several seeds for each value, the test is a paired t. With one, the two runs must differ by the margin, and by
 * more than two of the arm's seeds would: another value can send a run as far astray as another seed.
 */
function findClose(results: Results, arm: string, { tried, best }: Search): Close[] {
  const metric = metricOf(results.plan);
  const byId = runsById(results);
  const scoresOf = (ids: string[]): number[] =>
    ids.map((id) => byId.get(id)).map((run) => (run && scoreOf(run, metric)) ?? Number.NaN);
  const seeds = results.runs.flatMap((run) =>
    run.arm === arm && run.role === "seed" ? (scoreOf(run, metric) ?? []) : [],
  );
  const at = tried.findIndex(({ value }) => value === best);
  const winner = tried[at];
  if (winner?.result == null) return [];
  const [result, own] = [winner.result, scoresOf(winner.ids)];
  return [tried[at - 1], tried[at + 1]].flatMap((other) => {
    if (other?.result == null) return [];
    const harms = scoresOf(other.ids).map(
      (score, seed) => worseSign(metric) * (score - (own[seed] as number)),
    );
    const harm = Math.abs(other.result - result);
    const gain = seeds.length > 1 ? -interval(borrowedT(harm, harms.length, seeds), 0.9)[0] : -harm;
    const testable = harms.length > 1 && harms.every(Number.isFinite);
    const isClose = testable ? interval(pairedT(harms), 0.9)[0] <= 0 : gain >= 0 || harm < marginOf(results);
    return isClose ? { value: other.value, gain } : [];
  });
}

function describeSearch(arm: string, search: Search, close: Close[]): string {
  const { setting, best, tried, budget, atEdge } = search;
  const ended = endedValues(search);
  const runs = sum(ended.map(({ ids }) => ids.length));
  const used = `${count(ended.length, "value")} of at most ${budget}, in ${count(runs, "run")}`;
  if (best === null) return `${describeFailure(arm, search)} It has used ${used}.`;
  const diverged = tried.filter((trial) => trial.diverged).map(({ value }) => figure(value));
  return [
    `The best ${setting} for ${arm} is ${figure(best)} (${used}).`,
    hasNoEffect(search)
      ? "Every value gave the same result."
      : atEdge && "That is at the edge of those tried, so a better one may lie beyond.",
    close.length > 0 && `It is within noise of ${list(close.map(({ value }) => figure(value)))}.`,
    diverged.length > 0 && `Runs diverged at ${list(diverged)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function describeFailure(arm: string, { setting, done }: Search): string {
  return done
    ? `${arm} diverged at every ${setting} that was tried.`
    : `The search for the ${setting} of ${arm} has not finished.`;
}

function hasNoEffect({ tried }: Search): boolean {
  const results = tried.flatMap(({ result }) => result ?? []);
  return results.length > 1 && results.length === tried.length && new Set(results).size === 1;
}

/** Doubts about two arms' tuning, and the obstacle to a verdict if a search has no best value. */
export function checkTuning(
  { plan, failures }: Results,
  names: Sides<string>,
): { obstacle?: string; warnings: Warning[] } {
  const searches = mapSides(names, (arm) => searchesOf(plan, arm).map((search) => ({ arm, search })));
  const open = bothSides(searches).filter(({ search }) => search.best === null);
  const obstacle = open.map(({ arm, search }) => describeFailure(arm, search)).join(" ") || undefined;
  const warnings = bothSides(searches).flatMap(({ arm, search }): Warning[] => {
    const { setting, best, atEdge } = search;
    if (hasNoEffect(search)) {
      const message = `Every ${setting} that was tried gave ${arm} the same result. Check that the setting takes effect.`;
      return [{ code: "tuning-no-effect", message }];
    }
    if (best === null || !atEdge) return [];
    const message = `The best ${setting} for ${arm}, ${figure(best)}, is at the edge of those tried, so ${arm} may do better beyond it. Start the search there, or widen its grid.`;
    return [{ code: "tuning-at-edge", message }];
  });
  const awaited = new Set(open.flatMap(({ search }) => search.tried.flatMap(({ ids }) => ids)));
  const failed = failures.filter(({ id }) => awaited.has(id)).map(({ task }) => labelTask(task));
  const cure = ` It waits for ${list(failed)}, which failed. If the value is the cause, tune over a grid without it.`;
  if (obstacle) {
    const message = `There is no verdict until both arms are tuned. ${obstacle}${failed.length > 0 ? cure : ""}`;
    warnings.push({ code: "tuning-unfinished", message });
  }
  const budgets = mapSides(searches, (side) => sum(side.map(({ search }) => search.budget)));
  if (budgets.reference !== budgets.candidate) {
    const message =
      `Tuning may try ${count(budgets.candidate, "value")} for ${names.candidate} and ${budgets.reference} for ` +
      `${names.reference}, which favours the arm with more. Give both the same search.`;
    warnings.push({ code: "unequal-tuning", message });
  }
  const { reference, candidate } = mapSides(names, (arm) => algorithmOf(seedTasks(plan, arm)[0]?.optimizer));
  const tunesRate = bothSides(searches).some(({ search }) => /\blr$/.test(search.setting));
  if (reference && candidate && reference !== candidate && !tunesRate) {
    const message =
      `${names.candidate} and ${names.reference} are different algorithms, and this study tunes neither's learning rate. ` +
      'One that is off by a factor of 2 can cost many margins. Add "tune": {"lr": "auto"} to study.json.';
    warnings.push({ code: "untuned", message });
  }
  return { obstacle, warnings };
}

/**
 * An interval holds the seeds' noise, but not that of the search. So an answer is in doubt when the two arms ended on
 * different values, and the arm that it goes against could make up the difference at a neighbour of its own.
 */
export function warnOfNearTies(results: Results, findings: Findings): Warning[] {
  const { reference, candidate, gap, margin, worseThanMargin, noWorseThanMargin } = findings;
  if (gap === null || !(worseThanMargin || noWorseThanMargin)) return [];
  const [arm, rival] = worseThanMargin ? [candidate, reference] : [reference, candidate];
  const distance = Math.abs(worseSign(findings) * gap - margin);
  return searchesOf(results.plan, arm).flatMap((search): Warning[] => {
    const { setting, best } = search;
    const isShared = searchesOf(results.plan, rival).some(
      (its) => its.setting === setting && its.best === best,
    );
    const [close] = findClose(results, arm, search).toSorted((a, b) => b.gain - a.gain);
    if (best === null || isShared || !close || close.gain <= distance) return [];
    const message =
      `The search chose ${setting} ${figure(best)} for ${arm}, but ${figure(close.value)} could be up to ` +
      `${withUnit(figure(close.gain, 2), findings)} better, enough to turn the answer. Raise "tuneSeeds" to tell them apart.`;
    return [{ code: "tuning-near-tie", message }];
  });
}

/** The update rule, whatever stores its states. A user's own factory could be any. */
function algorithmOf(optimizer: OptimizerSpec | undefined): string | undefined {
  if (!optimizer || optimizer.kind === "file") return undefined;
  if ("algorithm" in optimizer) return optimizer.algorithm;
  const name = (optimizer.kind === "named" ? optimizer.name : optimizer.path).toLowerCase();
  const [, rule] =
    /(?:^|[.:])(?:paged|flash|fused|_)?(adamw?|lion|sgd)[_-]?(?:\d+bit|fp8)?$/.exec(name) ?? [];
  return rule === "adam" ? "adamw" : (rule ?? name);
}
