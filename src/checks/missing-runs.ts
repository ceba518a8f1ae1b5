/** An answer is for the seeds that were planned: stopping or dropping some on sight of the others would bias it. */

import { labelTask, pairKeyOf } from "../core/tasks";
import { bothSides } from "../stats/sides";
import { describeFailure } from "../stats/tuning";
import { count, list } from "../stats/words/numbers";
import type { Check, Finding, Sample } from "./check";

function findOpenSearch({ study, searches }: Sample): Finding | false {
  const open = searches.filter(({ best }) => best === null);
  if (!study || open.length === 0) return false;
  const awaited = new Set(open.flatMap(({ tried }) => tried.flatMap(({ ids }) => ids)));
  const failed = list(study.failures.filter(({ id }) => awaited.has(id)).map(({ task }) => labelTask(task)));
  const cure = failed
    ? `It waits for ${failed}, which failed. If the value is the cause, tune over a grid without it.`
    : open.some(({ done }) => done)
      ? "Start the search at another value."
      : "Run the study to go on.";
  const cause = open.map((search) => describeFailure(search.arm, search)).join(" ");
  return { cause, cure, hides: "interval" };
}

/** A study that stops early counts its pairs in order, and so misses none. */
function findPending({ study, trials, design }: Sample): Finding | false {
  const pending = new Set(design.maxPairs ? [] : study?.pending.map(({ id }) => id));
  const seeds = new Set(trials.candidate.map(pairKeyOf));
  const missing = bothSides(trials).filter((trial) => pending.has(trial.id) && seeds.has(pairKeyOf(trial)));
  const cause = `${missing.length} of ${count(bothSides(trials).length, "planned run")} ${missing.length > 1 ? "have" : "has"} not run yet: ${list(missing.map(labelTask))}.`;
  return missing.length > 0 && { cause, cure: "Run the study to finish them." };
}

function findDropped({ looks }: Sample): Finding | false {
  const look = looks.find(({ dropped }) => dropped);
  if (!look) return false;
  const cause = `Seeds were removed or replaced after the verdict "${look.verdict}" was seen on ${look.day}.`;
  return { cause, cure: "Put them back." };
}

export const missingRuns: Check = {
  code: "missing-runs",
  blocks: "yes",
  find: (sample) => [findOpenSearch(sample), findPending(sample), findDropped(sample)],
};
