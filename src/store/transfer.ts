import { constants, cpSync, existsSync, lstatSync, renameSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { decisiveSettings, digest } from "../core/identity";
import type { Task } from "../core/plan";
import type { TaskRecord } from "../core/records";
import { isFolder, isInside } from "../files/places";
import { copyWhole, writeIfChanged, writeInto } from "../files/write";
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

/** Copies a run's `weights/NAME/` whole, or not at all. A run is done without it. */
function copyWeights(from: string, name: string, to: string, newName: string): void {
  const [source, target] = [join(from, "weights", name), join(to, "weights", newName)];
  if (!isFolder(source) || !isInside(source, from) || existsSync(target)) return;
  writeIfChanged(join(to, "weights", ".gitignore"), "*\n");
  const partial = `${target}.partial`;
  writeInto(target, () => {
    rmSync(partial, { recursive: true, force: true });
    const filter = (path: string): boolean => !lstatSync(path).isSymbolicLink();
    cpSync(source, partial, { recursive: true, filter, mode: constants.COPYFILE_FICLONE });
    if (existsSync(partial)) renameSync(partial, target);
  });
}

function isSameTask(record: TaskRecord, task: Task): boolean {
  try {
    return digest(decisiveSettings(record.task)) === digest(decisiveSettings(task));
  } catch {
    return false;
  }
}

/** `theirs` is the task under the name that it has in `from`. */
function* transferTask(
  from: string,
  theirs: Task,
  to: string,
  task: Task,
  withCheckpoint: boolean,
): Generator<Outcome> {
  const source = (extension: Extension, ...path: string[]) =>
    join(taskFile(from, theirs, extension), ...path);
  const target = (extension: Extension, ...path: string[]) => join(taskFile(to, task, extension), ...path);
  const copy = (...extensions: Extension[]): void => {
    for (const extension of extensions) copyFile(source(extension), target(extension));
  };
  const ours = readRecord(to, task);
  const carryWeights = () => copyWeights(from, theirs.name, to, task.name);
  if (ours?.status === "ok") {
    // Weights may come later than their run's record, but another run's would not be these results'.
    if (existsSync(join(from, "weights")) && readRecord(from, theirs)?.finished_at === ours.finished_at)
      carryWeights();
    return yield "kept";
  }
  const { record, damage } = (modifiedAt(source("json")) && readTask(from, theirs)) || {};
  const logs = record && "kept" in record ? Object.keys(record.kept) : [];
  const reason =
    damage ||
    (record && "steps" in record && !modifiedAt(source("csv")) && "its CSV is a link") ||
    (logs.some((path) => !isInside(source("out", path), from)) && "its logs are links") ||
    (record && !isSameTask(record, theirs) && "its settings are not those of its identity");
  if (reason) {
    yield { file: source("json"), reason };
  } else if (record?.status === "ok") {
    setAsideIfDamaged(to, task);
    rmSync(target("out"), { recursive: true, force: true });
    for (const path of logs) copyFile(source("out", path), target("out", path));
    carryWeights();
    // The record alone marks a result, so it goes last.
    copy("csv", "log", "json");
    rmSync(target("pt"), { force: true });
    return yield "results";
  } else if (record && record.finished_at > (ours?.finished_at ?? "")) {
    copy("log", "json");
    yield "failures";
  }
  if (withCheckpoint && (modifiedAt(source("pt")) ?? 0) > (modifiedAt(target("pt")) ?? 0)) {
    copy("log", "pt");
    yield "checkpoints";
  }
}

/** Copies what one folder has for these tasks into another. A result that is there is never replaced. */
export function transferResults(
  from: string,
  to: string,
  tasks: Task[],
  { checkpoints = true } = {},
): [Task, Outcome][] {
  const stems = indexStems(from);
  return tasks.flatMap((task) => {
    const name = stems.get(task.id);
    const outcomes = name ? [...transferTask(from, { ...task, name }, to, task, checkpoints)] : [];
    return outcomes.map((outcome): [Task, Outcome] => [task, outcome]);
  });
}
