import { InputError } from "../../../core/errors";
import { type HfJobsSettings, secondsOf } from "../../../design/settings/cluster-schema";
import { count } from "../../../stats/words/numbers";
import { type Backend, type Job, note } from "../../backend";
import { withScratch } from "../../stage";
import { clusterBackend, workingSeconds } from "../cluster";
import { shareTasks } from "../share-tasks";
import { forgetSubmission, newSubmission, type Submission, saveSubmission } from "../submissions";
import { type Account, explained, isRefusal, openAccount, ownNamespace } from "./account";
import { makeBundle } from "./bundle";
import { hfJobsCluster } from "./cluster";
import { Budget, findHardware, type Hardware } from "./cost";
import { type JobSpec, pageOf, startJob } from "./jobs";
import { jobCommand, MOUNTS, type ScriptParts } from "./script";
import { ensureStores, inputsOf, outputsOf, upload } from "./storage";

/** Runs tasks on Hugging Face Jobs, after showing the most that they can cost. */
export function hfJobsBackend(settings: HfJobsSettings): Backend {
  const budget = new Budget(settings);
  return clusterBackend(hfJobsCluster, (job, tasks) => submit(settings, { ...job, tasks }, budget));
}

/** They go to the service in the request alone: not into the bundle, nor onto the job's page. */
function secretsOf({ variables }: HfJobsSettings): Record<string, string> | undefined {
  const entries = variables.map((name) => {
    const value = process.env[name];
    if (value === undefined)
      throw new InputError(`hfJobs.variables names ${name}, which is not set. Set it, or take it out.`);
    return [name, value];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

async function submit(settings: HfJobsSettings, job: Job, budget: Budget): Promise<Submission> {
  const { signal, tasks, workload } = job;
  const { timeLimit, setup } = settings;
  const workingS = workingSeconds("hfJobs", settings, job);
  const secrets = secretsOf(settings);
  const namespace = settings.namespace ?? (await ownNamespace(signal));
  const account = openAccount(namespace, signal);
  const hardware = await findHardware(settings.flavor, account);
  const jobs = shareTasks(tasks, settings.jobs, job.plan);
  const needsGpu = checkGpus(job, hardware);
  const warning = workload.exportWarning?.(tasks);
  if (warning) note(job, warning);
  await budget.cover(job, hardware, jobs.length, namespace);

  const submission = { ...newSubmission("hf-jobs"), namespace };
  const spec: JobSpec = {
    dockerImage: settings.image,
    flavor: hardware.name as JobSpec["flavor"],
    timeoutSeconds: secondsOf(timeLimit),
    // A second attempt would cost more than was agreed.
    attempts: 1,
    secrets,
    volumes: await sendStudy(job, account, jobs, {
      submission,
      workload,
      setup,
      needsGpu,
      workingS,
    }),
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

/** Whether the jobs are to use a GPU. Hardware with too few for a run is refused. */
function checkGpus({ tasks, workload }: Job, { name, accelerator }: Hardware): boolean {
  const offered = accelerator ? Number(accelerator.quantity ?? 1) : 0;
  const asked = tasks.map((task) => ("gpus" in task ? (task.gpus ?? null) : null));
  // Without GPUs, our own trainer's ranks are CPU processes.
  const mayLack = offered === 0 && !workload.isExternal;
  const tooMany = !mayLack && asked.find((gpus) => (gpus ?? 0) > offered);
  if (tooMany)
    throw new InputError(
      `A run takes ${count(tooMany, "GPU")}, and ${name} has ${offered}. Choose another hfJobs.flavor.`,
    );
  return offered > 0 && asked.some((gpus) => gpus !== 0);
}

/** Uploads all that the jobs need, and gives the volumes that they mount. */
async function sendStudy(
  job: Job,
  account: Account,
  jobs: string[][],
  parts: Omit<ScriptParts, "shards">,
): Promise<JobSpec["volumes"]> {
  await ensureStores(account);
  return withScratch(job.out, async (scratch) => {
    const { uploads, corpus } = await makeBundle(job, scratch, jobs, parts);
    const what = uploads.size > 1 ? "code, plan and shards" : "code and plan";
    note(job, `Uploading the ${what} to the private data set ${inputsOf(account).name}`);
    const revision = await upload(uploads, account);
    const shards = corpus && { source: `datasets/${corpus.dataset}`, revision: corpus.commit };
    return [
      { source: inputsOf(account), revision, mountPath: MOUNTS.inputs },
      { source: outputsOf(account), mountPath: MOUNTS.outputs },
      ...(shards ? [{ ...shards, mountPath: MOUNTS.corpus }] : []),
    ];
  });
}
