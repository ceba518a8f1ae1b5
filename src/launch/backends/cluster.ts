import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../core/errors";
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

/** A submission's jobs, which run elsewhere and outlive the command that started them. */
export type Cluster = (
  submission: Submission,
  watcher: Watcher,
) => {
  isOver(): Promise<boolean>;
  /** Passes their events on until all have ended. */
  follow(): Promise<unknown>;
  /** Asks them to end. */
  cancel(): Promise<unknown>;
  /** Once they have ended, brings their results into the study, says why any failed, and clears up. */
  collect(): Promise<void>;
};

/** Attaches to the study's jobs, has `submit` start more for tasks that none of them has, and waits for them all. */
export function clusterBackend(
  name: Submission["backend"],
  cluster: Cluster,
  submit: (job: Job) => Promise<Submission>,
): Backend {
  const attachOrSubmit = async (job: Job): Promise<Submission[]> => {
    assertNoClusterJobs(job.out, name);
    const live: Submission[] = [];
    for (const submission of listSubmissions(job.out)) {
      if (await cluster(submission, job).isOver()) await closeEarlier(cluster, submission, job);
      else live.push(submission);
    }
    for (const { id } of live) note(job, `Attaching to ${id} on ${name}`);
    const taken = new Set(live.flatMap(({ jobs }) => jobs.flatMap(({ tasks }) => tasks)));
    const tasks = job.tasks.filter(
      (task) => !taken.has(task.name) && readRecord(job.out, task)?.status !== "ok",
    );
    return tasks.length > 0 ? [...live, await submit({ ...job, tasks })] : live;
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
    note(job, `The jobs go on. ${choices}`);
    return "detached";
  };
}

/** Waits for a submission's jobs, and collects them unless another command has. */
export async function finish(cluster: Cluster, submission: Submission, watcher: Watcher): Promise<void> {
  await cluster(submission, watcher).follow();
  await withSubmissions(watcher, async () => {
    if (isOnRecord(watcher.out, submission)) await cluster(submission, watcher).collect();
    forgetSubmission(watcher.out, submission);
  });
}

/** Jobs that ended unwatched. What they refused may have been cured since, so it is only told. */
async function closeEarlier(cluster: Cluster, submission: Submission, job: Job): Promise<void> {
  const refusals = new Set<string>();
  const onEvent = (event: WorkerEvent) => event.event === "refused" && refusals.add(event.message);
  await cluster(submission, { ...job, onEvent }).follow();
  for (const message of refusals) note(job, `An earlier job was refused: ${message}`);
  await cluster(submission, job).collect();
  forgetSubmission(job.out, submission);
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
