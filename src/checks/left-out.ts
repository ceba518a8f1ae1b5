/** Runs that take no part in the gap, for a reason that cannot flatter the candidate. */

import { labelTask, pairKeyOf } from "../core/tasks";
import { describeEnvironments } from "../stats/environments";
import { bothSides, otherSide, SIDES } from "../stats/sides";
import { list } from "../stats/words/numbers";
import { type Findings, labels, type Sample } from "./check";
import { describeLost } from "./crashed";

export function* leftOut(sample: Sample): Findings {
  const { study, trials, names, finished, runs, short, pairs, test, design } = sample;
  const lost = describeLost(sample, "reference");
  const unfinished = `Not every run of ${names.reference} finished: ${list(lost)}.`;
  if (lost.length > 0) yield { cause: unfinished, cure: "Read the logs, and run again." };

  const planned = new Set(bothSides(trials).map(({ id }) => id));
  const unrun = (study?.failures ?? []).filter(({ id, status }) => status === "skipped" && planned.has(id));
  const absent = (study?.absent ?? []).filter(({ arm }) => Object.values(names).includes(arm));
  const skipped = list([
    ...unrun.map(({ task }) => labelTask(task)),
    ...absent.flatMap(({ label, reason }) => (reason === "failed" ? [] : label)),
  ]);
  if (skipped) yield { cause: `Skipped: ${skipped}.`, cure: "Allow more time, and run again." };

  const read = new Set([...bothSides(runs), ...bothSides(short)]);
  const elsewhere = bothSides(finished).filter((run) => run.role === "seed" && !read.has(run));
  if (elsewhere.length > 0) {
    const cause = `The runs differ in ${describeEnvironments(bothSides(finished))}. Left out for that: ${labels(elsewhere)}.`;
    yield { cause, cure: 'Set "poolEnvironments": true in study.json to count them.' };
  }

  if (test && design.paired && pairs.length < Math.min(2, runs.reference.length, runs.candidate.length)) {
    const cause = "The two sides record different seeds, so their runs were not paired.";
    yield { cause, cure: "Run both on the same seeds to pair them." };
  }
  if (!test || pairs.length < 2 || design.maxPairs) return;
  for (const side of SIDES) {
    // Seeds that the plan gave to one arm alone need no word.
    const theirs = trials[otherSide(side)].map(pairKeyOf);
    const alone = runs[side]
      .filter((run) => !pairs.some((pair) => pair[side] === run))
      .filter(({ pairKey }) => theirs.length === 0 || theirs.includes(pairKey ?? ""));
    const cause = `The paired test leaves out ${labels(alone)}, because ${names[otherSide(side)]} has no run with ${alone.length > 1 ? "those seeds" : "that seed"}.`;
    if (alone.length > 0) yield { cause, cure: "Run both sides on the same seeds." };
  }
}
