import { join } from "node:path";
import { setImmediate as yieldOnce } from "node:timers/promises";
import { InputError } from "../core/errors";
import { savePlanned } from "../design/planning";
import { isRunnable, type RunnableStudy, type Study } from "../design/study";
import { findWork, type Selection, type Work } from "../design/work";
import type { Job } from "./backend";
import { type BackendName, chooseBackend } from "./choose-backend";
import { writeExport } from "./exchange/export";
import { mergeInto } from "./exchange/merge";
import type { LocalOptions } from "./local";
import { type Progress, watchSetup } from "./progress";
import { listExtras } from "./python/extras";
import { stageWork } from "./stage";
import { startTally, type Tally } from "./tally";
import { trackProgress } from "./tracker";

export interface RunOptions extends Selection, LocalOptions {
  /** Where to run. Default: `local`, this machine. */
  backend?: BackendName;
  /** Spend money without asking. */
  yes?: boolean;
  /** Return once a cluster has taken the work. */
  detach?: boolean;
  onProgress?: (progress: Progress) => void;
  /** Stops the work, as SIGINT and SIGTERM do. */
  signal?: AbortSignal;
}

export interface RunOutcome extends Tally {
  interrupted: boolean;
  detached: boolean;
  crashed: boolean;
}

const NOTHING: RunOutcome = {
  ran: 0,
  failures: [],
  left: 0,
  interrupted: false,
  detached: false,
  crashed: false,
};

async function launch(study: RunnableStudy, work: Work, options: RunOptions, signal: AbortSignal) {
  const { out, settings } = study;
  const { plan, missing: tasks } = work;
  const backend = await chooseBackend(study, options);
  await stageWork(study, work);
  const tally = startTally(out, tasks);
  const track = trackProgress(tasks);
  const refusals: string[] = [];
  const job: Job = {
    ...{ out, planFile: join(out, "plan.json"), plan, tasks, signal },
    ...listExtras(tasks, settings.flashoptimCommit),
    yes: options.yes ?? false,
    detach: options.detach ?? false,
    onEvent(event) {
      if (event.event === "refused") refusals.push(event.message);
      tally.note(event);
      options.onProgress?.(track(event));
    },
    exportTo: async (folder, { shards }) => void writeExport(study, work, folder, { shards }),
    mergeFrom: async (path) => void (await mergeInto(out, plan, path)),
  };
  const ending = await backend(job).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  if (refusals.length > 0) throw new InputError([...new Set(refusals)].join("\n"));
  return {
    ...tally.count(),
    interrupted: signal.aborted,
    detached: ending === "detached",
    crashed: ending === "crashed",
  };
}

async function runUntilAborted(study: RunnableStudy, options: RunOptions, signal: AbortSignal) {
  const { onMessage, onProgress } = watchSetup(options.onProgress);
  // A job's budget spans all its tasks, so they start together.
  const selection = study.settings.jobBudget ? { skip: options.skip } : options;
  const work = await findWork(study, selection, { fetch: true, onProgress, signal });
  for (const note of work.notes) onMessage(note);
  if (work.missing.length > 0) return launch(study, work, options, signal);
  await savePlanned(study, work);
  return NOTHING;
}

/**
 * Runs the tasks that have no result yet. A task that fails is recorded and the others go on; after an
 * interrupt, the next call goes on from there. Only bad input throws.
 */
export async function runStudy(study: Study, options: RunOptions = {}): Promise<RunOutcome> {
  if (!isRunnable(study)) return NOTHING;
  // In a notebook, an interrupt kills the kernel if a cell's synchronous part spawned or listened for it.
  await yieldOnce();
  const controller = new AbortController();
  const abort = () => controller.abort();
  if (options.signal?.aborted) abort();
  options.signal?.addEventListener("abort", abort);
  process.on("SIGINT", abort).on("SIGTERM", abort);
  try {
    return await runUntilAborted(study, options, controller.signal);
  } catch (error) {
    if (controller.signal.aborted) return { ...NOTHING, interrupted: true };
    throw error;
  } finally {
    process.off("SIGINT", abort).off("SIGTERM", abort);
    options.signal?.removeEventListener("abort", abort);
  }
}
