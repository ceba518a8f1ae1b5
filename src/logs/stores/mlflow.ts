/** MLflow's file store, with a folder for each run and a text file for each metric, and its SQLite database. */

import { basename, dirname, join, relative, sep } from "node:path";
import type { Database } from "node-sqlite3-wasm";
import { filesAt } from "../../corpus/patterns";
import { isFile, readIfPresent } from "../../files/read";
import { decodeText, readText } from "../../files/text";
import { quote, refusal } from "../messages";
import { byName } from "../names";
import { CUT_SHORT, type Draft, draft, FAILED, type Reading } from "./reading";
import { select, withDatabase } from "./sqlite";

/** Time in milliseconds, value and step, and then a dataset's name and digest if there is one. */
const METRIC_LINE = /^(\d+) (-?(?:\d+\.?\d*(?:e[-+]?\d+)?|inf)|nan)(?: (-?\d+)(?: .+ \S+)?)?$/i;
const DELETED = "Left out, as they were deleted in MLflow";

/** A list of three numbers that starts with a time of this century is no other kind of log. */
export function isMetricFile(head: Buffer): boolean {
  const [, time, , step] = METRIC_LINE.exec(decodeText(head).trimStart().split("\n")[0]?.trim() ?? "") ?? [];
  return time?.length === 13 && step !== undefined;
}

/** A logged model's folder has the same layout, but no run id. */
export const isRunFolder = (dir: string): boolean =>
  /^run_(?:id|uuid):/m.test(String(readIfPresent(join(dir, "meta.yaml"))));

/** The run whose `metrics` folder holds this path. */
export function runAbove(path: string): string | undefined {
  const parent = dirname(path);
  if (basename(path) === "metrics" && isRunFolder(parent)) return parent;
  return parent === path ? undefined : runAbove(parent);
}

const filesIn = (path: string) => filesAt(path).filter(isFile);
/** A key with slashes is a path of folders. */
const keyOf = (folder: string, file: string) => relative(folder, file).replaceAll(sep, "/");

function readMeta(dir: string): Record<string, string | undefined> {
  const file = join(dir, "meta.yaml");
  if (!isFile(file)) return {};
  const yaml = require("yaml") as typeof import("yaml");
  const document = yaml.parseDocument(readText(file), { schema: "failsafe" });
  if (document.errors.length === 0) return Object(document.toJS());
  throw refusal({ file }, "this is not valid YAML. Copy the run again.");
}

function readMetric(file: string, name: string, run: Draft, reading: Reading): void {
  const lines = readText(file).split("\n");
  let [before, last] = [Number.NaN, Number.NaN];
  for (const [at, line] of lines.entries()) {
    if (!line.trim()) continue;
    const [, time, value, step = 0] = METRIC_LINE.exec(line.trim()) ?? [];
    // MLflow ends each line. Without its end, the step may have lost digits: it must follow on from the others.
    const followsOn = Number(step) > last && Number(step) - last <= last - before;
    if (at === lines.length - 1 && !followsOn) return void reading.noteFile(CUT_SHORT, file);
    if (value === undefined) {
      const what = `line ${at + 1} is ${quote(line)}, where MLflow writes a time, a value and a step`;
      throw refusal({ file }, `${what}. Mend or remove it.`);
    }
    [before, last] = [last, Number(step)];
    reading.add(run, last, name, Number(value.replace(/inf/i, "Infinity")), Number(time));
  }
}

/** `path` is a run's folder, or some of its metrics, or a metric file that was copied out of one. */
function readRun(path: string, reading: Reading): Draft[] {
  const dir = isRunFolder(path) ? path : runAbove(path);
  const run = draft(basename(dirname(path)));
  if (!dir) {
    // Copies in one folder are told apart by a prefix, as in `adamw-0-val_loss`.
    const [, prefix, key = basename(path)] =
      /^(.+)-((?:train|val|eval|test)[a-z]*_\w+)$/.exec(basename(path)) ?? [];
    run.name = prefix ?? run.name;
    readMetric(path, key, run, reading);
    return [run];
  }
  const meta = readMeta(dir);
  const nameTag = join(dir, "tags", "mlflow.runName");
  run.id = basename(dir);
  run.name = meta.run_name || (isFile(nameTag) && readText(nameTag).trim()) || run.id;
  run.group = readMeta(dirname(dir)).name;
  if (meta.lifecycle_stage === "deleted" && path !== reading.root) {
    reading.note(DELETED, run.name);
    return [];
  }
  // FAILED and KILLED.
  if (meta.status === "4" || meta.status === "5") reading.note(FAILED, run.name);
  const [params, metrics] = [join(dir, "params"), join(dir, "metrics")];
  for (const file of filesIn(params)) run.settings.set(keyOf(params, file), readText(file).trim());
  for (const file of filesIn(path === dir ? metrics : path))
    readMetric(file, keyOf(metrics, file), run, reading);
  return [run];
}

export const readMlflowFiles = (paths: string[], reading: Reading) =>
  paths.flatMap((path) => readRun(path, reading)).sort((a, b) => byName(a.name, b.name));

export const readMlflowDatabases = (files: string[], reading: Reading) =>
  files.flatMap((file) => withDatabase(file, (database) => readDatabase(database, reading)));

const RUNS = `
  SELECT run_uuid, experiments.name, status,
    coalesce(nullif(runs.name, ''),
      (SELECT value FROM tags WHERE run_uuid = runs.run_uuid AND key = 'mlflow.runName'), run_uuid) AS title,
    'deleted' IN (runs.lifecycle_stage, experiments.lifecycle_stage) AS deleted
  FROM runs LEFT JOIN experiments USING (experiment_id) ORDER BY start_time`;
type RunRow = [string, string, string, string, number];
const PARAMS = "SELECT run_uuid, key, value FROM params";
const METRICS = "SELECT run_uuid, key, step, value, is_nan FROM metrics ORDER BY rowid";
type MetricRow = [string, string, number, number, number];

function readDatabase(database: Database, reading: Reading): Draft[] {
  const runs = new Map<string, Draft>();
  for (const [id, group, status, name, deleted] of select<RunRow>(database, RUNS)) {
    if (deleted) reading.note(DELETED, name);
    else runs.set(id, { ...draft(name), id, group });
    if (!deleted && (status === "FAILED" || status === "KILLED")) reading.note(FAILED, name);
  }
  for (const [id, key, value] of select<[string, string, string]>(database, PARAMS))
    runs.get(id)?.settings.set(key, value);
  for (const [id, key, step, value, isNan] of select<MetricRow>(database, METRICS)) {
    const run = runs.get(id);
    // MLflow stores NaN as 0 with a flag, and an infinity as the largest finite number.
    const stored = Math.abs(value) === Number.MAX_VALUE ? value * 2 : Number(value);
    if (run) reading.add(run, Number(step), key, isNan ? Number.NaN : stored);
  }
  return [...runs.values()];
}
