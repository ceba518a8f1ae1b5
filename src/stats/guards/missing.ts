import { runLabel } from "../../results/tasks";
import type { Results, Run } from "../../results/types";
import type { RunTask } from "../../study/plan";
import { lastStep } from "../series";
import type { Warning } from "../types";
import { count, list, whole } from "../words/numbers";

/** Warns of the `planned` runs that failed or have not run, and of those that ended `short` of their step. */
export function warnOfMissing(
  { plan, failures, pending }: Results,
  planned: RunTask[],
  short: Run[],
): Warning[] {
  const absent = planned.flatMap((task) => {
    const failure = failures.find(({ id }) => id === task.id);
    if (failure) return [`${runLabel(task, plan)} (${failure.status}: ${failure.cause})`];
    return pending.some(({ id }) => id === task.id) ? [`${runLabel(task, plan)} (not run yet)`] : [];
  });
  const cut = short.filter(({ role }) => role === "seed");
  const missing = [...absent, ...cut.map((run) => `${run.label} (ended at step ${whole(lastStep(run))})`)];
  if (missing.length === 0) return [];
  const verb = missing.length === 1 ? "is" : "are";
  const message = `${missing.length} of ${count(planned.length, "planned run")} ${verb} missing: ${list(missing)}.`;
  return [{ code: "missing-runs", message }];
}
