import type { Plan, Task } from "../core/plan";
import type { WorkerEvent } from "./events";

/** The work that a backend is given. Results count once they lie in `runs/` and `probes/` under `out`. */
export interface Job {
  /** The study's folder, absolute. A backend keeps its own state under `.work/` there. */
  out: string;
  /** `plan.json` in that folder; its shards and sources are in place. */
  planFile: string;
  plan: Plan;
  /** The tasks to run: those asked for that have no result yet. Never empty. */
  tasks: Task[];
  /** pip requirements beyond the pinned base and CUDA sets: the arms' packages. */
  requires: string[];
  /** A pip requirement to install without dependencies in place of the pinned flashoptim. */
  flashoptim: string | null;
  /** Spend money without asking. */
  yes: boolean;
  /** Return once the work is submitted. */
  detach: boolean;
  /** Aborted on an interrupt. */
  signal: AbortSignal;
  /** Feeds the progress display; a `refused` event makes the command exit with 2. */
  onEvent(event: WorkerEvent): void;
  /** Writes a folder that Python alone can run: `plan.json`, `yardstick/`, `requirements.txt`, sources. */
  exportTo(folder: string, options: { shards: boolean }): Promise<void>;
  /** Takes in the results and checkpoints of such a folder, or of a `.tar.gz` of it. */
  mergeFrom(path: string): Promise<void>;
}

/**
 * Where tasks run. `detached`: the work goes on elsewhere, and running the study again attaches to it.
 * `crashed`: the supervisor itself died, so the tasks that it left have no record of why.
 */
export type Backend = (job: Job) => Promise<"ended" | "detached" | "crashed">;
