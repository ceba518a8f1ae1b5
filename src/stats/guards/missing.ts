import type { Trial } from "../../core/plan";
import type { Results, Run } from "../../core/results";
import { labelTask } from "../../core/tasks";
import { lastStep } from "../series";
import type { Doubt, Sides, Warning } from "../types";
import { count, list, whole } from "../words/numbers";

/**
 * Warns of the two arms' runs that failed, have not run, are absent from their source, or ended `short`.
 * A candidate's failure overrules a yes: the run that is missing may be the one that went wrong.
 */
export function warnOfMissing(
  results: Results,
  arms: Sides<string>,
  planned: Trial[],
  short: Run[],
): Doubt[] {
  const causes = new Map([
    ...results.pending.map(({ id }) => [id, "not run yet"] as const),
    ...results.failures.map(({ id, status, cause }) => [id, `${status}: ${cause}`] as const),
  ]);
  const missing = [
    ...planned.flatMap((task) => (causes.has(task.id) ? `${labelTask(task)} (${causes.get(task.id)})` : [])),
    ...(results.absent ?? [])
      .filter(({ arm }) => arm === arms.reference || arm === arms.candidate)
      .map(({ label, reason }) => `${label} (${reason})`),
    ...short
      .filter(({ role }) => role === "seed")
      .map(
        (run) =>
          `${run.label} (${run.command ? "did not log the metric" : `ended at step ${whole(lastStep(run))}`})`,
      ),
  ];
  if (missing.length === 0) return [];
  const share = `${missing.length} of ${count(planned.length, "planned run")} ${missing.length === 1 ? "is" : "are"}`;
  const failed = new Set(results.failures.flatMap(({ id, status }) => (status === "failed" ? id : [])));
  const lost = planned.filter(({ id, arm }) => arm === arms.candidate && failed.has(id)).map(labelTask);
  return [
    {
      code: "missing-runs",
      veto: lost.length > 0 ? `${list(lost)} failed, and the other runs alone may flatter it` : undefined,
      message: `${planned.length > 0 ? share : "Runs are"} missing: ${list(missing)}.`,
    },
  ];
}

/** Repeats and new-weights runs take no part in the verdict, but their divergence is still a result. */
export function warnOfDivergedRepeats(runs: Run[]): Warning[] {
  const diverged = runs.filter((run) => run.role !== "seed" && run.divergence).map(({ label }) => label);
  if (diverged.length === 0) return [];
  const message = `Outside the seeds that the verdict rests on, ${list(diverged)} diverged: that arm is unstable.`;
  return [{ code: "diverged-repeat", message }];
}

const MAX_DOUBTS = 5;

/** Doubts about how commands' logs were read, such as a last value that is missing: each once, with its runs. */
export function warnOfReadings(runs: Run[]): Warning[] {
  const doubts = [...new Set(runs.flatMap((run) => run.notes))];
  return doubts.slice(0, MAX_DOUBTS).map((doubt) => {
    const labels = runs.filter((run) => run.notes.includes(doubt)).map(({ label }) => label);
    const whose = labels.length === 1 ? labels[0] : `${labels.length} runs, such as ${labels[0]}`;
    return { code: "imported-log", message: `In the logs of ${whose}: ${doubt}` };
  });
}
