import { lstatSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { decisiveSettings, digest } from "../core/identity";
import type { Task } from "../core/plan";
import type { TaskRecord } from "../core/records";
import { isInside } from "../files/places";
import { copyWhole } from "../files/write";
import { type Extension, indexStems, readRecord, readTask, setAsideIfDamaged, taskFile } from "./store";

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

const fileOf = ({ folder, task }: Side, extension: Extension): string => taskFile(folder, task, extension);

/** Null for anything but a plain file: a link in a folder from elsewhere could point anywhere. */
function modifiedAt(file: string): Date | null {
  const stats = lstatSync(file, { throwIfNoEntry: false });
  return stats?.isFile() ? stats.mtime : null;
}

function copyFile(source: string, target: string): void {
  const modified = modifiedAt(source);
  if (!modified) return;
  copyWhole(source, target);
  utimesSync(target, modified, modified);
}

function copyFiles(from: Side, to: Side, extensions: Extension[]): void {
  for (const extension of extensions) copyFile(fileOf(from, extension), fileOf(to, extension));
}

function keptBy(record: TaskRecord): string[] {
  return "kept" in record ? Object.keys(record.kept) : [];
}

/** The record alone marks a result, so it goes last. */
function copyResult(from: Side, to: Side, record: TaskRecord): void {
  setAsideIfDamaged(to.folder, to.task);
  rmSync(fileOf(to, "out"), { recursive: true, force: true });
  for (const path of keptBy(record)) copyFile(join(fileOf(from, "out"), path), join(fileOf(to, "out"), path));
  copyFiles(from, to, ["csv", "log", "json"]);
  rmSync(fileOf(to, "pt"), { force: true });
}

function isSameTask(record: TaskRecord, task: Task): boolean {
  try {
    return digest(decisiveSettings(record.task)) === digest(decisiveSettings(task));
  } catch {
    return false;
  }
}

function findFault(record: TaskRecord, side: Side): string | null {
  if ("steps" in record && !modifiedAt(fileOf(side, "csv"))) return "its CSV is a link";
  const isLinked = (path: string): boolean => !isInside(join(fileOf(side, "out"), path), side.folder);
  if (keptBy(record).some(isLinked)) return "its logs are links";
  return isSameTask(record, side.task) ? null : "its settings are not those of its identity";
}

function hasNewerCheckpoint(from: Side, to: Side): boolean {
  const [theirs, ours] = [from, to].map((side) => modifiedAt(fileOf(side, "pt")));
  return theirs != null && (ours == null || theirs > ours);
}

function transferTask(from: Side, to: Side, transfer: Transfer, withCheckpoint: boolean): void {
  const ours = readRecord(to.folder, to.task);
  if (ours?.status === "ok") return void transfer.kept.push(to.task);
  const file = fileOf(from, "json");
  if (modifiedAt(file)) {
    const { record: theirs, damage } = readTask(from.folder, from.task) ?? {};
    const reason = theirs ? findFault(theirs, from) : damage;
    if (reason) {
      transfer.rejected.push({ file, reason });
    } else if (theirs?.status === "ok") {
      copyResult(from, to, theirs);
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
