import { InputError } from "../core/errors";
import type { Results } from "../core/results";
import { loadStudy } from "../design/load";
import { isRunnable, type Study } from "../design/study";
import { type RunOptions, type RunOutcome, runStudy } from "../launch/run";
import { recordVerdictsSeen } from "../store/history";
import { HOURS_VARIABLE, inReport, launches, REPORT_VARIABLE, tellReport } from "./display";
import { showProgress } from "./progress";
import { reloadStudy } from "./reload";
import { refresh } from "./studies";

/** Several notebooks ask for the same tasks, and one report tries each only once. */
const failedInReport = new Set<string>();

async function launch(study: Study, options: RunOptions): Promise<void> {
  const progress = showProgress();
  // A cell may lower the report's limit, and cannot raise it.
  const limit = process.env[HOURS_VARIABLE];
  const maxGpuHours = limit ? Math.min(Number(limit), options.maxGpuHours ?? Infinity) : options.maxGpuHours;
  const running = runStudy(study, {
    skip: failedInReport,
    onProgress: progress.update,
    ...options,
    maxGpuHours,
  });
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
  if (inReport()) for (const { id } of outcome.failures) failedInReport.add(id);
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
