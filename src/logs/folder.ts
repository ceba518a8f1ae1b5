/** A folder of `NAME.csv` and `NAME.json` runs, with the original driver's `results.json` and `mem_sweep.json`. */

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { Imported } from "../core/results";
import { isFolder } from "../files/places";
import { count } from "../stats/words/numbers";
import { readTask } from "../store/store";
import { findStepHeader, readDelimited } from "./formats/delimited";
import { readJob } from "./formats/driver";
import { addSummary, isRunSummary, readJsonFile } from "./formats/run-files";
import { checkLines, checkRunCount } from "./limits";
import { attempt, refusal } from "./messages";
import { byName } from "./names";
import { NO_POINTS, nameSeries } from "./series";
import { openSource } from "./source";
import type { LogRun } from "./types";

const DRIVER_FILES = ["results.json", "mem_sweep.json"];
const RUN_FILE = /^([^.].*)\.(?:csv|json)$/;

export interface FolderOptions {
  /** A driver file that the user named, whatever it is now called. */
  given?: unknown;
  /** The only runs to read. */
  only?: Set<string>;
}

export function readRunFolder(
  dir: string,
  { given, only }: FolderOptions = {},
): { runs: LogRun[]; imported: Imported } {
  const notes: string[] = [];
  // Only names found in the folder become paths: those in results.json could point anywhere.
  const files = new Set(readdirSync(dir));
  const readIfThere = <T>(name: string, read: (file: string) => T) =>
    files.has(name) ? attempt(notes, () => read(join(dir, name))) : undefined;
  const { listed, ...job } = readJob([given, ...DRIVER_FILES.map((name) => readIfThere(name, readJsonFile))]);
  const imported: Imported = { notes, runs: [], ...job };

  const stems = [...files].flatMap((file) =>
    DRIVER_FILES.includes(file) ? [] : (RUN_FILE.exec(file)?.[1] ?? []),
  );
  // Files of a run that the driver lists as failed are left over from an earlier job.
  const failed = new Set(job.failures.map(({ name }) => name));
  const names = [...new Set([...stems, ...Object.keys(listed)])].filter(
    (name) => !failed.has(name) && (only?.has(name) ?? true),
  );
  checkRunCount(dir, names.length);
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
    return addSummary(file, curve ?? { name, series: [], lr: NO_POINTS }, summary, notes);
  });
  return { runs, imported };
}

/** Undefined for a CSV file that is not a run's. */
function readCurve(file: string, name: string, notes: string[]): LogRun | undefined {
  const source = openSource({ file, notes: [] });
  checkLines(file, source.blocks());
  const header = findStepHeader(source);
  const reading = header && readDelimited(source, header);
  const run = reading?.format === "yardstick" ? reading.runs[0] : undefined;
  notes.push(
    ...(run ? [...new Set(source.notes)] : ["not a run's CSV file, and left out."]).map(
      (note) => `${name}.csv: ${note}`,
    ),
  );
  return (
    run && {
      ...run,
      name,
      series: run.series.map((one) => nameSeries(name, one.metric, one)),
    }
  );
}

const PlannedTasks = z.object({
  tasks: z.array(
    z.object({
      kind: z.enum(["run", "command", "probe", "split-error"]),
      id: z.string(),
      name: z.string().regex(/^[\w-]+$/),
    }),
  ),
});

export const isStudyFolder = (dir: string) =>
  existsSync(join(dir, "plan.json")) && isFolder(join(dir, "runs"));

/** The names of a study's finished runs. Its `runs/` also keeps those of earlier settings, and unfinished ones. */
export function listStudyRuns(dir: string, notes: string[]): Set<string> {
  const file = join(dir, "plan.json");
  const plan = PlannedTasks.safeParse(readJsonFile(file));
  if (!plan.success)
    throw refusal({ file }, "this is not a study's plan. Restore it, or name the runs/ folder.");
  if (plan.data.tasks.some(({ kind }) => kind === "command")) {
    throw refusal(
      { file: dir },
      "this study runs a command. Use `yardstick report`, or name the logs under its runs/ folder.",
    );
  }
  const planned = plan.data.tasks.filter(({ kind }) => kind === "run");
  const stored = planned.map((task) => ({ name: task.name, ...readTask(dir, task) }));
  const done = stored.filter(({ record }) => record?.status === "ok");
  const damaged = stored.filter(({ damage }) => damage);
  notes.push(...damaged.map(({ name, damage }) => `${name} is damaged, and was left out: ${damage}.`));
  const lacking = planned.length - done.length - damaged.length;
  if (lacking > 0)
    notes.push(`${count(lacking, "planned run")} ${lacking === 1 ? "has" : "have"} no result.`);
  return new Set(done.map(({ name }) => name));
}
