import { randomBytes } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../core/errors";
import type { Plan, Task } from "../../core/plan";
import { isTrial } from "../../core/tasks";
import { secondsOf } from "../../design/settings/cluster-schema";
import { readRecord } from "../../store/store";
import type { Backend, Job } from "../backend";
import { parseEvent, type WorkerEvent } from "../events";
import {
  assertNoClusterJobs,
  listSubmissions,
  recordOf,
  type Submission,
  withSubmissions,
} from "./submissions";

/** What looking after started jobs needs of a study. */
export type Watcher = Pick<Job, "out" | "signal" | "note" | "onEvent"> & Partial<Pick<Job, "plan">>;

/** A submission's jobs, which run elsewhere and outlive the command that started them. */
export interface Jobs {
  isOver(): Promise<boolean>;
  /** Passes their events on until all have ended. */
  follow(): Promise<unknown>;
  /** Asks them to end. */
  cancel(): Promise<unknown>;
  /** Once they have ended, brings their results into the study, says why any failed, and clears up. */
  collect(): Promise<void>;
}

type Cluster = (submission: Submission, watcher: Watcher) => Jobs;

/** Attaches to the study's jobs, has `submit` start at `most` so many for the other tasks, and waits for them all. */
export function clusterBackend(
  name: Submission["backend"],
  cluster: Cluster,
  most: number,
  submit: (job: Job, planned: Submission) => Promise<Submission>,
): Backend {
  const attachOrSubmit = async (job: Job): Promise<Submission[]> => {
    assertNoClusterJobs(job.out, name);
    const live: Submission[] = [];
    for (const submission of listSubmissions(job.out)) {
      if (await cluster(submission, job).isOver()) await closeEarlier(cluster, submission, job);
      else live.push(submission);
    }
    for (const { id } of live) job.note(`Attaching to ${id} on ${name}`);
    const taken = new Set(live.flatMap(({ jobs }) => jobs.flatMap(({ tasks }) => tasks)));
    const tasks = job.missing.filter(
      (task) => !taken.has(task.name) && readRecord(job.out, task)?.status !== "ok",
    );
    if (tasks.length === 0) return live;
    const id = `yardstick-${randomBytes(6).toString("hex")}`;
    const jobs = shareTasks(tasks, most, job.plan).map((names) => ({ tasks: names }));
    return [...live, await submit({ ...job, missing: tasks }, { id, backend: name, jobs })];
  };
  return async (job) => {
    const finished = new AbortController();
    const watcher = { ...job, signal: AbortSignal.any([job.signal, finished.signal]) };
    try {
      const live = await withSubmissions(job, () => attachOrSubmit(job));
      if (!job.detach) await Promise.all(live.map((submission) => finish(cluster, submission, watcher)));
      if (!job.detach || live.length === 0) return "ended";
    } catch (error) {
      // Hours of work on a cluster should not hang on a terminal, so an interrupt only detaches.
      if (!job.signal.aborted || listSubmissions(job.out).length === 0) throw error;
    } finally {
      finished.abort();
    }
    const choices = `Attach with \`yardstick run --backend ${name}\`, or end them with \`yardstick cancel\`.`;
    job.note(`The jobs go on. ${choices}`);
    return "detached";
  };
}

/** Collects jobs that have ended, unless another command has. The caller holds the lock. */
async function close(cluster: Cluster, submission: Submission, watcher: Watcher): Promise<void> {
  if (existsSync(recordOf(watcher.out, submission))) await cluster(submission, watcher).collect();
  rmSync(recordOf(watcher.out, submission), { force: true });
}

export async function finish(cluster: Cluster, submission: Submission, watcher: Watcher): Promise<void> {
  await cluster(submission, watcher).follow();
  await withSubmissions(watcher, () => close(cluster, submission, watcher));
}

/** Jobs that ended unwatched. What they refused may have been cured since, so it is only told. */
async function closeEarlier(cluster: Cluster, submission: Submission, job: Job): Promise<void> {
  const refusals = new Set<string>();
  const onEvent = (event: WorkerEvent) => event.event === "refused" && refusals.add(event.message);
  await cluster(submission, { ...job, onEvent, note() {} }).follow();
  for (const message of refusals) job.note(`An earlier job was refused: ${message}`);
  await close(cluster, submission, job);
}

/**
 * Deals tasks into at most `most` jobs. Neighbours stay together, as an arm's seeds share a compile.
 * Probes stay in one job, so that their timings come from one GPU.
 */
export function shareTasks(tasks: Task[], most: number, { jobBudget }: Pick<Plan, "jobBudget">): string[][] {
  const namesOf = (some: Task[]): string[] => some.map(({ name }) => name);
  const runs: Task[] = tasks.filter(isTrial);
  const probes = tasks.filter((task) => !isTrial(task));
  // A budget for the whole job is kept by one clock.
  if (jobBudget || runs.length === 0) return [namesOf(tasks)];

  const count = Math.min(most, runs.length);
  const edge = (job: number): number => Math.floor((job * runs.length) / count);
  const jobs = Array.from({ length: count }, (_, job) => runs.slice(edge(job), edge(job + 1)));
  if (probes.length > 0 && count < most) jobs.unshift(probes);
  else jobs[0]?.unshift(...probes);
  return jobs.map(namesOf);
}

/** The seconds that a job has for its runs, which must stop `earlyS` sooner than `graceS` says. `key` is the settings'. */
export function workingSeconds(
  key: string,
  { timeLimit, graceS }: { timeLimit: string; graceS: number },
  { plan }: Job,
  earlyS = 0,
): number {
  const workingS = secondsOf(timeLimit) - graceS - earlyS;
  const { totalS = 0 } = plan.jobBudget ?? {};
  if (workingS > 0 && totalS <= workingS) return workingS;
  throw new InputError(
    workingS > 0
      ? `The study's jobBudget of ${totalS} s must fit in one job. Raise ${key}.timeLimit.`
      : `${key}.timeLimit (${timeLimit}) leaves no time to work: runs stop up to ${graceS + earlyS} s before it. Raise it, or lower ${key}.graceS.`,
  );
}

/** Seconds matter to a short job, and a shared scheduler should not be asked that often for hours. */
export function pollPauseMs(startedAt: number): number {
  return Math.min(30_000, Math.max(1000, (Date.now() - startedAt) / 30));
}

export function pause(startedAt: number, { signal }: Watcher): Promise<void> {
  return sleep(pollPauseMs(startedAt), undefined, { signal });
}

/** Passes a line of a job's output on if it is an event, and says whether it was. */
export function forwardEvent(line: string, { onEvent }: Watcher): boolean {
  const event = parseEvent(line);
  // Each job announces its own share of the tasks, which would read as the whole.
  if (event && event.event !== "plan") onEvent(event);
  return event !== null;
}

/** The end of a job's log, indented, on lines of its own. */
export function lastLines(log: string): string {
  return log && `\n  ${log.split("\n").slice(-8).join("\n  ")}`;
}
