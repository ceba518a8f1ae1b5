import type { Task } from "../core/plan";
import { labelTask } from "../core/tasks";
import { readRecord, taskFile } from "../store/store";
import type { WorkerEvent } from "./events";

interface Failure {
  /** `skipped`: the job's budget left it no time. */
  status: "failed" | "skipped";
  message: string;
}

/** What became of the tasks that had no result. */
export interface Tally {
  ran: number;
  /** They are tried again next time. */
  failures: (Failure & { id: string; task: string; log: string })[];
  /** Neither done nor failed. */
  left: number;
}

/** Results are counted from the files. A failure may show in an event alone: a full disk takes no record. */
export function startTally(out: string, tasks: Task[]): { note(event: WorkerEvent): void; count(): Tally } {
  const failedBefore = new Map(tasks.map((task) => [task, readRecord(out, task)?.finished_at]));
  const told = new Map<string, Failure>();
  return {
    note(event) {
      if (event.event !== "done" || event.status === "ok" || event.status === "stopped") return;
      told.set(event.task, { status: event.status, message: event.message ?? "" });
    },
    count() {
      const tally: Tally = { ran: 0, failures: [], left: 0 };
      for (const task of tasks) {
        const record = readRecord(out, task);
        if (record?.status === "ok") {
          tally.ran += 1;
          continue;
        }
        const failure =
          record && record.finished_at !== failedBefore.get(task) ? record : told.get(task.name);
        if (!failure) tally.left += 1;
        else {
          const { status, message } = failure;
          tally.failures.push({
            id: task.id,
            task: labelTask(task),
            status,
            message,
            log: taskFile(out, task, "log"),
          });
        }
      }
      return tally;
    },
  };
}
