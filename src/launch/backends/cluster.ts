import { InputError } from "../../core/errors";
import type { Task } from "../../core/plan";
import { secondsOf } from "../../design/settings/cluster-schema";
import { readRecord } from "../../store/store";
import { type Backend, type Job, note } from "../backend";
import { parseEvent, type WorkerEvent } from "../events";
import {
  assertNoClusterJobs,
  forgetSubmission,
  isOnRecord,
  listSubmissions,
  type Submission,
  withSubmissions,
} from "./submissions";

/** What looking after started jobs needs of a study. */
export type Watcher = Pick<Job, "out" | "signal" | "onEvent" | "mergeFrom">;

/** Jobs that run elsewhere and outlive the command that started them. */
export interface Cluster {
  name: Submission["backend"];
  isOver(submission: Submission, watcher: Watcher): Promise<boolean>;
  /** Passes the jobs' events on until all have ended. */
  follow(submission: Submission, watcher: Watcher): Promise<void>;
  /** Asks the jobs to end. */
  cancel(submission: Submission, watcher: Watcher): Promise<void>;
  /** Brings the results of ended jobs into the study, says why any failed, and clears up after them. */
  collect(submission: Submission, watcher: Watcher): Promise<void>;
}

/** Starts jobs for these tasks, and puts them on record. */
type Submit = (job: Job, tasks: Task[]) => Promise<Submission>;

/** Attaches to the study's jobs, starts more for tasks that none of them has, and waits for them all. */
export function clusterBackend(cluster: Cluster, submit: Submit): Backend {
  return async (job) => {
    const onWait = (): void => note(job, "Waiting for another command that is starting this study's jobs");
    try {
      const live = await withSubmissions(job.out, { signal: job.signal, onWait }, () =>
        attachOrSubmit(cluster, submit, job),
      );
      if (job.detach && live.length > 0) return leave(cluster, job);
      await followAll(cluster, live, job);
      return "ended";
    } catch (error) {
      // Hours of work on a cluster should not hang on a terminal, so an interrupt only detaches.
      if (job.signal.aborted && listSubmissions(job.out).length > 0) return leave(cluster, job);
      throw error;
    }
  };
}

async function attachOrSubmit(cluster: Cluster, submit: Submit, job: Job): Promise<Submission[]> {
  assertNoClusterJobs(job.out, cluster.name);
  const live: Submission[] = [];
  for (const submission of listSubmissions(job.out)) {
    if (await cluster.isOver(submission, job)) await closeEarlier(cluster, submission, job);
    else live.push(submission);
  }
  for (const { id } of live) note(job, `Attaching to ${id} on ${cluster.name}`);
  const taken = new Set(live.flatMap(({ jobs }) => jobs.flatMap(({ tasks }) => tasks)));
  const left = job.tasks.filter(
    (task) => !taken.has(task.name) && readRecord(job.out, task)?.status !== "ok",
  );
  return left.length > 0 ? [...live, await submit(job, left)] : live;
}

async function followAll(cluster: Cluster, submissions: Submission[], job: Job): Promise<void> {
  const finished = new AbortController();
  const watcher = { ...job, signal: AbortSignal.any([job.signal, finished.signal]) };
  try {
    await Promise.all(submissions.map((submission) => finish(cluster, submission, watcher)));
  } finally {
    finished.abort();
  }
}

/** Waits for a submission's jobs, and collects them unless another command has. */
export async function finish(cluster: Cluster, submission: Submission, watcher: Watcher): Promise<void> {
  await cluster.follow(submission, watcher);
  await withSubmissions(watcher.out, { signal: watcher.signal }, async () => {
    if (isOnRecord(watcher.out, submission)) await close(cluster, submission, watcher);
  });
}

/** Jobs that ended unwatched. What they refused may have been cured since, so it is only told. */
async function closeEarlier(cluster: Cluster, submission: Submission, job: Job): Promise<void> {
  const refusals = new Set<string>();
  const onEvent = (event: WorkerEvent) => event.event === "refused" && refusals.add(event.message);
  await cluster.follow(submission, { ...job, onEvent });
  for (const message of refusals) note(job, `An earlier job was refused: ${message}`);
  await close(cluster, submission, job);
}

async function close(cluster: Cluster, submission: Submission, watcher: Watcher): Promise<void> {
  await cluster.collect(submission, watcher);
  forgetSubmission(watcher.out, submission);
}

function leave(cluster: Cluster, job: Job): "detached" {
  note(
    job,
    `The jobs go on. Attach with \`yardstick run --backend ${cluster.name}\`, or end them with \`yardstick cancel\`.`,
  );
  return "detached";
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
  if (workingS <= 0) {
    throw new InputError(
      `${key}.timeLimit (${timeLimit}) leaves no time to work: runs stop up to ${graceS + earlyS} s before it. Raise it, or lower ${key}.graceS.`,
    );
  }
  if (totalS <= workingS) return workingS;
  throw new InputError(`The study's jobBudget of ${totalS} s must fit in one job. Raise ${key}.timeLimit.`);
}

/** Seconds matter to a short job, and a shared scheduler should not be asked that often for hours. */
export function pollPauseMs(startedAt: number): number {
  return Math.min(30_000, Math.max(1000, (Date.now() - startedAt) / 30));
}

/** Passes a line of a job's output on if it is an event, and says whether it was. */
export function forwardEvent(line: string, { onEvent }: Pick<Watcher, "onEvent">): boolean {
  const event = parseEvent(line);
  // Each job announces its own share of the tasks, which would read as the whole.
  if (event && event.event !== "plan") onEvent(event);
  return event !== null;
}

/** The end of a job's log, indented. */
export function lastLines(log: string): string {
  return log.split("\n").slice(-8).join("\n").replace(/^/gm, "  ");
}
