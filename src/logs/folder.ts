/** A folder of `NAME.csv` and `NAME.json` runs, with the original driver's `results.json` and `mem_sweep.json`. */

import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Imported } from "../core/results";
import { readDelimited } from "./formats/delimited";
import { readJob } from "./formats/driver";
import { addSummary, isRunSummary, readJsonFile } from "./formats/run-files";
import { checkLimit } from "./limits";
import { attempt } from "./messages";
import { byName } from "./names";
import { renamed } from "./series";
import { checkLines, openSource } from "./source";
import type { LogRun } from "./types";

const DRIVER_FILES = ["results.json", "mem_sweep.json"];
const RUN_FILE = /^(?!(?:results|mem_sweep)\.json$)([^.].*)\.(?:csv|json)$/;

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
