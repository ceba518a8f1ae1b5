/**
 * One JSON line on the standard output of `python -m yardstick PLAN`.
 * That command exits with 0 (all done), 1 (a task failed), 2 (refused) or 3 (stopped with work left).
 */
export type WorkerEvent =
  /** The names of the tasks that this command will try. */
  | { event: "plan"; tasks: string[]; device: string }
  | { event: "start"; task: string }
  | { event: "progress"; task: string; step: number; loss: number | null; tokens_per_s: number | null }
  /** `stopped`: a deadline or signal came first; a long run has left a checkpoint. */
  | { event: "done"; task: string; status: "ok" | "failed" | "skipped" | "stopped"; message?: string }
  | { event: "note"; message: string }
  /** Bad input, found before any training. */
  | { event: "refused"; message: string };
