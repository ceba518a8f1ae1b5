import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../core/errors";
import type { Results } from "../core/results";
import { loadStudy } from "../design/load";
import { foldersOf, isRunnable, type Study } from "../design/study";
import { type RunOptions, type RunOutcome, runStudy } from "../launch/run";
import { recordVerdictsSeen } from "../store/history";
import { HOURS_VARIABLE, inReport, launches, REPORT_VARIABLE, tellReport } from "./display";
import { showProgress } from "./progress";
import { refresh } from "./studies";

/** Several notebooks ask for the same tasks, and one report tries each only once. */
const failed = new Set<string>();

async function launch(study: Study, options: RunOptions): Promise<void> {
  const progress = showProgress();
  // A cell may lower the report's limit, and cannot raise it.
  const limit = process.env[HOURS_VARIABLE];
  const maxGpuHours = limit ? Math.min(Number(limit), options.maxGpuHours ?? Infinity) : options.maxGpuHours;
  const running = runStudy(study, { skip: failed, onProgress: progress.update, ...options, maxGpuHours });
  launches.add(running);
  let outcome: RunOutcome | undefined;
  try {
    outcome = await running;
  } catch (error) {
    if (error instanceof InputError && inReport()) tellReport({ refused: error.message });
    throw error;
  } finally {
    launches.delete(running);
    progress.close(outcome);
  }
  if (inReport()) for (const { id } of outcome.failures) failed.add(id);
  if (outcome.interrupted) throw new Error("Interrupted. Finished runs are kept: run this again to go on.");
}

/**
 * Runs what the study still lacks, with live progress, and gives all its results. A failed run is not an
 * error: it is among the results' `failures`. Interrupting the kernel stops the training; finished runs stay.
 * @example const results = await run(study, { only: "runs", arms: ["ref", "flash"] });
 */
export async function run(study: Study, options: RunOptions = {}): Promise<Results> {
  refresh(study);
  if (process.env[REPORT_VARIABLE] !== "read") await launch(study, options);
  if (inReport()) return reloadStudy(study);
  const results = await loadStudy(study);
  if (isRunnable(study)) await recordVerdictsSeen(study.out, results);
  return results;
}

let last: { state: string; results: Results } | undefined;

/** The study, with the size and age of each file that its results are read from. */
function stateOf(study: Study): string {
  const files = foldersOf(study)
    .flatMap((folder) => [folder, join(folder, "runs"), join(folder, "probes")])
    .filter(existsSync)
    .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
    .filter((file) => /\.(json|csv)$/.test(file));
  const stats = files.map((file) => statSync(file, { throwIfNoEntry: false }));
  return JSON.stringify([study, files, stats.map((stat) => [stat?.size, stat?.mtimeMs])]);
}

/** `loadStudy` for a report, where each notebook asks anew. Each gets a copy, which it is free to change. */
export async function reloadStudy(study: Study): Promise<Results> {
  const state = stateOf(study);
  if (last?.state !== state) last = { state, results: await loadStudy(study) };
  return structuredClone(last.results);
}
