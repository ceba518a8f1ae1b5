import { existsSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../core/errors";
import { hasGpu } from "../core/gpu";
import { savePlanned } from "../design/planning";
import { HfJobsSettings, SlurmSettings } from "../design/settings/cluster-schema";
import { isRunnable, type RunnableStudy, type Study } from "../design/study";
import { findWork, listUnscored, type Selection, type Work } from "../design/work";
import type { Backend, BackendOptions } from "./backend";
import { hfJobsBackend } from "./backends/hf-jobs/backend";
import { slurmBackend } from "./backends/slurm/backend";
import { assertNoClusterJobs, listSubmissions } from "./backends/submissions";
import { type Tally, Tracker, type WorkerEvent } from "./events";
import { untilInterrupted } from "./interrupt";
import { localBackend } from "./local";
import { type Reporting, watchSetup } from "./progress";
import { fingerprint } from "./python/interpreter";
import { stageWork } from "./stage";

/** Progress is shown anew this often, so that the time left does not stand still while Python is silent. */
const REFRESH_MS = 1000;

export interface RunOptions extends Selection, BackendOptions, Reporting {
  /** Where to run. Default: `local`, this machine. */
  backend?: "local" | "slurm" | "hf-jobs";
  /** Stops the work, as SIGINT and SIGTERM do. */
  signal?: AbortSignal;
}

export type RunOutcome = Tally & Record<"interrupted" | "detached" | "crashed", boolean>;

type Ending = Awaited<ReturnType<Backend>>;
type Options = RunOptions & { signal: AbortSignal };

function chooseBackend({ out, settings }: RunnableStudy, options: RunOptions): Backend {
  const { backend = "local" } = options;
  if (backend === "local") {
    if (options.detach) throw new InputError("--detach needs --backend slurm or --backend hf-jobs.");
    assertNoClusterJobs(out, backend);
    return localBackend();
  }
  if (options.workers !== undefined || options.deadlineS !== undefined)
    throw new InputError(
      "--workers and --deadline are for local runs. A cluster has `jobs` and `timeLimit`.",
    );
  if (backend === "slurm") return slurmBackend(settings.slurm ?? SlurmSettings.parse({}));
  if (backend === "hf-jobs") return hfJobsBackend(settings.hfJobs ?? HfJobsSettings.parse({}));
  throw new InputError(`There is no backend "${backend}". Choose local, slurm or hf-jobs.`);
}

async function runRound(study: RunnableStudy, work: Work, run: Backend, tracker: Tracker, options: Options) {
  const { out } = study;
  await stageWork(study, work);
  tracker.startRound(work.missing, work);
  const refusals = new Set<string>();
  const note = (message: string | null) => options.onProgress?.(tracker.progress(message));
  const onEvent = (event: WorkerEvent): void => {
    if (event.event === "refused") refusals.add(event.message);
    note(tracker.apply(event));
  };
  const refresh = setInterval(() => tracker.progress(null).active.length > 0 && note(null), REFRESH_MS);
  const ending = await run({ ...options, ...work, study, out, note, onEvent }).finally(() => {
    clearInterval(refresh);
    tracker.endRound();
    // Whatever else went wrong then follows from this.
    if (existsSync(join(out, "plan.json"))) return;
    const cure = "Run it again where it is now: finished runs are kept.";
    throw new InputError(`${out} was moved or deleted while the study ran. ${cure}`);
  });
  if (refusals.size > 0) throw new InputError([...refusals].join("\n"));
  return ending;
}

/** The study's design gives its tasks a round at a time, each in the light of the results before it. */
async function runRounds(study: RunnableStudy, tracker: Tracker, options: Options): Promise<Ending> {
  const { signal, detach, skip = [] } = options;
  const { onMessage, onProgress } = watchSetup(options.onProgress);
  const told = new Set<string>();
  let backend: Backend | undefined;
  let previous: Work | undefined;
  for (;;) {
    // A job's budget spans all its tasks, so they start together.
    const selection = {
      ...(study.settings.jobBudget ? {} : { only: options.only, arms: options.arms }),
      maxGpuHours: options.maxGpuHours,
      skip: new Set([...skip, ...tracker.tally.failures.map(({ id }) => id)]),
    };
    // Nobody will be here to start a second round for detached jobs, so they take all that can be known now.
    const everything = detach || listSubmissions(study.out).length > 0;
    const how = { fetch: true, everything, fingerprint, previous, onProgress, signal };
    const work = await findWork(study, selection, how);
    // A tuning run that failed may have left the plan, as a bad value.
    const planned = new Set(work.tasks.map(({ id }) => id));
    tracker.tally.failures = tracker.tally.failures.filter(({ id }) => planned.has(id));
    for (const note of work.notes) if (!told.has(note) && told.add(note)) onMessage(note);
    previous = work;
    const missing = work.missing.filter((task) => !tracker.has(task));
    if (missing.length === 0) {
      await savePlanned(study, work);
      for (const { task, ...failure } of listUnscored(study, work, selection)) tracker.reject(task, failure);
      return "ended";
    }
    backend ??= chooseBackend(study, options);
    const { ran } = tracker.tally;
    const ending = await runRound(study, { ...work, missing }, backend, tracker, options);
    if (ending === "detached" && work.more)
      onMessage("Another round may follow. Run the study again when these jobs have ended.");
    if (ending !== "ended" || signal.aborted || tracker.tally.left > 0) return ending;
    if (tracker.tally.ran === ran && !work.more) return ending;
  }
}

/**
 * Runs the tasks that have no result yet. A task that fails is recorded and the others go on; after an
 * interrupt, the next call goes on from there. Only bad input throws.
 */
export async function runStudy(study: Study, options: RunOptions = {}): Promise<RunOutcome> {
  const tracker = new Tracker(study.out, hasGpu() || (options.backend ?? "local") !== "local");
  return untilInterrupted(options.signal, async (signal) => {
    const ending =
      isRunnable(study) &&
      (await runRounds(study, tracker, { ...options, signal }).catch((error: unknown) => {
        if (!signal.aborted) throw error;
      }));
    const [detached, crashed] = [ending === "detached", ending === "crashed"];
    return { ...tracker.tally, interrupted: signal.aborted, detached, crashed };
  });
}
