import { InputError } from "../core/errors";
import type { Task } from "../core/plan";
import type { Results } from "../core/results";
import { isTrial, labelTask, modelName } from "../core/tasks";
import { count, distinct, list } from "../stats/words/numbers";

/** Warnings for the planned tasks that a figure would have drawn: those that failed, and those not yet run. */
export function missingWarnings(results: Results, concerns: (task: Task) => boolean): string[] {
  const failed = results.failures.filter((failure) => concerns(failure.task));
  const pending = results.pending.filter(concerns);
  const causes = failed.map((failure) => `${describeTask(failure.task)} (${failure.cause})`);
  return [
    ...(failed.length > 0
      ? [`${countTasks(failed.map(({ task }) => task))} gave no result: ${list(causes)}.`]
      : []),
    ...(pending.length > 0
      ? [`Not yet run, ${countTasks(pending)}: ${list(pending.map(describeTask))}.`]
      : []),
  ];
}

/** Refuses a name that the study does not have, so that a typing slip does not pass for missing data. */
export function checkName(kind: string, name: string | undefined, known: string[]): void {
  if (name === undefined || known.includes(name)) return;
  throw new InputError(
    `The study has no ${kind} "${name}". It has: ${distinct(known).join(", ") || "none"}.`,
  );
}

function countTasks(tasks: Task[]): string {
  return count(tasks.length, tasks.some(isTrial) ? "run" : "probe");
}

function describeTask(task: Task): string {
  if (isTrial(task) && (task.variant ?? task.scale) !== undefined) return labelTask(task);
  if (isTrial(task)) return `${task.arm} seed ${task.kind === "run" ? task.initSeed : task.seed}`;
  return task.kind === "probe" ? `${task.variant} on ${modelName(task.model)}` : "the weight-splitting sweep";
}
