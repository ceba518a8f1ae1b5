import { createWriteStream, rmSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { deleteFiles } from "@huggingface/hub";
import { InputError } from "../../../core/errors";
import { sha256Of } from "../../../corpus/hash";
import { unless } from "../../../corpus/hub/requests";
import { refuseUnwritable, writeIfChanged } from "../../../files/write";
import { readPlan } from "../../../store/load";
import { mergeInto } from "../../exchange/merge";
import { type Jobs, lastLines, pause, type Watcher } from "../cluster";
import { type Submission, saveSubmission } from "../submissions";
import { type Account, openAccount } from "./account";
import { HubJob } from "./job";
import { bundlePath, readArchiveNews, resultsPath } from "./script";

/** A mount uploads in batches of up to 30 s, and has 45 s more to do so when its job ends. */
const UPLOAD_WAIT_MS = 120_000;

export function hfJobsCluster(submission: Submission, watcher: Watcher): Jobs {
  const jobs = submission.jobs.map((_, index) => new HubJob(submission, index, watcher));
  return {
    isOver: async () => (await Promise.all(jobs.map((job) => job.state()))).every(({ hasEnded }) => hasEnded),
    follow: () => Promise.all(jobs.map((job) => job.follow())),
    cancel() {
      const tries = jobs.map((job) => job.cancel());
      // One job's refusal must not leave the others running.
      return Promise.allSettled(tries).then(() => Promise.all(tries));
    },
    collect: () => collect(submission, jobs, watcher),
  };
}

async function collect(submission: Submission, jobs: HubJob[], watcher: Watcher): Promise<void> {
  const account = openAccount(submission.namespace, watcher.signal);
  const archives = await Promise.all(jobs.map((job) => takeArchive(job, account, watcher)));
  if (archives.includes(null)) {
    const fault = "A job's last results have not reached the bucket";
    if (!submission.overdue) {
      saveSubmission(watcher.out, { ...submission, overdue: true });
      const cure = "Give the same command later, to look once more.";
      throw new InputError(`${fault}. The earlier ones are merged. ${cure}`);
    }
    watcher.note(`${fault}, so their tasks count as not run.`);
  }
  // The archives stay here: the study may have been edited, and merging takes only what it now asks for.
  const taken = [...archives.flatMap((paths) => paths ?? []), ...(await takeWeights(jobs, account, watcher))];
  // A file that stays there costs a little space and nothing else.
  await Promise.allSettled([
    deleteFiles({ ...account, repo: account.inputs, paths: [bundlePath(submission)] }),
    taken.length > 0 && deleteFiles({ ...account, repo: account.outputs, paths: taken }),
  ]);
}

async function merge(archive: string, { out, plan = readPlan(out) ?? undefined }: Watcher): Promise<void> {
  if (!plan) throw new InputError(`The jobs have ended, but ${out} has no plan.json. Run the study again.`);
  await mergeInto(out, async () => plan, archive);
}

/** Copies a file of the bucket here, and gives its SHA-256; null if there is none. */
function fetchOutput(path: string, file: string, account: Account): Promise<string | null> {
  const url = `${account.hubUrl}/buckets/${account.outputs.name}/resolve/${encodeURIComponent(path)}`;
  return account.ask("fetch the results", async () => {
    const response = await account.fetch(url).catch(unless(404));
    if (!response?.body) return null;
    writeIfChanged(file, "");
    await pipeline(response.body, createWriteStream(file)).catch(refuseUnwritable(file, "--out"));
    return sha256Of(file);
  });
}

/**
 * Merges a job's archive once it is the last that the job's log tells of, and gives its path if there is one.
 * When the wait for that is over, it merges what there is, and gives null.
 */
async function takeArchive(job: HubJob, account: Account, watcher: Watcher): Promise<string[] | null> {
  const { stage, message } = await job.state();
  if (stage === "ERROR")
    watcher.note(`The job ${job.page} failed${message ? `: ${message}` : ""}${lastLines(job.log)}`);
  const [path, archive] = [resultsPath(job.name), job.file("tar.gz")];
  for (let startedAt = Date.now(), tries = 0; ; tries++) {
    const { hashes, hasStarted, hasEnded } = readArchiveNews(job.log);
    const isLogCut = stage === "COMPLETED" && !hasEnded && (hasStarted || job.log === "");
    const hash = await fetchOutput(path, archive, account);
    // A job that was killed may have saved one more than it told of.
    const isLast =
      !isLogCut && (hash ? hash === hashes.at(-1) || !hashes.includes(hash) : hashes.length === 0);
    if (isLast || Date.now() - startedAt > UPLOAD_WAIT_MS) {
      if (hash) await merge(archive, watcher);
      return isLast ? (hash ? [path] : []) : null;
    }
    if (tries === 0) watcher.note("Waiting for a job's last results to reach the bucket");
    await pause(startedAt, watcher);
    if (isLogCut) await job.follow({ ...watcher, note() {}, onEvent() {} });
  }
}

/** Gives the archives that were taken. One that is late stays in the bucket, since its run counts without it. */
async function takeWeights(jobs: HubJob[], account: Account, watcher: Watcher): Promise<string[]> {
  const [startedAt, taken] = [Date.now(), [] as string[]];
  const late = `has not reached the bucket ${account.outputs.name}. Download it later, and \`yardstick merge\` it.`;
  const take = async (path: string, file: string): Promise<void> => {
    while (!(await fetchOutput(path, file, account))) {
      if (Date.now() - startedAt > UPLOAD_WAIT_MS) return watcher.note(`${path} ${late}`);
      await pause(startedAt, watcher);
    }
    await merge(file, watcher);
    rmSync(file);
    taken.push(path);
  };
  for (const job of jobs)
    for (const path of readArchiveNews(job.log).weights) await take(path, job.file("weights.tar"));
  return taken;
}
