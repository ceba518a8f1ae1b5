import type { Plan, Task } from "../core/plan";
import { writeIfChanged } from "../files/write";
import { sum } from "../stats/moments";
import type { Workload } from "../workloads/workload";
import type { WorkerEvent } from "./events";
import type { Extras } from "./python/extras";

/** A round of work for a backend. Results count once they lie in `runs/` and `probes/` under `out`. */
export interface Job extends Extras {
  /** The study's folder, absolute. A backend keeps its own state under `.work/` there. */
  out: string;
  /** As in `plan.json` there. Its shards and sources are in place. */
  plan: Plan;
  workload: Workload;
  /** The tasks to run: those asked for that have no result yet. Never empty. */
  tasks: Task[];
  /** Another round may follow. */
  more: boolean;
  /** Spend money without asking. */
  yes: boolean;
  /** Return once the work is submitted. */
  detach: boolean;
  /** Aborted on an interrupt. */
  signal: AbortSignal;
  /** Feeds the progress display; a `refused` event makes the command exit with 2. */
  onEvent(event: WorkerEvent): void;
  /** Writes a folder that Python alone can run once it has the shards, and gives that folder's plan. */
  exportTo(folder: string): Plan;
  /** Takes in the results and checkpoints of such a folder, or of a `.tar.gz` of it. */
  mergeFrom(path: string): Promise<unknown>;
}

/**
 * Where tasks run. One backend takes all the rounds of a call. `detached`: the work goes on elsewhere, and
 * running the study again attaches to it. `crashed`: the supervisor itself died, so the tasks that it left
 * have no record of why.
 */
export type Backend = (job: Job) => Promise<"ended" | "detached" | "crashed">;

export function note({ onEvent }: Pick<Job, "onEvent">, message: string): void {
  onEvent({ event: "note", message });
}

/** How many GPUs a task takes; null if it takes one where there is one. */
export const gpusOf = (task: Task): number | null => ("gpus" in task ? task.gpus : null) ?? null;

/** Whether those of the tasks that are made for a GPU would keep a CPU core for hours. */
export function isSlowOnCpu(workload: Workload, tasks: Task[]): boolean {
  const costs = tasks.map((task) => workload.cost(task, false)).filter(({ wantsGpu }) => wantsGpu);
  return sum(costs.map(({ seconds }) => seconds)) > 2 * 3600;
}

/** For `python -m yardstick PLAN --only @FILE`. Thousands of names overflow a command line. */
export function writeNames(file: string, names: string[]): void {
  writeIfChanged(file, names.map((name) => `${name}\n`).join(""));
}
