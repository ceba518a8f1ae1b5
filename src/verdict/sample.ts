/** Two arms of a study, as a sample to judge. */

import type { Sample } from "../checks/check";
import { findLooks } from "../checks/exploratory";
import type { Trial } from "../core/plan";
import { type Results, type Run, runOfTrial } from "../core/results";
import { plannedSteps, searchesOf, seedTrials } from "../core/tasks";
import { failedByDivergence } from "../stats/divergence";
import { inOneEnvironment } from "../stats/environments";
import { measure } from "../stats/measure";
import type { Design } from "../stats/reading";
import { bothSides, mapSides, type Sides } from "../stats/sides";

/** An arm's finished runs, and those that gave up on a non-finite loss. */
export function runsOfArm({ plan, runs, failures }: Results, arm: string): Run[] {
  const lost = seedTrials(plan, arm).flatMap((trial) => {
    const failure = failures.find(({ id }) => id === trial.id);
    if (!failure || !failedByDivergence(failure)) return [];
    return runOfTrial(trial, { attempts: [{ ...failure, diverged: true }] });
  });
  return [...runs.filter((run) => run.arm === arm), ...lost];
}

/** The step that each arm is to reach, or else each run's end. Under a time budget the plan does not say. */
function plannedEnds(trials: Sides<Trial[]>): Design["at"] {
  const all = bothSides(trials);
  if (all.length === 0 || all.some((trial) => "timeBudgetS" in trial && trial.timeBudgetS !== null))
    return undefined;
  const { reference, candidate } = mapSides(trials, ([first]) => first && plannedSteps(first));
  return reference && candidate ? { reference, candidate } : "end";
}

/** Takes the results of one scale, with their divergences marked, and judges the first metric. */
export function sampleOf(study: Results, names: Sides<string>, finished: Sides<Run[]>, max?: number): Sample {
  const { plan } = study;
  const { margin, ...judged } = plan.metrics[0];
  const trials = mapSides(names, (arm) => seedTrials(plan, arm));
  const searches = bothSides(mapSides(names, (arm) => searchesOf(plan, arm).map((one) => ({ ...one, arm }))));
  const { looks, look } = findLooks(study, names);
  const at = plannedEnds(trials) ?? (max || searches.some(({ best }) => best === null) ? "end" : undefined);
  const design: Design = { names, judged, margin, at, look, maxPairs: max, sharesBatches: true };
  const runs = plan.poolEnvironments ? finished : inOneEnvironment(finished);
  const measured = measure(runs, at === undefined ? design : { ...design, isPlanned: true, series: "val" });
  return { ...measured, names, finished, study, trials, searches, looks, past: [], notes: [] };
}
