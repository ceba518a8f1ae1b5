/** Runs that take no part in the gap, for a reason that cannot flatter the candidate. */

import { labelTask, pairKeyOf } from "../core/tasks";
import { describeEnvironments } from "../stats/environments";
import { bothSides, otherSide, SIDES } from "../stats/sides";
import { list } from "../stats/words/numbers";
import { type Check, type Finding, labels, type Sample } from "./check";
import { describeLost } from "./crashed";

/** Seeds that the plan gave to one arm alone need no word. */
function findUnpartnered({ runs, pairs, names, trials, test, design }: Sample): (Finding | false)[] {
  if (design.paired && pairs.length < Math.min(2, runs.reference.length, runs.candidate.length) && test) {
    const cause = "The two sides record different seeds, so their runs were not paired.";
    return [{ cause, cure: "Run both on the same seeds to pair them." }];
  }
  if (!test || pairs.length < 2 || design.maxPairs) return [];
  return SIDES.map((side) => {
    const planned = trials[otherSide(side)].map(pairKeyOf);
    const alone = runs[side]
      .filter((run) => !pairs.some((pair) => pair[side] === run))
      .filter(({ pairKey }) => planned.length === 0 || planned.includes(pairKey ?? ""));
    const cause = `The paired test leaves out ${labels(alone)}, because ${names[otherSide(side)]} has no run with ${alone.length > 1 ? "those seeds" : "that seed"}.`;
    return alone.length > 0 && { cause, cure: "Run both sides on the same seeds." };
  });
}

export const leftOut: Check = {
  code: "left-out",
  blocks: null,
  find(sample) {
    const { study, trials, names, finished, runs, short } = sample;
    const lost = describeLost(sample, "reference");
    const planned = new Set(bothSides(trials).map(({ id }) => id));
    const unrun = (study?.failures ?? []).filter(({ id, status }) => status === "skipped" && planned.has(id));
    const absent = (study?.absent ?? []).filter(({ arm }) => Object.values(names).includes(arm));
    const skipped = [
      ...unrun.map(({ task }) => labelTask(task)),
      ...absent.flatMap(({ label, reason }) => (reason === "failed" ? [] : label)),
    ];
    const read = new Set([...bothSides(runs), ...bothSides(short)]);
    const elsewhere = bothSides(finished).filter((run) => run.role === "seed" && !read.has(run));
    return [
      lost.length > 0 && {
        cause: `Not every run of ${names.reference} finished: ${list(lost)}.`,
        cure: "Read the logs, and run again.",
      },
      skipped.length > 0 && { cause: `Skipped: ${list(skipped)}.`, cure: "Allow more time, and run again." },
      elsewhere.length > 0 && {
        cause: `The runs differ in ${describeEnvironments(bothSides(finished))}. Left out for that: ${labels(elsewhere)}.`,
        cure: 'Set "poolEnvironments": true in study.json to count them.',
      },
      ...findUnpartnered(sample),
    ];
  },
};
