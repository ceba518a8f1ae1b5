import { constants, cpSync, existsSync, lstatSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { orNull } from "../core/errors";
import { decisiveSettings, digest } from "../core/identity";
import type { Task } from "../core/plan";
import type { TaskRecord } from "../core/records";
import { isTrial } from "../core/tasks";
import { isInside } from "../files/read";
import { copyWhole, putInPlace, writeIfChanged } from "../files/write";
import { listFiles } from "./files";
import { type Extension, indexStems, readRecord, readTask, setAsideIfDamaged, taskFile } from "./store";

/** What became of a task that the source folder has files for. `kept`: the target had a result already. */
export type Outcome = "results" | "failures" | "checkpoints" | "kept" | { file: string; reason: string };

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

/** Whether `source` is a folder within `from`, and no link, and its place at `target` is free. */
const isNewFolder = (from: string, source: string, target: string): boolean =>
  orNull(() => lstatSync(source))?.isDirectory() === true && isInside(source, from) && !existsSync(target);

/** Whole, or not at all. */
function copyFolder(source: string, target: string): void {
  const filter = (path: string): boolean => !lstatSync(path).isSymbolicLink();
  const options = { recursive: true, filter, mode: constants.COPYFILE_FICLONE };
  putInPlace(target, (partial) => cpSync(source, partial, options));
}

/** A run is done without its `weights/NAME/`. */
function copyWeights(from: string, name: string, to: string, newName: string): void {
  const [source, target] = [join(from, "weights", name), join(to, "weights", newName)];
  if (!isNewFolder(from, source, target)) return;
  writeIfChanged(join(to, "weights", ".gitignore"), "*\n");
  copyFolder(source, target);
}

/** Format 1 has no folder of attempts, so a failure in it would go with its record. */
function keepAsAttempt(folder: string, task: Task, record: TaskRecord | null, attempts: string): void {
  const file = (extension: Extension) => taskFile(folder, task, extension);
  if (record?.status !== "failed" || !isTrial(task)) return;
  if (!modifiedAt(file("json")) || existsSync(file("attempts"))) return;
  const place = (name: string) => join(attempts, digest(record), name);
  if (isNewFolder(folder, file("out"), place("out"))) copyFolder(file("out"), place("out"));
  copyFile(file("log"), place("output.log"));
  copyFile(file("json"), place("record.json"));
}

/** Null for a record's `task` that is no task at all. */
const setupOf = (task: Task): string | null => orNull(() => digest(decisiveSettings(task)));

type Route = { from: string; to: string; checkpoints: boolean };
type Transfer = [Task, Outcome];

/** `name` is the one that the task has in `from`. */
function* transferTask(task: Task, name: string, { from, to, checkpoints }: Route): Generator<Outcome> {
  const theirs = { ...task, name };
  const source = (extension: Extension, path = "") => join(taskFile(from, theirs, extension), path);
  const target = (extension: Extension, path = "") => join(taskFile(to, task, extension), path);
  const copy = (...extensions: Extension[]): void => {
    for (const extension of extensions) copyFile(source(extension), target(extension));
  };
  const ours = readRecord(to, task);
  const { record = null, damage } = (modifiedAt(source("json")) && readTask(from, theirs)) || {};
  // Whichever result stands, every attempt at it counts.
  keepAsAttempt(to, task, ours, target("attempts"));
  keepAsAttempt(from, theirs, record, target("attempts"));
  for (const one of listFiles(source("attempts"))) {
    const [tried, place] = [source("attempts", one), target("attempts", one)];
    if (isNewFolder(from, tried, place)) copyFolder(tried, place);
  }
  if (ours?.status === "ok") {
    // Weights may come later than their run's record, but another run's would not be these results'.
    if (record?.finished_at === ours.finished_at) copyWeights(from, name, to, task.name);
    return yield "kept";
  }
  const logs = record && "kept" in record ? Object.keys(record.kept) : [];
  const reason =
    damage ||
    (record && "steps" in record && !modifiedAt(source("csv")) && "its CSV is a link") ||
    (logs.some((path) => !isInside(source("out", path), from)) && "its logs are links") ||
    (record && setupOf(record.task) !== setupOf(task) && "its settings are not those of its identity");
  if (reason) {
    yield { file: source("json"), reason };
  } else if (record?.status === "ok") {
    setAsideIfDamaged(to, task);
    rmSync(target("out"), { recursive: true, force: true });
    for (const path of logs) copyFile(source("out", path), target("out", path));
    copyWeights(from, name, to, task.name);
    // The record alone marks a result, so it goes last.
    copy("csv", "log", "json");
    rmSync(target("pt"), { force: true });
    return yield "results";
  } else if (record && record.finished_at > (ours?.finished_at ?? "")) {
    copy("log", "json");
    yield "failures";
  }
  if (checkpoints && (modifiedAt(source("pt")) ?? 0) > (modifiedAt(target("pt")) ?? 0)) {
    copy("log", "pt");
    yield "checkpoints";
  }
}

/** Copies what one folder has for these tasks into another. A result that is there is never replaced. */
export function transferResults(from: string, to: string, tasks: Task[], checkpoints = true): Transfer[] {
  const stems = indexStems(from);
  return tasks.flatMap((task) => {
    const name = stems.get(task.id);
    const outcomes = name ? [...transferTask(task, name, { from, to, checkpoints })] : [];
    return outcomes.map((outcome): Transfer => [task, outcome]);
  });
}
