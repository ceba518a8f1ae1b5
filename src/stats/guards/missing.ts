import type { RunTask } from "../../core/plan";
import type { Results, Run } from "../../core/results";
import { labelTask } from "../../core/tasks";
import { divergenceOf } from "../divergence";
import { lastStep } from "../series";
import type { Sides, Warning } from "../types";
import { count, list, whole } from "../words/numbers";

/** Warns of the `planned` runs that failed or have not run, and of those that ended `short` of their step. */
export function warnOfMissing({ failures, pending }: Results, planned: RunTask[], short: Run[]): Warning[] {
  const absent = planned.flatMap((task) => {
    const failure = failures.find(({ id }) => id === task.id);
    if (failure) return [`${labelTask(task)} (${failure.status}: ${failure.cause})`];
    return pending.some(({ id }) => id === task.id) ? [`${labelTask(task)} (not run yet)`] : [];
  });
  const cut = short.filter(({ role }) => role === "seed");
  const missing = [...absent, ...cut.map((run) => `${run.label} (ended at step ${whole(lastStep(run))})`)];
  if (missing.length === 0) return [];
  const verb = missing.length === 1 ? "is" : "are";
  const message = `${missing.length} of ${count(planned.length, "planned run")} ${verb} missing: ${list(missing)}.`;
  return [{ code: "missing-runs", message }];
}

/** An imported folder has no tasks, but names the runs that it lacks as `ARM_sSEED`. */
export function warnOfMissingImports({ imported }: Results, arms: Sides<string>): Warning[] {
  const missing = (imported?.failures ?? [])
    .filter(({ name }) => [arms.reference, arms.candidate].includes(name.replace(/_s\d+$/, "")))
    .map(({ name, status }) => `${name} (${status})`);
  return missing.length > 0 ? [{ code: "missing-runs", message: `Runs are missing: ${list(missing)}.` }] : [];
}

/** Repeats and new-weights runs take no part in the verdict, but their divergence is still a result. */
export function warnOfDivergedRepeats(runs: Run[]): Warning[] {
  const diverged = runs.filter((run) => run.role !== "seed" && divergenceOf(run)).map(({ label }) => label);
  if (diverged.length === 0) return [];
  const message = `Outside the seeds that the verdict rests on, ${list(diverged)} diverged: that arm is unstable.`;
  return [{ code: "diverged-repeat", message }];
}
