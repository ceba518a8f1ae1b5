import { constants, copyFileSync, lstatSync, renameSync, rmSync, utimesSync } from "node:fs";
import { decisiveSettings, digest } from "../core/identity";
import type { Task } from "../core/plan";
import type { TaskRecord } from "../core/records";
import { writeInto } from "../files/write";
import { indexStems, readRecord, taskFile } from "./store";

/** What became of each task that the source folder has files for. */
export interface Transfer {
  results: Task[];
  failures: Task[];
  checkpoints: Task[];
  /** The target had a result already, and keeps it. */
  kept: Task[];
  rejected: { file: string; reason: string }[];
}

interface Side {
  folder: string;
  task: Task;
}

/** Null for anything but a plain file: a link in a folder from elsewhere could point anywhere. */
function modifiedAt(file: string): Date | null {
  const stats = lstatSync(file, { throwIfNoEntry: false });
  return stats?.isFile() ? stats.mtime : null;
}

function copyFiles(from: Side, to: Side, extensions: Parameters<typeof taskFile>[2][]): void {
  for (const extension of extensions) {
    const source = taskFile(from.folder, from.task, extension);
    const target = taskFile(to.folder, to.task, extension);
    const modified = modifiedAt(source);
    if (!modified) continue;
    const partial = `${target}.${process.pid}.partial`;
    writeInto(target, () => {
      try {
        copyFileSync(source, partial, constants.COPYFILE_FICLONE);
        utimesSync(partial, modified, modified);
        renameSync(partial, target);
      } finally {
        rmSync(partial, { force: true });
      }
    });
  }
}

function isSameTask(record: TaskRecord, task: Task): boolean {
  try {
    return digest(decisiveSettings(record.task)) === digest(decisiveSettings(task));
  } catch {
    return false;
  }
}

function findFault(record: TaskRecord | null, { folder, task }: Side): string | null {
  if (!record) return "it or its CSV is cut short or missing, or it is another task's record";
  if ("steps" in record && !modifiedAt(taskFile(folder, task, "csv"))) return "its CSV is a link";
  return isSameTask(record, task) ? null : "its settings are not those of its identity";
}

function hasNewerCheckpoint(from: Side, to: Side): boolean {
  const [theirs, ours] = [from, to].map(({ folder, task }) => modifiedAt(taskFile(folder, task, "pt")));
  return theirs != null && (ours == null || theirs > ours);
}

function transferTask(from: Side, to: Side, transfer: Transfer, withCheckpoint: boolean): void {
  const ours = readRecord(to.folder, to.task);
  if (ours?.status === "ok") return void transfer.kept.push(to.task);
  const file = taskFile(from.folder, from.task, "json");
  if (modifiedAt(file)) {
    const theirs = readRecord(from.folder, from.task);
    const reason = findFault(theirs, from);
    if (reason) {
      transfer.rejected.push({ file, reason });
    } else if (theirs?.status === "ok") {
      // The record alone marks a result, so it goes last.
      copyFiles(from, to, ["csv", "log", "json"]);
      rmSync(taskFile(to.folder, to.task, "pt"), { force: true });
      return void transfer.results.push(to.task);
    } else if (theirs && (!ours || theirs.finished_at > ours.finished_at)) {
      copyFiles(from, to, ["log", "json"]);
      transfer.failures.push(to.task);
    }
  }
  if (withCheckpoint && hasNewerCheckpoint(from, to)) {
    copyFiles(from, to, ["log", "pt"]);
    transfer.checkpoints.push(to.task);
  }
}

/** Copies what one folder has for these tasks into another. A result that is there is never replaced. */
export function transferResults(
  from: string,
  to: string,
  tasks: Task[],
  options: { checkpoints: boolean },
): Transfer {
  const transfer: Transfer = { results: [], failures: [], checkpoints: [], kept: [], rejected: [] };
  const stems = indexStems(from);
  for (const task of tasks) {
    const name = stems.get(task.id);
    if (!name) continue;
    transferTask(
      { folder: from, task: { ...task, name } },
      { folder: to, task },
      transfer,
      options.checkpoints,
    );
  }
  return transfer;
}
