import { join } from "node:path";
import type { Plan, Task } from "../core/plan";
import { FailureRecord, ProbeRecord, RunRecord, SplitErrorRecord } from "../core/records";
import type { Results, Run } from "../core/results";
import { labelTask, pairKeyOf } from "../core/tasks";
import { readCurveFile } from "./curve-file";
import { conform, Damage } from "./files";
import { readHistory } from "./history-file";
import { readPlan } from "./plan-file";
import { type RecordFile, type RecordFolder, readRecordFolder } from "./record-files";

/**
 * Reads what a study folder holds for its plan, and writes nothing. A damaged result is listed among
 * the failures, with its cause and cure.
 */
export async function loadResults(dir: string): Promise<Results> {
  const plan = await readPlan(dir);
  const history = await readHistory(dir);
  const results: Results = {
    plan,
    runs: [],
    probes: [],
    splitError: null,
    failures: [],
    pending: [],
    history,
  };
  const folders = {
    runs: await readRecordFolder(join(dir, "runs")),
    probes: await readRecordFolder(join(dir, "probes")),
  };
  for (const task of plan.tasks) await addTask(results, dir, task, folders[folderOf(task)]);
  return results;
}

function folderOf(task: Task): "runs" | "probes" {
  return task.kind === "run" ? "runs" : "probes";
}

/** A sound result under any name wins over damage, and damage over a recorded failure. */
async function addTask(results: Results, dir: string, task: Task, folder: RecordFolder): Promise<void> {
  const files = folder.byId.get(task.id) ?? [];
  const ordered = files.toSorted(
    (a, b) => Number(b.content.status === "ok") - Number(a.content.status === "ok"),
  );
  const unreadable = folder.unreadable.get(task.name);
  let damage = unreadable === undefined ? null : damaged(task, results.plan, task.name, unreadable);
  for (const file of ordered) {
    if (damage && file.content.status !== "ok") break;
    try {
      return await addRecord(results, dir, task, file);
    } catch (error) {
      if (!(error instanceof Damage)) throw error;
      damage = damaged(task, results.plan, file.stem, error.message);
    }
  }
  if (damage) results.failures.push(damage);
  else results.pending.push(task);
}

async function addRecord(
  results: Results,
  dir: string,
  task: Task,
  { stem, content }: RecordFile,
): Promise<void> {
  if (content.status !== "ok") {
    results.failures.push({ ...conform(FailureRecord, content), task });
  } else if (task.kind === "run") {
    const record = { ...conform(RunRecord, content), task, arm: task.arm };
    const curves = await readCurveFile(join(dir, "runs", `${stem}.csv`), record).catch((error) => {
      throw error instanceof Damage ? new Damage(`as for its CSV, ${error.message}`) : error;
    });
    results.runs.push(toRun(record, curves));
  } else if (task.kind === "probe") {
    results.probes.push({ ...conform(ProbeRecord, content), task, variant: task.variant });
  } else if (task.kind === "split-error") {
    results.splitError = { ...conform(SplitErrorRecord, content), task };
  }
}

/** A record and its curves as the one shape that statistics and plots take. */
export function toRun(record: RunRecord, curves: Pick<Run, "train" | "lr">): Run {
  const { task, evals, steps } = record;
  return {
    label: labelTask(task),
    arm: task.arm,
    role: task.role,
    pairKey: pairKeyOf(task),
    ...curves,
    val: {
      steps: Float64Array.from(evals, ({ step }) => step),
      values: Float64Array.from(evals, ({ loss }) => loss ?? Number.NaN),
    },
    plannedSteps: task.timeBudgetS === null ? task.recipe.steps : null,
    divergence: record.divergence ?? (record.diverged ? { onset: steps, stop: steps } : null),
    record,
  };
}

function damaged(task: Task, { format, numerics }: Plan, stem: string, cause: string): FailureRecord {
  const path = `${folderOf(task)}/${stem}`;
  const message = `The result ${path} is damaged: ${cause}. Restore it, or delete ${path}.json and run the study again.`;
  return { format, numerics, id: task.id, task, finished_at: "", status: "failed", cause: "error", message };
}
