import { InputError } from "../../../core/errors";
import type { HubError } from "../../../corpus/hub/requests";
import { type HfJobsSettings, secondsOf } from "../../../design/settings/cluster-schema";
import { count } from "../../../stats/words/numbers";
import { type Backend, gpusOf, type Job, note } from "../../backend";
import { clusterBackend, workingSeconds } from "../cluster";
import { shareTasks } from "../share-tasks";
import { newSubmission, type Submission, saveSubmission } from "../submissions";
import { explained, openAccount, ownNamespace } from "./account";
import { sendStudy } from "./bundle";
import { hfJobsCluster } from "./cluster";
import { Budget, findHardware, type Hardware } from "./cost";
import { HubJob, type JobSpec } from "./job";
import { jobCommand } from "./script";

/** Runs tasks on Hugging Face Jobs, after showing the most that they can cost. */
export function hfJobsBackend(settings: HfJobsSettings): Backend {
  const budget = new Budget(settings);
  return clusterBackend("hf-jobs", hfJobsCluster, (job) => submit(settings, job, budget));
}

/** They go to the service in the request alone: not into the bundle, nor onto the job's page. */
function secretsOf({ variables }: HfJobsSettings): JobSpec["secrets"] {
  const unset = variables.find((name) => process.env[name] === undefined);
  if (unset)
    throw new InputError(`hfJobs.variables names ${unset}, which is not set. Set it, or take it out.`);
  const entries = variables.map((name) => [name, process.env[name]]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

async function submit(settings: HfJobsSettings, job: Job, budget: Budget): Promise<Submission> {
  const { out, signal, tasks, workload } = job;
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
  const script = { submission, workload, setup: settings.setup, needsGpu, workingS };
  const spec: JobSpec = {
    dockerImage: settings.image,
    flavor: hardware.name as JobSpec["flavor"],
    timeoutSeconds: secondsOf(settings.timeLimit),
    // A second attempt would cost more than was agreed.
    attempts: 1,
    secrets,
    volumes: await sendStudy(job, account, jobs, script),
  };
  for (const [index, names] of jobs.entries()) {
    signal.throwIfAborted();
    submission.jobs.push({ tasks: names });
    saveSubmission(out, submission);
    const hubJob = new HubJob(submission, index, job);
    try {
      const id = await hubJob.start({ ...spec, command: jobCommand(submission, index) });
      submission.jobs[index] = { tasks: names, id };
    } catch (error) {
      // After any failure but a refusal the job may yet appear, so it stays on record.
      if (!(error as HubError).retryable) submission.jobs.pop();
      if (index > 0)
        note(job, "The jobs that have started go on. Attach to them, or use `yardstick cancel`.");
      throw explained("start a job", error);
    } finally {
      saveSubmission(out, submission);
    }
    note(job, `Started ${hubJob.page}`);
  }
  return submission;
}

/** Whether the jobs are to use a GPU. Hardware with too few for a run is refused. */
function checkGpus({ tasks, workload }: Job, { name, accelerator }: Hardware): boolean {
  const offered = accelerator ? Number(accelerator.quantity ?? 1) : 0;
  const asked = tasks.map(gpusOf);
  // Without GPUs, our own trainer's ranks are CPU processes.
  const mayLack = offered === 0 && !workload.isExternal;
  const tooMany = !mayLack && asked.find((gpus) => (gpus ?? 0) > offered);
  if (!tooMany) return offered > 0 && asked.some((gpus) => gpus !== 0);
  const cure = "Choose another hfJobs.flavor.";
  throw new InputError(`A run takes ${count(tooMany, "GPU")}, and ${name} has ${offered}. ${cure}`);
}
