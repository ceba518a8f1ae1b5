/** Runs that take no part in the gap, for a reason that cannot flatter the candidate. */

import { labelTask, pairKeyOf } from "../core/tasks";
import { describeEnvironments } from "../stats/environments";
import { bothSides, mapSides } from "../stats/sides";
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
  return Object.values(
    mapSides(runs, (all, side) => {
      const other = side === "reference" ? "candidate" : "reference";
      const planned = trials[other].map(pairKeyOf);
      const alone = all.filter(
        (run) =>
          !pairs.some((pair) => pair[side] === run) &&
          (planned.length === 0 || planned.includes(run.pairKey ?? "")),
      );
      const cause = `The paired test leaves out ${labels(alone)}, because ${names[other]} has no run with ${alone.length > 1 ? "those seeds" : "that seed"}.`;
      return alone.length > 0 && { cause, cure: "Run both sides on the same seeds." };
    }),
  );
}

export const leftOut: Check = {
  code: "left-out",
  blocks: null,
  find(sample) {
    const { study, trials, names, finished, runs, short } = sample;
    const lost = describeLost(sample, "reference");
    const planned = new Set(bothSides(trials).map(({ id }) => id));
    const skipped = [
      ...(study?.failures ?? []).flatMap(({ id, task, status }) =>
        status === "skipped" && planned.has(id) ? labelTask(task) : [],
      ),
      ...(study?.absent ?? []).flatMap(({ label, arm, reason }) =>
        reason !== "failed" && Object.values(names).includes(arm) ? label : [],
      ),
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
