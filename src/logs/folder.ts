/** A folder of `NAME.csv` and `NAME.json` runs, with the original driver's `results.json` and `mem_sweep.json`. */

import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Imported } from "../core/results";
import { isObject, type JsonObject } from "../files/read";
import { readDelimited } from "./formats/delimited";
import { addSummary, isRunSummary, readJsonFile } from "./formats/run-files";
import { checkLimit } from "./limits";
import { attempt } from "./messages";
import { byName } from "./names";
import { renamed } from "./series";
import { checkLines, openSource } from "./source";
import type { LogRun } from "./types";

const DRIVER_FILES = ["results.json", "mem_sweep.json"];
const RUN_FILE = /^(?!(?:results|mem_sweep)\.json$)([^.].*)\.(?:csv|json)$/;

const isResults = (document: unknown): document is JsonObject =>
  isObject(document) && isObject(document.stages);
const isProbe = (row: unknown) => isObject(row) && "variant" in row && "model" in row && !("step" in row);
const isSweep = (document: unknown): document is JsonObject[] =>
  Array.isArray(document) && document.length > 0 && document.every(isProbe);

export const isDriverFile = (document: unknown): boolean => isResults(document) || isSweep(document);

const objectOrEmpty = (value: unknown): JsonObject => (isObject(value) ? value : {});

/** The first document of each kind counts. `listed` has each run's summary, or why it has none, by name. */
function readJob(documents: unknown[]) {
  const { stages, gpt_arms, mem_sweep, env, sha } = documents.find(isResults) ?? {};
  const sweep = [...documents, mem_sweep].find(isSweep) ?? [];
  const listed = objectOrEmpty(gpt_arms);
  const environment = { ...objectOrEmpty(env), ...(sha ? { flashoptim_commit: sha } : {}) };
  const failures = [
    ...Object.entries(objectOrEmpty(stages)).flatMap(([name, entry]) => failureOf(`stage ${name}`, entry)),
    ...sweep.flatMap((row) => failureOf(`probe ${row.model} ${row.variant}`, row)),
    ...Object.entries(listed).flatMap(([name, entry]) => failureOf(name, entry)),
  ];
  return { listed, environment, probes: sweep.filter((row) => !("exit" in row)), failures };
}

function failureOf(name: string, entry: unknown): Imported["failures"] {
  const { skipped, status, error, exit, stderr } = objectOrEmpty(entry);
  if (skipped !== undefined) return [{ name, status: "skipped", message: String(skipped) }];
  if (status === "FAIL") return [{ name, status: "failed", message: String(error ?? "") }];
  const lastLine = `${stderr ?? ""}`.trim().split("\n").at(-1);
  const message = `exit code ${exit}${lastLine ? `: ${lastLine}` : ""}`;
  return exit === undefined ? [] : [{ name, status: "failed", message }];
}

/** `given` is a driver file that the user named, whatever it is now called. */
export function readRunFolder(dir: string, given?: unknown): { runs: LogRun[]; imported: Imported } {
  const notes: string[] = [];
  // Only names found in the folder become paths: those in results.json could point anywhere.
  const files = new Set(readdirSync(dir));
  const readIfThere = <T>(name: string, read: (file: string) => T) =>
    files.has(name) ? attempt(notes, () => read(join(dir, name))) : undefined;
  const { listed, ...job } = readJob([given, ...DRIVER_FILES.map((name) => readIfThere(name, readJsonFile))]);
  const imported: Imported = { notes, runs: [], ...job };

  const stems = [...files].flatMap((file) => RUN_FILE.exec(file)?.[1] ?? []);
  // Files of a run that the driver lists as failed are left over from an earlier job.
  const failed = new Set(job.failures.map(({ name }) => name));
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
    imported.runs.push({ name, ...summary });
    const file = join(dir, summary === own ? `${name}.json` : "results.json");
    return addSummary(file, curve ?? { name, series: [] }, summary, notes);
  });
  return { runs, imported };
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
