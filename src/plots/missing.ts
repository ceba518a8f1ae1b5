/** Which part of a study a figure draws, and what is missing from it. */

import { InputError } from "../core/errors";
import type { Task } from "../core/plan";
import type { Results, Run } from "../core/results";
import { isTrial, labelTask } from "../core/tasks";
import type { Comparison } from "../stats/types";
import { count, distinct, list } from "../stats/words/numbers";

export const NO_CANDIDATE = "The study has no candidate arm to compare with a reference.";

export interface ScaleOption {
  /** In a study with scales, the one to draw. Default: the first. */
  scale?: string;
}

export interface MetricOption {
  /** In a study with several metrics, the one to draw. Default: the first. */
  metric?: string;
}

/** Warnings for the planned tasks that a figure would have drawn: those that failed, and those not yet run. */
export function missingWarnings(results: Results, concerns: (task: Task) => boolean): string[] {
  const failed = results.failures.filter((failure) => concerns(failure.task));
  const pending = results.pending.filter(concerns);
  const causes = failed.map(({ task, cause }) => `${labelTask(task)} (${cause})`);
  const counted = (tasks: Task[]) => count(tasks.length, tasks.some(isTrial) ? "run" : "probe");
  return [
    failed.length > 0 && `${counted(failed.map(({ task }) => task))} gave no result: ${list(causes)}.`,
    pending.length > 0 && `Not yet run, ${counted(pending)}: ${list(pending.map(labelTask))}.`,
  ].filter((warning) => warning !== false);
}

/** Refuses a name that the study does not have, so that a typing slip does not pass for missing data. */
export function checkName(kind: string, name: string | undefined, known: string[]): void {
  if (name === undefined || known.includes(name)) return;
  const names = distinct(known).join(", ") || "none";
  throw new InputError(`The study has no ${kind} "${name}". It has: ${names}.`);
}

/** The comparisons on one metric; by default, on that of the first. */
export function onMetric(comparisons: Comparison[], metric = comparisons[0]?.metric): Comparison[] {
  const metrics = comparisons.map((comparison) => comparison.metric);
  if (metrics.length > 0) checkName("metric", metric, metrics);
  return comparisons.filter((comparison) => comparison.metric === metric);
}

/** The runs of some arms, or of all, and warnings for those that are missing. */
export function runsOfArms(results: Results, arms?: string[]): { runs: Run[]; warnings: string[] } {
  const known = results.plan.arms.map(({ name }) => name);
  for (const arm of arms ?? []) checkName("arm", arm, known);
  const chosen = ({ arm }: { arm: string }) => arms?.includes(arm) ?? true;
  const warnings = missingWarnings(results, (task) => isTrial(task) && chosen(task));
  return { runs: results.runs.filter(chosen), warnings };
}
