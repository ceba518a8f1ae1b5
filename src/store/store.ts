/** Which results a folder holds, and the one rule for when a task is done. */

import { lstatSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { orNull } from "../core/errors";
import type { Task } from "../core/plan";
import { type CommandRecord, FailureRecord, RESULT_RECORDS, type TaskRecord } from "../core/records";
import { isTrial } from "../core/tasks";
import { writeIfChanged, writeInto } from "../files/write";
import { attemptsIn } from "./attempts";
import { type Curves, readCurveFile } from "./curve-file";
import { conform, Damage, listFiles, readStored } from "./files";

const TASK_FILE = /^([\w-]*-([0-9a-f]{16}))\.(json|csv|pt)$/;
const CHECKPOINTS = ".work/checkpoints";

type Named = Pick<Task, "kind" | "name" | "id">;

/** `out` is the folder of a command's logs. */
export type Extension = "json" | "csv" | "log" | "out" | "attempts" | "pt";

export function taskFile(folder: string, task: Named, extension: Extension): string {
  const part = extension === "pt" ? CHECKPOINTS : isTrial(task) ? "runs" : "probes";
  return join(folder, part, `${task.name}.${extension}`);
}

/** What any record starts with. */
const Head = z.looseObject({ id: z.string(), status: z.enum(["ok", "failed", "skipped"]) });

/** Undefined if there is no such record, or it is damaged. */
export function readHead(folder: string, stem: string): z.infer<typeof Head> | undefined {
  try {
    const read = (part: string) => readStored(join(folder, part, `${stem}.json`), Head);
    return read("runs") ?? read("probes") ?? undefined;
  } catch (error) {
    if (!(error instanceof Damage)) throw error;
  }
}

/** The file stem that each identity has in a folder. An arm may have had another name, or several, when it ran. */
export function indexStems(folder: string): Map<string, string> {
  const matches = [CHECKPOINTS, "runs", "probes"]
    .flatMap((part) => listFiles(join(folder, part)))
    .map((file) => TASK_FILE.exec(file))
    .filter((match) => match !== null)
    .sort((a, b) => Number(a[3] === "json") - Number(b[3] === "json"));
  const stems = new Map<string, string>();
  for (const [, stem = "", id = ""] of matches) {
    const other = stems.get(id) ?? stem;
    if (other === stem || readHead(folder, other)?.status !== "ok") stems.set(id, stem);
  }
  return stems;
}

/** What a folder holds for a task: a record, with a run's curves; or why its files cannot be trusted. */
interface Stored {
  record?: TaskRecord;
  curves?: Curves;
  /** The folders of a command's unfinished tries. */
  attempts?: string[];
  damage?: string;
  file(extension: Extension): string;
}

function checkKept(folder: string, kept: CommandRecord["kept"]): void {
  for (const [path, bytes] of Object.entries(kept)) {
    const stats = path.split("/").includes("..") ? null : orNull(() => lstatSync(join(folder, path)));
    if (!stats?.isFile()) throw new Damage(`its log ${path} is missing`);
    if (stats.size !== bytes) throw new Damage(`its log ${path} has ${stats.size} bytes, not ${bytes}`);
  }
}

/** Null if the folder has no record of this task. The record's `task` is the one that it ran as. */
export function readTask(folder: string, task: Named, withCurves = false): Stored | null {
  const file: Stored["file"] = (extension) => taskFile(folder, task, extension);
  try {
    const head = readStored(file("json"), Head);
    if (!head) return null;
    if (head.id !== task.id) throw new Damage("it is another task's record");
    const schema: z.ZodType<object> = head.status === "ok" ? RESULT_RECORDS[task.kind] : FailureRecord;
    const record = { ...conform(schema, head), task: head.task } as TaskRecord;
    const { paths, failures } = attemptsIn(file("attempts"), head);
    if (failures.length > 0) record.attempts = failures;
    if ("kept" in record) checkKept(file("out"), record.kept);
    if (!("evals" in record)) return { file, record, attempts: paths };
    return { file, record, curves: readCurveFile(file("csv"), record, withCurves) };
  } catch (error) {
    if (error instanceof Damage) return { file, damage: error.message };
    throw error;
  }
}

/** A task's result or failure; null if it has neither, or its files are damaged. */
export function readRecord(folder: string, task: Named): TaskRecord | null {
  return readTask(folder, task)?.record ?? null;
}

export interface Finder {
  folders: string[];
  /** The file stem of each identity that the folders have any file of. */
  stems: Map<string, string>;
  /** A result in one folder wins over anything in another. */
  find(task: Named, withCurves?: boolean): Stored | null;
}

/** Looks tasks up by their identity. It remembers what it saw, so make another when the folders have changed. */
export function finderOf(folders: string[]): Finder {
  const indexed = folders.map((folder) => ({ folder, stems: indexStems(folder) }));
  const seen = new Map<string, Stored | null>();
  const search = (task: Named, withCurves: boolean): Stored | null => {
    let first: Stored | null = null;
    for (const { folder, stems } of indexed) {
      const stored = readTask(folder, { ...task, name: stems.get(task.id) ?? task.name }, withCurves);
      if (stored?.record?.status === "ok") return stored;
      first ??= stored;
    }
    return first;
  };
  const find: Finder["find"] = (task, withCurves = false) => {
    const key = `${task.id} ${withCurves}`;
    if (!seen.has(key)) seen.set(key, search(task, withCurves));
    return seen.get(key) ?? null;
  };
  return { folders, stems: new Map(indexed.toReversed().flatMap(({ stems }) => [...stems])), find };
}

/** Makes `.work/`, which git then ignores by itself. */
export function makeWorkFolder(out: string): void {
  writeIfChanged(join(out, ".work", ".gitignore"), "*\n");
}

/** Moves a damaged result to `.work/damaged/`. Python checks less than we do, and might take it for done. */
export function setAsideIfDamaged(folder: string, task: Named): void {
  if (!readTask(folder, task)?.damage) return;
  makeWorkFolder(folder);
  for (const extension of ["csv", "out", "json"] as const) {
    const file = taskFile(folder, task, extension);
    const target = join(folder, ".work", "damaged", `${task.name}.${extension}`);
    if (!lstatSync(file, { throwIfNoEntry: false })) continue;
    writeInto(target, () => rmSync(target, { recursive: true, force: true }));
    writeInto(target, () => renameSync(file, target));
  }
}
