import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { cancelJob } from "@huggingface/hub";
import { InputError } from "../../../core/errors";
import { readIfPresent } from "../../../files/read";
import { note } from "../../backend";
import { type Cluster, lastLines, pollPauseMs, type Watcher } from "../cluster";
import { type Submission, saveSubmission } from "../submissions";
import { ask } from "./account";
import { followJob, localFile } from "./follow";
import { accountOf, type JobState, pageOf, stateOf } from "./jobs";
import { readArchiveNews } from "./script";
import { fetchOutput, outputsOf, removeFiles, resultsPath } from "./storage";

/** A mount uploads in batches of up to 30 s, and has 45 s more to do so when its job ends. */
const UPLOAD_WAIT_MS = 120_000;

export const hfJobsCluster: Cluster = {
  name: "hf-jobs",
  isOver: async (submission, watcher) =>
    (await statesOf(submission, watcher)).every(({ hasEnded }) => hasEnded),
  follow: async (submission, watcher) => {
    await Promise.all(submission.jobs.map((_, index) => followJob(submission, index, watcher)));
  },
  cancel,
  collect,
};

function statesOf(submission: Submission, { signal }: Watcher): Promise<JobState[]> {
  const account = accountOf(submission, signal);
  const look = (index: number) => ask("look up a job", account, () => stateOf(submission, index, account));
  return Promise.all([...submission.jobs.keys()].map(look));
}

async function cancel(submission: Submission, watcher: Watcher): Promise<void> {
  const account = accountOf(submission, watcher.signal);
  const stop = async (index: number): Promise<void> => {
    const { id, hasEnded } = await stateOf(submission, index, account);
    if (id && !hasEnded) await cancelJob({ ...account, jobId: id });
  };
  // One job's refusal must not leave the others running.
  const tries = [...submission.jobs.keys()].map((index) => ask("cancel a job", account, () => stop(index)));
  await Promise.allSettled(tries);
  await Promise.all(tries);
}

function readLog(submission: Submission, index: number, watcher: Watcher): string {
  return (
    readIfPresent(localFile(watcher, submission, `${index}.log`))
      ?.toString()
      .trim() ?? ""
  );
}

/** Merges a job's archive once it is the last that the job's log tells of, or the wait for that is over. */
async function takeArchive(
  submission: Submission,
  index: number,
  stage: string,
  watcher: Watcher,
): Promise<"taken" | "none" | "late"> {
  const { signal } = watcher;
  const archive = localFile(watcher, submission, `${index}.tar.gz`);
  for (let startedAt = Date.now(), tries = 0; ; tries++) {
    const log = readLog(submission, index, watcher);
    const { hashes, hasStarted, hasEnded } = readArchiveNews(log);
    const isLogCut = stage === "COMPLETED" && !hasEnded && (hasStarted || log === "");
    const hash = await fetchOutput(resultsPath(submission, index), archive, accountOf(submission, signal));
    // A job that was killed may have saved one more than it told of.
    const isLast =
      !isLogCut && (hash ? hash === hashes.at(-1) || !hashes.includes(hash) : hashes.length === 0);
    if (isLast || Date.now() - startedAt > UPLOAD_WAIT_MS) {
      if (hash) await watcher.mergeFrom(archive);
      return isLast ? (hash ? "taken" : "none") : "late";
    }
    if (tries === 0) note(watcher, "Waiting for a job's last results to reach the bucket");
    await sleep(pollPauseMs(startedAt), undefined, { signal });
    if (isLogCut) await followJob(submission, index, { ...watcher, onEvent: () => {} });
  }
}

/** Gives the archives that were taken. One that is late stays in the bucket, since its run counts without it. */
async function takeWeights(submission: Submission, watcher: Watcher): Promise<string[]> {
  const [account, startedAt] = [accountOf(submission, watcher.signal), Date.now()];
  const file = localFile(watcher, submission, "weights.tar");
  const taken: string[] = [];
  for (const path of submission.jobs.flatMap(
    (_, index) => readArchiveNews(readLog(submission, index, watcher)).weights,
  )) {
    let isHere = await fetchOutput(path, file, account);
    for (
      ;
      !isHere && Date.now() - startedAt < UPLOAD_WAIT_MS;
      isHere = await fetchOutput(path, file, account)
    )
      await sleep(pollPauseMs(startedAt), undefined, { signal: watcher.signal });
    if (isHere) await watcher.mergeFrom(file).then(() => taken.push(path));
    else
      note(
        watcher,
        `${path} has not reached the bucket ${outputsOf(account).name}. Download it later, and \`yardstick merge\` it.`,
      );
  }
  rmSync(file, { force: true });
  return taken;
}

async function collect(submission: Submission, watcher: Watcher): Promise<void> {
  const account = accountOf(submission, watcher.signal);
  const states = await statesOf(submission, watcher);
  for (const [index, { id, stage, message }] of states.entries()) {
    if (!id || stage !== "ERROR") continue;
    const log = readLog(submission, index, watcher);
    const heading = `The job ${pageOf(account, id)} failed${message ? `: ${message}` : ""}`;
    note(watcher, log ? `${heading}\n${lastLines(log)}` : heading);
  }
  const archives = await Promise.all(
    states.map(({ stage }, index) => takeArchive(submission, index, stage, watcher)),
  );
  if (archives.includes("late")) {
    const fault = "A job's last results have not reached the bucket";
    if (!submission.overdue) {
      saveSubmission(watcher.out, { ...submission, overdue: true });
      throw new InputError(
        `${fault}. The earlier ones are merged. Give the same command later, to look once more.`,
      );
    }
    note(watcher, `${fault}, so their tasks count as not run.`);
  }
  // The archives stay here: the study may have been edited, and merging takes only what it now asks for.
  const taken = archives.flatMap((state, index) => (state === "taken" ? resultsPath(submission, index) : []));
  await removeFiles(submission, [...taken, ...(await takeWeights(submission, watcher))], account);
}
