import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { InputError } from "../../../core/errors";
import type { Task } from "../../../core/plan";
import { type HfJobsSettings, secondsOf } from "../../../design/settings/cluster-schema";
import type { Backend, Job } from "../../backend";
import { clusterBackend, note } from "../cluster";
import { shareTasks } from "../share-tasks";
import { forgetSubmission, newSubmission, type Submission, saveSubmission } from "../submissions";
import { type Account, explained, isRefusal, openAccount, ownNamespace } from "./account";
import { makeBundle } from "./bundle";
import { hfJobsCluster } from "./cluster";
import { confirmCost, findHardware } from "./cost";
import { type JobSpec, pageOf, startJob } from "./jobs";
import { jobCommand, MOUNTS, type ScriptParts } from "./script";
import { ensureStores, inputsOf, outputsOf, upload } from "./storage";

/** Runs tasks on Hugging Face Jobs, after showing the most that they can cost. */
export function hfJobsBackend(settings: HfJobsSettings): Backend {
  return clusterBackend(hfJobsCluster, (job, tasks) => submit(settings, job, tasks));
}

async function submit(settings: HfJobsSettings, job: Job, tasks: Task[]): Promise<Submission> {
  const { signal } = job;
  const { timeLimit, setup } = settings;
  const workingS = workingSeconds(settings, job);
  const namespace = settings.namespace ?? (await ownNamespace(signal));
  const account = openAccount(namespace, signal);
  const hardware = await findHardware(settings.flavor, account, signal);
  const jobs = shareTasks(tasks, settings.jobs, job.plan);
  await confirmCost(job, { hardware, jobs: jobs.length, namespace, timeLimit });

  const submission = { ...newSubmission("hf-jobs"), namespace };
  const needsCuda = Boolean(hardware.accelerator);
  const spec: JobSpec = {
    dockerImage: settings.image,
    flavor: hardware.name as JobSpec["flavor"],
    timeoutSeconds: secondsOf(timeLimit),
    // A second attempt would cost more than was agreed.
    attempts: 1,
    volumes: await sendStudy(job, account, { submission, jobs, setup, needsCuda, workingS }),
  };
  for (const [index, names] of jobs.entries()) {
    signal.throwIfAborted();
    const id = await startOnRecord(job, submission, names, {
      ...spec,
      command: jobCommand(submission, index),
    });
    note(job, `Started ${pageOf(account, id)}`);
  }
  return submission;
}

async function startOnRecord(
  job: Job,
  submission: Submission,
  tasks: string[],
  spec: JobSpec,
): Promise<string> {
  const index = submission.jobs.push({ tasks }) - 1;
  saveSubmission(job.out, submission);
  try {
    const id = await startJob(submission, index, spec);
    submission.jobs[index] = { tasks, id };
    return id;
  } catch (error) {
    // After any other failure the job may yet appear, so it stays on record.
    if (isRefusal(error)) submission.jobs.pop();
    if (index > 0) note(job, "The jobs that have started go on. Attach to them, or use `yardstick cancel`.");
    throw explained("start a job", error);
  } finally {
    if (submission.jobs.length > 0) saveSubmission(job.out, submission);
    else forgetSubmission(job.out, submission);
  }
}

function workingSeconds({ timeLimit, graceS }: HfJobsSettings, { plan }: Job): number {
  const workingS = secondsOf(timeLimit) - graceS;
  if (workingS <= 0) {
    throw new InputError(`hfJobs.timeLimit (${timeLimit}) must be longer than hfJobs.graceS (${graceS} s).`);
  }
  if (plan.jobBudget && plan.jobBudget.totalS > workingS) {
    throw new InputError(
      `The study's jobBudget of ${plan.jobBudget.totalS} s must fit in one job. Raise hfJobs.timeLimit.`,
    );
  }
  return workingS;
}

/** Uploads all that the jobs need, and gives the volumes that they mount. */
async function sendStudy(
  job: Job,
  account: Account,
  parts: Omit<ScriptParts, "shards">,
): Promise<JobSpec["volumes"]> {
  await ensureStores(account, job.signal);
  const scratch = await mkdtemp(join(job.out, ".work", "bundle-"));
  try {
    const { uploads, corpus } = await makeBundle(job, scratch, parts);
    const what = uploads.size > 1 ? "code, plan and shards" : "code and plan";
    note(job, `Uploading the ${what} to the private data set ${inputsOf(account).name}`);
    const revision = await upload(uploads, account, job.signal);
    const shards = corpus && { source: `datasets/${corpus.dataset}`, revision: corpus.commit };
    return [
      { source: inputsOf(account), revision, mountPath: MOUNTS.inputs },
      { source: outputsOf(account), mountPath: MOUNTS.outputs },
      ...(shards ? [{ ...shards, mountPath: MOUNTS.corpus }] : []),
    ];
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
