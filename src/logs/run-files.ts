/**
 * Runs saved as `NAME.csv` and `NAME.json`, as Yardstick and the original trainer do, alone or in a folder with the
 * original driver's `results.json` and `mem_sweep.json`.
 */

import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import { RunRecord } from "../core/records";
import { toSeries } from "../core/results";
import { pairKey } from "../core/tasks";
import { isObject, type JsonObject } from "../files/read";
import { readText } from "../files/text";
import { readDelimited } from "./formats/delimited";
import { damagedJson } from "./formats/json";
import { type LogRun, nameSeries, type Request, renamed } from "./log";
import { attempt, checkLimit, refusal } from "./messages";
import { byName } from "./names";
import { parseJson } from "./numbers";
import { checkLines, openSource } from "./source";

const objectOrEmpty = (value: unknown): JsonObject => (isObject(value) ? value : {});

/** Here, unlike in other people's JSON, null is known to stand for a non-finite loss. */
const Loss = z.union([
  z.number(),
  z.null().transform(() => Number.NaN),
  z.enum(["NaN", "Infinity", "-Infinity"]).transform(Number),
]);

const Summary = z.object({
  arm: z.string(),
  init_seed: z.number(),
  steps: z.number(),
  val_loss: Loss,
  diverged: z.boolean().optional(),
  divergence: z.object({ onset: z.number(), stop: z.number() }).nullish(),
  evals: z.array(z.object({ step: z.number(), loss: Loss })).optional(),
  task: z
    .object({ role: z.enum(["seed", "repeat", "weights", "tune", "length"]), dataSeed: z.number() })
    .optional(),
});

/** Enough of a run's task to tell Yardstick's own summaries, which are whole records and let more mistakes be caught. */
const OwnRecord = RunRecord.extend({
  task: z.looseObject({
    kind: z.literal("run"),
    optimizer: z.looseObject({ kind: z.string() }),
    recipe: z.looseObject({}),
  }),
});

/** Under the original trainer's keys, and with the `record` that it may be. */
function summaryOf(document: JsonObject) {
  if (!OwnRecord.safeParse(document).success) return { ...document, record: null };
  const record = document as unknown as RunRecord;
  const { task, evals } = record;
  const known = { arm: task.arm, init_seed: task.initSeed, val_loss: evals.at(-1)?.loss ?? null };
  return { ...known, ...document, record };
}

export function isRunSummary(document: unknown): document is JsonObject {
  const summary = summaryOf(objectOrEmpty(document));
  return ["arm", "init_seed", "steps", "val_loss"].every((key) => key in summary);
}

export function readJsonFile(file: string): unknown {
  const document = parseJson(readText(file));
  if (document === null) throw damagedJson(file);
  return document;
}

/** Adds validation losses, arm, seed and divergence from a run's summary. */
export function addSummary(file: string, run: LogRun, document: JsonObject, notes: string[]): LogRun {
  const summary = summaryOf(document);
  const { data, error } = Summary.safeParse(summary);
  const [issue] = error?.issues ?? [];
  const cure = "Restore the file, or move it away.";
  if (!data) throw refusal({ file }, `${issue?.path.join(".")} is wrong (${issue?.message}). ${cure}`);
  const { arm, init_seed, steps, val_loss, diverged, divergence, evals = [], task } = data;
  const lastRow = run.series.find(({ metric }) => metric.toLowerCase() === "loss")?.steps.at(-1);
  const ends = `${basename(file)} gives ${steps} steps, but the curve ends at step ${lastRow}`;
  if (lastRow !== undefined && (lastRow < steps - 1 || lastRow > steps))
    notes.push(`${ends}: it is cut, or another run's.`);
  const points = evals.length > 0 ? evals : [{ step: steps, loss: val_loss }];
  const lossAt = new Map(points.toSorted((a, b) => a.step - b.step).map(({ step, loss }) => [step, loss]));
  const val = nameSeries(run.name, "val_loss", toSeries(lossAt.keys(), lossAt.values()));
  return {
    ...run,
    series: [...run.series.filter(({ metric }) => metric !== "val_loss"), val],
    arm,
    role: task?.role,
    record: summary.record,
    pairKey: pairKey(init_seed, task?.dataSeed),
    divergence: divergence ?? (diverged ? { onset: steps, stop: steps } : null),
  };
}

export function addSummaryBeside(source: Request, run: LogRun): LogRun {
  const file = source.file.replace(/(\.(csv|json))?(\.gz)?$/i, ".json");
  if (!existsSync(file)) return run;
  const document = readJsonFile(file);
  if (isRunSummary(document)) return addSummary(file, run, document, source.notes);
  const { message } = objectOrEmpty(document);
  const why = typeof message === "string" ? `: the run failed (${message})` : "";
  source.notes.push(`${basename(file)} beside it has no validation loss${why}.`);
  return run;
}

