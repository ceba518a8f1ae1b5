/** An answer is for the seeds that were planned: stopping or dropping some on sight of the others would bias it. */

import { labelTask, pairKeyOf } from "../core/tasks";
import { bothSides } from "../stats/sides";
import { describeFailure } from "../stats/tuning";
import { count, list } from "../stats/words/numbers";
import type { Findings, Sample } from "./check";

export function* missingRuns({ study, searches, trials, design, looks }: Sample): Findings {
  if (!study) return;
  const open = searches.filter(({ best }) => best === null);
  if (open.length > 0) {
    const awaited = new Set(open.flatMap(({ tried }) => tried.flatMap(({ ids }) => ids)));
    const failed = study.failures.filter(({ id }) => awaited.has(id)).map(({ task }) => labelTask(task));
    const waits = `It waits for ${list(failed)}, which failed. If the value is the cause, tune over a grid without it.`;
    const next = open.some(({ done }) => done)
      ? "Start the search at another value."
      : "Run the study to go on.";
    const cause = open.map((search) => describeFailure(search.arm, search)).join(" ");
    yield { cause, cure: failed.length > 0 ? waits : next, hides: "interval" };
  }

  // A study that stops early counts its pairs in order, and so misses none.
  const pending = new Set(design.maxPairs ? [] : study.pending.map(({ id }) => id));
  const seeds = new Set(trials.candidate.map(pairKeyOf));
  const missing = bothSides(trials).filter((trial) => pending.has(trial.id) && seeds.has(pairKeyOf(trial)));
  const unrun = `${missing.length} of ${count(bothSides(trials).length, "planned run")} ${missing.length > 1 ? "have" : "has"} not run yet: ${list(missing.map(labelTask))}.`;
  if (missing.length > 0) yield { cause: unrun, cure: "Run the study to finish them." };

  const look = looks.find(({ dropped }) => dropped);
  if (!look) return;
  const cause = `Seeds were removed or replaced after the verdict "${look.verdict}" was seen on ${look.day}.`;
  yield { cause, cure: "Put them back." };
}
