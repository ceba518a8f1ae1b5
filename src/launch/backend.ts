import { digest } from "../core/identity";
import type { Task } from "../core/plan";
import { mayUseFlashoptim } from "../core/tasks";
import type { RunnableStudy } from "../design/study";
import type { Work } from "../design/work";
import { writeIfChanged } from "../files/write";
import { sum } from "../stats/moments";
import type { Workload } from "../workloads/workload";
import type { WorkerEvent } from "./events";
import { listExtras, setUpSupervisor, setUpTraining } from "./python/extras";
import type { Python, SetupOptions } from "./python/interpreter";

export interface BackendOptions {
  /** Local: the most runs at once. Default: one for each GPU, or for each CPU core. */
  workers?: number;
  /** Local: seconds after which running runs checkpoint and stop. */
  deadlineS?: number;
  /** Spend money without asking. */
  yes?: boolean;
  /** Return once a cluster has taken the work. */
  detach?: boolean;
}

/** A round for a backend, which runs its `missing` tasks. Results count once they lie in `runs/` and `probes/`. */
export interface Job extends Work, BackendOptions {
  study: RunnableStudy;
  /** The study's folder, with the plan, shards and sources in place. A backend keeps its own state in `.work/`. */
  out: string;
  /** Aborted on an interrupt. */
  signal: AbortSignal;
  /** Feeds the progress display; a `refused` event makes the command exit with 2. */
  onEvent(event: WorkerEvent): void;
  note(message: string): void;
}

/**
 * Where tasks run. One backend takes all the rounds of a call. `detached`: the work goes on elsewhere, and
 * running the study again attaches to it. `crashed`: the supervisor itself died, so the tasks that it left
 * have no record of why.
 */
export type Backend = (job: Job) => Promise<"ended" | "detached" | "crashed">;

/** Gives each round a Python that has all it needs. Rounds with the same needs are set up once. */
export function pythonForRounds(gpu: SetupOptions["gpu"]): (job: Job) => Promise<Python> {
  const ready = new Map<string, Python>();
  return async (job) => {
    const options = { gpu, signal: job.signal, onMessage: job.note };
    const flash = job.missing.some(mayUseFlashoptim);
    const extras = listExtras(job.study, job);
    const needs = digest([extras, flash]);
    const setUp = () =>
      job.workload.isExternal ? setUpSupervisor(options) : setUpTraining(extras, flash, options);
    const python = ready.get(needs) ?? (await setUp());
    ready.set(needs, python);
    return python;
  };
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
