/** A folder left by the original driver, opened as a study. */

import { readdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { orNull } from "../core/errors";
import type { Cell, TextTable } from "../core/figure";
import type { Results } from "../core/results";
import { pairKey } from "../core/tasks";
import { isFolder, type JsonObject } from "../files/read";
import { distinct } from "../stats/words/numbers";
import { isDriverFile, isRunSummary, readJsonFile, readRunFolder } from "./run-files";
import { toResults, toRun } from "./runs";

const REFERENCE = "ref";
const RUN_NAME = /^(.+)_s(\d+)$/;
const RUN_FIELDS = ["name", "size", "steps", "final_loss", "val_loss", "diverged", "peak_bytes", "elapsed_s"];

/** True for a folder without a study of its own that has the driver's files or a run's summary. */
export function isOriginFolder(dir: string): boolean {
  if (!isFolder(dir)) return false;
  const files = readdirSync(dir).filter((file) => file.endsWith(".json"));
  if (files.includes("study.json") || files.includes("plan.json")) return false;
  const isOwn = (document: unknown) => isDriverFile(document) || isRunSummary(document);
  return files.some((file) => isOwn(orNull(() => readJsonFile(join(dir, file)))));
}

/** Its runs as a finished study. What the folder does not record stays empty, and `notes` says so. */
export function loadOriginFolder(dir: string): Results {
  const { runs: found, summaries, probes, failures, environment, notes } = readRunFolder(dir);
  const runs = found.map((run) => {
    const label = run.name as string;
    // A run without a summary still has the driver's name, such as ref_s0.
    const [, arm = label, seed = null] = RUN_NAME.exec(label) ?? [];
    const named = (name: string) => run.series.find(({ metric }) => metric.toLowerCase() === name);
    const known = { arm, pairKey: seed && pairKey(Number(seed)), ...run };
    return toRun(known, label, named("loss"), named("val_loss"));
  });
  const names = distinct(runs.map((run) => run.arm));
  const reference = names.includes(REFERENCE) ? REFERENCE : null;
  const arms = names.filter((name) => name !== REFERENCE).map((name) => ({ name, reference }));
  if (reference) arms.unshift({ name: REFERENCE, reference: null });
  else notes.push(`There is no run of the arm ${REFERENCE}, and so no verdict.`);
  notes.push(...caveats(summaries, probes, names));
  const absent = failures.map(({ name, status }) => ({
    label: name,
    arm: RUN_NAME.exec(name)?.[1] ?? name,
    reason: status,
  }));
  const versions = Object.entries(environment).map(([name, value]) => ({ name, value }));
  const ownSummary = "Each run's own summary. Losses at different steps cannot be compared.";
  const tables = [
    ...tableOf("Imported runs", ownSummary, summaries, RUN_FIELDS),
    ...tableOf("Imported memory probes", "The fields as the probe wrote them.", probes),
    ...tableOf("Failed and skipped", "As the driver recorded them.", failures),
    ...tableOf("Imported environment", "As the driver recorded it.", versions),
  ];
  return { ...toResults(basename(resolve(dir)), arms, runs), notes, absent, tables, imported: true };
}

function caveats(summaries: JsonObject[], probes: JsonObject[], arms: string[]): string[] {
  // A summary with a format version is from Yardstick's trainer, which has none of the original's faults.
  const faults = [
    "The original driver gives every run the same data order, so its seeds differ in initial weights only and understate seed noise.",
    "Its runs end on a time budget that includes compilation, so their final losses are at different steps and their times are not speeds.",
    arms.includes("linear") &&
      "The original trainer's linear arm trains as flash does, because flashoptim's fused kernel ignores its override.",
  ];
  return [
    "These runs were imported. Their corpus, full settings and stored bytes were not recorded, so none of these is checked.",
    probes.length > 0
      ? "The probes are shown as they were written: what their fields measure is not recorded."
      : "The folder has no memory probes.",
    ...(summaries.every((summary) => "format" in summary) ? [] : faults.filter((fault) => fault !== false)),
  ];
}

const toCell = (value: unknown) =>
  (value && typeof value === "object" ? JSON.stringify(value) : (value ?? null)) as Cell;

function tableOf(title: string, caption: string, records: JsonObject[], fields?: string[]): TextTable[] {
  const columns = fields ?? distinct(records.flatMap(Object.keys));
  const rows = records.map((record) => columns.map((name) => toCell(record[name])));
  return rows.length > 0 ? [{ kind: "table", title, caption, warnings: [], table: { columns, rows } }] : [];
}
