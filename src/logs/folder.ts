/** A folder of `NAME.csv` and `NAME.json` runs, with the original driver's `results.json` and `mem_sweep.json`. */

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../errors";
import type { Imported } from "../results/types";
import { readDelimited } from "./formats/delimited";
import { findStepHeader } from "./formats/header";
import { isObject, type JsonObject } from "./formats/json";
import { addSummary, isRunSummary, readJsonFile } from "./formats/run-files";
import { checkLines, checkRunCount } from "./limits";
import { NO_POINTS, nameSeries } from "./series";
import { openSource } from "./source";
import type { LogRun } from "./types";

type Failure = Imported["failures"][number];

const isResults = (document: unknown): document is JsonObject =>
  isObject(document) && isObject(document.stages);
const isSweep = (document: unknown): document is JsonObject[] =>
  Array.isArray(document) &&
  document.length > 0 &&
  document.every((row) => isObject(row) && "variant" in row && "model" in row && !("step" in row));

export const isDriverFile = (document: unknown): boolean => isResults(document) || isSweep(document);

/** A damaged file is noted and passed over, as the folder often holds the same facts twice. */
function attempt<T>(notes: string[], read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    notes.push(`Not read: ${error.message}`);
    return undefined;
  }
}

export function readRunFolder(dir: string): { runs: LogRun[]; imported: Imported } {
  const notes: string[] = [];
  const json = (name: string) =>
    existsSync(join(dir, name)) ? attempt(notes, () => readJsonFile(join(dir, name))) : undefined;
  const found = json("results.json");
  const results = isResults(found) ? found : {};
  const listed = isObject(results.gpt_arms) ? results.gpt_arms : {};
  const sweep = [json("mem_sweep.json"), results.mem_sweep].find(isSweep) ?? [];
  const imported: Imported = {
    notes,
    environment: {
      ...(isObject(results.env) ? results.env : {}),
      ...(results.sha ? { flashoptim_commit: results.sha } : {}),
    },
    runs: [],
    probes: sweep.filter((row) => !("exit" in row)),
    failures: [
      ...Object.entries(isObject(results.stages) ? results.stages : {}).flatMap(([name, entry]) =>
        failureOf(`stage ${name}`, entry),
      ),
      ...sweep.flatMap((row) => failureOf(`probe ${row.model} ${row.variant}`, row)),
      ...Object.entries(listed).flatMap(([name, entry]) => failureOf(name, entry)),
    ],
  };

  const files = new Set(readdirSync(dir));
  const stems = [...files].flatMap(
    (file) => /^(?!\.|results\.|mem_sweep\.)(.+)\.(?:csv|json)$/.exec(file)?.[1] ?? [],
  );
  const names = [...new Set([...stems, ...Object.keys(listed)])].sort((a, b) =>
    a.localeCompare(b, "en", { numeric: true }),
  );
  checkRunCount(dir, names.length);
  const runs = names.flatMap((name) => {
    // Files of a run that the driver lists as failed are left over from an earlier job.
    if (failureOf(name, listed[name]).length > 0) return [];
    // Only names found in the folder become paths: those in results.json could point anywhere.
    const summary = [files.has(`${name}.json`) && json(`${name}.json`), listed[name]].find(isRunSummary);
    const curve = files.has(`${name}.csv`)
      ? attempt(notes, () => readCurve(join(dir, `${name}.csv`), name, notes))
      : undefined;
    if (!summary) {
      if (curve) notes.push(`${name} has no summary, and so no held-out loss.`);
      return curve ?? [];
    }
    if (!curve) notes.push(`${name} has a summary, but no training curve.`);
    imported.runs.push({ name, ...summary });
    return addSummary(join(dir, `${name}.json`), curve ?? { name, series: [], lr: NO_POINTS }, summary);
  });
  return { runs, imported };
}

/** Undefined for a CSV file that is not a run's. */
function readCurve(file: string, name: string, notes: string[]): LogRun | undefined {
  const source = openSource(file);
  checkLines(file, source.text);
  const header = findStepHeader(source.text);
  const reading = header && readDelimited(source, header);
  const run = reading?.format === "yardstick" ? reading.runs[0] : undefined;
  notes.push(
    ...(run ? source.notes : ["not a run's CSV file, and left out."]).map((note) => `${name}.csv: ${note}`),
  );
  return (
    run && {
      ...run,
      name,
      series: run.series.map(({ metric, steps, values }) => nameSeries(name, metric, { steps, values })),
    }
  );
}

function failureOf(name: string, entry: unknown): Failure[] {
  if (!isObject(entry)) return [];
  if ("skipped" in entry) return [{ name, status: "skipped", message: String(entry.skipped) }];
  if (entry.status === "FAIL") return [{ name, status: "failed", message: String(entry.error ?? "") }];
  if (!("exit" in entry)) return [];
  const lastLine = String(entry.stderr ?? "")
    .trim()
    .split("\n")
    .at(-1);
  return [{ name, status: "failed", message: `exit code ${entry.exit}${lastLine ? `: ${lastLine}` : ""}` }];
}
