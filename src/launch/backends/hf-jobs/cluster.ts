import { rmSync } from "node:fs";
import { cancelJob } from "@huggingface/hub";
import { readIfPresent } from "../../../files/read";
import { writeIfChanged } from "../../../files/write";
import { type Cluster, note, type Watcher } from "../cluster";
import { lastLines } from "../output";
import type { Submission } from "../submissions";
import { ask } from "./account";
import { followJob, localFile } from "./follow";
import { accountOf, type JobState, pageOf, stateOf } from "./jobs";
import { fetchOutput, removeFiles, resultsPath } from "./storage";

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
  const look = (index: number) => ask("look up a job", signal, () => stateOf(submission, index, account));
  return Promise.all([...submission.jobs.keys()].map(look));
}

async function cancel(submission: Submission, watcher: Watcher): Promise<void> {
  const account = accountOf(submission, watcher.signal);
  const stop = async (index: number): Promise<void> => {
    const { id, hasEnded } = await stateOf(submission, index, account);
    if (id && !hasEnded) await cancelJob({ ...account, jobId: id });
  };
  // One job's refusal must not leave the others running.
  const tries = [...submission.jobs.keys()].map((index) =>
    ask("cancel a job", watcher.signal, () => stop(index)),
  );
  await Promise.allSettled(tries);
  await Promise.all(tries);
}

async function collect(submission: Submission, watcher: Watcher): Promise<void> {
  const account = accountOf(submission, watcher.signal);
  const fetched: string[] = [];
  for (const [index, { id, stage, message }] of (await statesOf(submission, watcher)).entries()) {
    if (id && stage === "ERROR") {
      const log = readIfPresent(localFile(watcher, submission, `${index}.log`))
        ?.toString()
        .trim();
      const heading = `The job ${pageOf(account, id)} failed${message ? `: ${message}` : ""}`;
      note(watcher, log ? `${heading}\n${lastLines(log.split("\n"))}` : heading);
    }
    const [path, archive] = [
      resultsPath(submission, index),
      localFile(watcher, submission, `${index}.tar.gz`),
    ];
    writeIfChanged(archive, "");
    if (await fetchOutput(path, archive, account, watcher.signal)) {
      await watcher.mergeFrom(archive);
      fetched.push(path);
    } else rmSync(archive);
  }
  // The archives stay here: the study may have been edited, and merging takes only what it now asks for.
  await removeFiles(submission, fetched, account);
}
