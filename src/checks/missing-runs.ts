/** An answer is for the seeds that were planned: stopping or dropping some on sight of the others would bias it. */

import { labelTask, pairKeyOf, searchesOf } from "../core/tasks";
import { bothSides } from "../stats/sides";
import { describeFailure } from "../stats/tuning";
import { count, list } from "../stats/words/numbers";
import type { Check, Finding, Sample } from "./check";
import { earlierLooks, plannedIdsOf } from "./exploratory";

function findOpenSearch({ study, names }: Sample): Finding | undefined {
  if (!study) return undefined;
  const open = Object.values(names).flatMap((arm: string) =>
    searchesOf(study.plan, arm).flatMap((search) => (search.best === null ? { arm, search } : [])),
  );
  if (open.length === 0) return undefined;
  const awaited = new Set(open.flatMap(({ search }) => search.tried.flatMap(({ ids }) => ids)));
  const failed = study.failures.filter(({ id }) => awaited.has(id)).map(({ task }) => labelTask(task));
  return {
    cause: open.map(({ arm, search }) => describeFailure(arm, search)).join(" "),
    cure:
      failed.length > 0
        ? `It waits for ${list(failed)}, which failed. If the value is the cause, tune over a grid without it.`
        : open.some(({ search }) => search.done)
          ? "Start the search at another value."
          : "Run the study to go on.",
    hides: "interval",
  };
}

/** A study that stops early counts its pairs in order, and so misses none. */
function findPending({ study, trials, design }: Sample): Finding | false {
  const pending = new Set(design.maxPairs ? [] : study?.pending.map(({ id }) => id));
  const seeds = new Set(trials.candidate.map(pairKeyOf));
  const missing = bothSides(trials).filter((trial) => pending.has(trial.id) && seeds.has(pairKeyOf(trial)));
  return (
    missing.length > 0 && {
      cause: `${missing.length} of ${count(bothSides(trials).length, "planned run")} ${missing.length > 1 ? "have" : "has"} not run yet: ${list(missing.map(labelTask))}.`,
      cure: "Run the study to finish them.",
    }
  );
}

function findDropped(sample: Sample): Finding | undefined {
  const planned = new Set(bothSides(plannedIdsOf(sample)));
  const look = earlierLooks(sample).find(({ runIds, apart, verdict }) =>
    apart ? verdict === "diverged" : runIds.some((id) => !planned.has(id)),
  );
  return (
    look && {
      cause: `Seeds were removed or replaced after the verdict "${look.verdict}" was seen on ${look.day}.`,
      cure: "Put them back.",
    }
  );
}

export const missingRuns: Check = {
  code: "missing-runs",
  blocks: "yes",
  find: (sample) => [findOpenSearch(sample), findPending(sample), findDropped(sample)],
};
