/** Which results a folder holds. A task's files are found by the identity that ends their names. */

import { closeSync, existsSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Task } from "../core/plan";
import type { RunRecord, TaskRecord } from "../core/records";
import { checkFormat } from "../files/format";
import { readJsonIfWhole } from "../files/read";
import { writeIfChanged } from "../files/write";

const TASK_FILE = /^([\w-]*-([0-9a-f]{16}))\.(json|csv|pt)$/;

const CHECKPOINTS = ".work/checkpoints";
const TAIL_BYTES = 512;

/** The file stem that each identity has in a folder. An arm may have had another name when it ran. */
export function indexStems(folder: string): Map<string, string> {
  const matches = [CHECKPOINTS, "runs", "probes"]
    .map((part) => join(folder, part))
    .flatMap((path) => (existsSync(path) ? readdirSync(path).sort() : []))
    .map((file) => TASK_FILE.exec(file))
    .filter((match) => match !== null);
  const recordsLast = matches.sort((a, b) => Number(a[3] === "json") - Number(b[3] === "json"));
  return new Map(recordsLast.map(([, stem = "", id = ""]) => [id, stem]));
}

type Named = Pick<Task, "kind" | "name" | "id">;

export function taskFile(folder: string, task: Named, extension: "json" | "csv" | "log" | "pt"): string {
  const part = extension === "pt" ? CHECKPOINTS : task.kind === "run" ? "runs" : "probes";
  return join(folder, part, `${task.name}.${extension}`);
}

/** Whether a curve ends in a whole row for its last step. Only its end is read: a study may have millions of rows. */
function reachesLastStep(csv: string, steps: number): boolean {
  const stats = statSync(csv, { throwIfNoEntry: false });
  if (!stats?.isFile()) return false;
  const tail = Buffer.alloc(Math.min(stats.size, TAIL_BYTES));
  const file = openSync(csv, "r");
  try {
    readSync(file, tail, 0, tail.length, stats.size - tail.length);
  } finally {
    closeSync(file);
  }
  const [lastRow = "", rest] = tail.toString().split("\n").slice(-2);
  return rest === "" && lastRow.startsWith(steps === 0 ? "step," : `${steps - 1},`);
}

/** A task's result or failure; null if it has neither, or its files are not all there. */
export function readRecord(folder: string, task: Named): TaskRecord | null {
  const file = taskFile(folder, task, "json");
  const record = readJsonIfWhole(file) as TaskRecord | null;
  checkFormat(record, file);
  if (record?.id !== task.id) return null;
  const isRunResult = task.kind === "run" && record.status === "ok";
  return isRunResult && !reachesLastStep(taskFile(folder, task, "csv"), (record as RunRecord).steps)
    ? null
    : record;
}

/** Makes `.work/`, which git then ignores by itself. */
export function makeWorkFolder(out: string): void {
  writeIfChanged(join(out, ".work", ".gitignore"), "*\n");
}