const DRIVER_FILES = ["results.json", "mem_sweep.json"];
const RUN_FILE = /^(?!(?:results|mem_sweep)\.json$)([^.].*)\.(?:csv|json)$/;

const isResults = (document: unknown): document is JsonObject =>
  isObject(document) && isObject(document.stages);
const isProbe = (row: unknown) => isObject(row) && "variant" in row && "model" in row && !("step" in row);
const isSweep = (document: unknown): document is JsonObject[] =>
  Array.isArray(document) && document.length > 0 && document.every(isProbe);

export const isDriverFile = (document: unknown): boolean => isResults(document) || isSweep(document);

function failureOf(name: string, entry: unknown): { name: string; status: string; message: string }[] {
  const { skipped, status, error, exit, stderr } = objectOrEmpty(entry);
  if (skipped !== undefined) return [{ name, status: "skipped", message: String(skipped) }];
  if (status === "FAIL") return [{ name, status: "failed", message: String(error ?? "") }];
  const lastLine = `${stderr ?? ""}`.trim().split("\n").at(-1);
  const message = `exit code ${exit}${lastLine ? `: ${lastLine}` : ""}`;
  return exit === undefined ? [] : [{ name, status: "failed", message }];
}

/** Its runs, and all else as it was written. `given` is a driver file that the user named, whatever it is now called. */
export function readRunFolder(dir: string, given?: unknown) {
  const notes: string[] = [];
  // Only names found in the folder become paths: those in results.json could point anywhere.
  const files = new Set(readdirSync(dir));
  const readIfThere = <T>(name: string, read: (file: string) => T) =>
    files.has(name) ? attempt(notes, () => read(join(dir, name))) : undefined;
  // The first document of each kind counts.
  const documents = [given, ...DRIVER_FILES.map((name) => readIfThere(name, readJsonFile))];
  const { stages, gpt_arms, mem_sweep, env, sha } = documents.find(isResults) ?? {};
  const sweep = [...documents, mem_sweep].find(isSweep) ?? [];
  /** Each run's summary, or why it has none. */
  const listed = objectOrEmpty(gpt_arms);
  const environment = { ...objectOrEmpty(env), ...(sha ? { flashoptim_commit: sha } : {}) };
  const failures = [
    ...Object.entries(objectOrEmpty(stages)).flatMap(([name, entry]) => failureOf(`stage ${name}`, entry)),
    ...sweep.flatMap((row) => failureOf(`probe ${row.model} ${row.variant}`, row)),
    ...Object.entries(listed).flatMap(([name, entry]) => failureOf(name, entry)),
  ];
  const probes = sweep.filter((row) => !("exit" in row));
  const summaries: JsonObject[] = [];

  const stems = [...files].flatMap((file) => RUN_FILE.exec(file)?.[1] ?? []);
  // Files of a run that the driver lists as failed are left over from an earlier job.
  const failed = new Set(failures.map(({ name }) => name));
  const names = [...new Set([...stems, ...Object.keys(listed)])].filter((name) => !failed.has(name));
  checkLimit(dir, names.length, "runs");
  const runs = names.sort(byName).flatMap((name) => {
    const own = readIfThere(`${name}.json`, readJsonFile);
    const summary = [own, listed[name]].find(isRunSummary);
    const curve = readIfThere(`${name}.csv`, (file) => readCurve(file, name, notes));
    if (!summary) {
      if (curve) notes.push(`${name} has no summary, and so no validation loss.`);
      return curve ?? [];
    }
    if (!curve) notes.push(`${name} has a summary, but no training curve.`);
    summaries.push({ name, ...summary });
    const file = join(dir, summary === own ? `${name}.json` : "results.json");
    return addSummary(file, curve ?? { name, series: [] }, summary, notes);
  });
  return { runs, summaries, probes, failures, environment, notes };
}

/** Undefined for a CSV file that is not a run's. */
function readCurve(file: string, name: string, notes: string[]): LogRun | undefined {
  const source = openSource({ file, notes: [] });
  checkLines(source);
  const reading = /elapsed.s/i.test(source.head) ? readDelimited(source) : null;
  const run = reading?.format === "yardstick" ? reading.runs[0] : undefined;
  for (const note of run ? new Set(source.notes) : ["not a run's CSV file, and left out."])
    notes.push(`${name}.csv: ${note}`);
  return run && renamed(run, name);
}
