/** A candidate's run that went wrong is never dropped or outvoted: the others alone would flatter it. */

import type { Run } from "../core/results";
import { labelTask } from "../core/tasks";
import { failedByDivergence, hasDiverged } from "../stats/divergence";
import { endOf } from "../stats/series";
import type { Side } from "../stats/sides";
import { metricLabel } from "../stats/words/metric";
import { count, list, whole } from "../stats/words/numbers";
import type { Findings, Sample } from "./check";

/** A side's runs that failed, crashed or stopped short, each with how. */
export function describeLost(sample: Sample, side: Side): string[] {
  const { study, trials, names, finished, past, short, series, judged } = sample;
  const failed = (study?.failures ?? [])
    .filter(({ id, status }) => status === "failed" && trials[side].some((trial) => trial.id === id))
    .filter((failure) => !failedByDivergence(failure));
  const absent = (study?.absent ?? []).filter(({ arm }) => arm === names[side]);
  const how = (run: Run): string =>
    endOf(run, series)
      ? `stopped at step ${whole(endOf(run, series))}`
      : `logged no ${metricLabel(judged.name)}`;
  const broken = [...finished[side], ...(side === "candidate" ? past : [])].filter(
    (run) => !hasDiverged(run) && (run.crash || short[side].includes(run)),
  );
  return [
    ...failed.map(({ task, cause }) => `${labelTask(task)} (failed: ${cause})`),
    ...absent.flatMap(({ label, reason }) => (reason === "failed" ? `${label} (failed)` : [])),
    ...broken.map((run) => `${run.label} (${run.crash ?? how(run)})`),
  ];
}

export function* crashed(sample: Sample): Findings {
  const repeats = sample.finished.candidate.filter((run) => run.role !== "seed" && hasDiverged(run));
  const all = [...describeLost(sample, "candidate"), ...repeats.map(({ label }) => `${label} (diverged)`)];
  const cause = `${count(all.length, "run")} of ${sample.names.candidate} did not finish as the others did: ${list(all)}.`;
  const cure =
    'Read the logs, mend the cause and run again. If the script stops early by design, accept "crashed".';
  if (all.length > 0) yield { cause, cure };
}
