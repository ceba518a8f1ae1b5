import { join, relative } from "node:path";
import { InputError } from "../core/errors";
import { Plan, type Task, type Trial } from "../core/plan";
import type { CommandRecord, FailureRecord, ProbeRecord, RunRecord, SplitErrorRecord } from "../core/records";
import type { Results, Run } from "../core/results";
import { isTrial, labelTask, pairKeyOf } from "../core/tasks";
import type { Curves } from "./curve-file";
import { readVital } from "./files";
import { readHistory } from "./history";
import { indexStems, readTask, taskFile } from "./store";

/** A command's curves from the files that it left; or, without the metric, why there are none. */
export type ReadOutput = (
  outFolder: string,
  log: string,
  plan: Plan,
) => (Curves & Pick<Run, "val"> & { notes: string[] }) | string;

export interface LoadOptions {
  /** The study's own folder, whose damaged results were not copied to `dir` and must not pass for unrun. */
  home?: string;
  /** Needed for a study of a user's command. */
  readOutput?: ReadOutput;
}

export function readPlan(dir: string): Plan | null {
  const cure = "Restore it, or delete it and run the study again: finished runs are kept.";
  return readVital(join(dir, "plan.json"), Plan, cure);
}

/** Reads what a study folder holds for its plan, and writes nothing. A damaged result is listed among the failures. */
export async function loadResults(
  dir: string,
  { home = dir, readOutput }: LoadOptions = {},
): Promise<Results> {
  const plan = readPlan(dir);
  if (!plan) {
    throw new InputError(
      `${dir} has no plan.json, so it holds no results. Run the study first, with yardstick run.`,
    );
  }
  const history = readHistory(dir);
  const results: Results = {
    plan,
    runs: [],
    probes: [],
    splitError: null,
    failures: [],
    pending: [],
    history,
  };
  const [ours, theirs] = [dir, home].map(indexStems);
  const fail = (task: Task, message: string): void =>
    void results.failures.push(failure(task, plan, message));

  for (const task of armByArm(plan)) {
    const named = { ...task, name: ours?.get(task.id) ?? task.name };
    const { record, curves, damage } = readTask(dir, named, { curves: true }) ?? {};
    if (!record) {
      const cause = damage ?? readTask(home, { ...task, name: theirs?.get(task.id) ?? task.name })?.damage;
      const file = relative(dir, taskFile(dir, named, "json")).replace(/\.json$/, "");
      if (!cause) results.pending.push(task);
      else fail(task, `The result ${file} is damaged: ${cause}. Restore it, or run the study again.`);
    } else if (record.status !== "ok") {
      results.failures.push({ ...record, task });
    } else if (task.kind === "run") {
      results.runs.push(toRun({ ...(record as RunRecord), task, arm: task.arm }, curves as Curves));
    } else if (task.kind === "command") {
      if (!readOutput) throw new Error("The results of a command need `readOutput`.");
      const output = readOutput(taskFile(dir, named, "out"), taskFile(dir, named, "log"), plan);
      if (typeof output === "string") fail(task, output);
      else results.runs.push(toCommandRun({ ...(record as CommandRecord), task }, output));
    } else if (task.kind === "probe") {
      results.probes.push({ ...(record as ProbeRecord), task, variant: task.variant });
    } else {
      results.splitError = { ...(record as SplitErrorRecord), task };
    }
  }
  return results;
}

/** A plan runs its arms in turn, and people read them one after the other. */
function armByArm({ tasks, arms }: Plan): Task[] {
  const places = new Map(arms.map(({ name }, index) => [name, index]));
  const placeOf = (task: Task): number => (isTrial(task) ? (places.get(task.arm) ?? 0) : -1);
  return tasks.toSorted((a, b) => placeOf(a) - placeOf(b));
}

function describeTrial(task: Trial): Pick<Run, "label" | "arm" | "role" | "pairKey"> {
  return { label: labelTask(task), arm: task.arm, role: task.role, pairKey: pairKeyOf(task) };
}

/** A record and its curves as the one shape that statistics and plots take. */
export function toRun(record: RunRecord, curves: Curves): Run {
  const { task, evals, steps } = record;
  return {
    ...describeTrial(task),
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

function toCommandRun(record: CommandRecord, output: Exclude<ReturnType<ReadOutput>, string>): Run {
  const { train, val, lr, notes } = output;
  const command = { ...record, notes: [...record.notes, ...notes] };
  return {
    ...describeTrial(record.task),
    train,
    val,
    lr,
    plannedSteps: null,
    divergence: null,
    record: null,
    command,
  };
}

function failure(task: Task, { format, numerics }: Plan, message: string): FailureRecord {
  return { format, numerics, id: task.id, task, finished_at: "", status: "failed", cause: "error", message };
}
