/** A candidate's run that went wrong is never dropped or outvoted: the others alone would flatter it. */

import type { Run } from "../core/results";
import { labelTask } from "../core/tasks";
import { failedByDivergence, hasDiverged } from "../stats/divergence";
import { endOf } from "../stats/reading";
import type { Side } from "../stats/sides";
import { metricLabel } from "../stats/words/metric";
import { count, list, whole } from "../stats/words/numbers";
import type { Check, Sample } from "./check";

/** A side's runs that failed, crashed or stopped short, each with how. */
export function describeLost(
  { study, trials, names, finished, past, short, series, judged }: Sample,
  side: Side,
): string[] {
  const failed = (study?.failures ?? []).filter(
    (failure) =>
      failure.status === "failed" &&
      !failedByDivergence(failure) &&
      trials[side].some(({ id }) => id === failure.id),
  );
  const absent = (study?.absent ?? []).filter(
    ({ arm, reason }) => arm === names[side] && reason === "failed",
  );
  const how = (run: Run): string =>
    run.crash ??
    (run[series].steps.at(-1)
      ? `stopped at step ${whole(endOf(run, series))}`
      : `logged no ${metricLabel(judged.name)}`);
  const broken = [...finished[side], ...(side === "candidate" ? past : [])].filter(
    (run) => !hasDiverged(run) && (run.crash || short[side].includes(run)),
  );
  return [
    ...failed.map(({ task, cause }) => `${labelTask(task)} (failed: ${cause})`),
    ...absent.map(({ label }) => `${label} (failed)`),
    ...broken.map((run) => `${run.label} (${how(run)})`),
  ];
}

export const crashed: Check = {
  code: "crashed",
  blocks: "yes",
  lasts: true,
  find(sample) {
    const { candidate } = sample.names;
    const lost = describeLost(sample, "candidate");
    const repeats = sample.finished.candidate.filter((run) => run.role !== "seed" && hasDiverged(run));
    const all = [...lost, ...repeats.map(({ label }) => `${label} (diverged)`)];
    return [
      all.length > 0 && {
        cause: `${count(all.length, "run")} of ${candidate} did not finish as the others did: ${list(all)}.`,
        cure: 'Read the logs, mend the cause and run again. If the script stops early by design, accept "crashed".',
      },
    ];
  },
};
