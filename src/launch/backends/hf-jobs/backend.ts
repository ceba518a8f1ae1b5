import { whoAmI } from "@huggingface/hub";
import { InputError } from "../../../core/errors";
import type { HubError } from "../../../corpus/hub/requests";
import { type HfJobsSettings, secondsOf } from "../../../design/settings/cluster-schema";
import { count } from "../../../stats/words/numbers";
import { type Backend, gpusOf, type Job } from "../../backend";
import { clusterBackend, workingSeconds } from "../cluster";
import { type Submission, saveSubmission } from "../submissions";
import { explained, openAccount } from "./account";
import { sendStudy } from "./bundle";
import { hfJobsCluster } from "./cluster";
import { Budget, findHardware, type Hardware } from "./cost";
import { HubJob, type JobSpec } from "./job";
import { jobCommand } from "./script";

/** Runs tasks on Hugging Face Jobs, after showing the most that they can cost. */
export function hfJobsBackend(settings: HfJobsSettings): Backend {
  const budget = new Budget(settings);
  return clusterBackend("hf-jobs", hfJobsCluster, settings.jobs, submit.bind(null, settings, budget));
}

/** They go to the service in the request alone: not into the bundle, nor onto the job's page. */
function secretsOf({ variables }: HfJobsSettings): JobSpec["secrets"] {
  const unset = variables.find((name) => process.env[name] === undefined);
  if (unset)
    throw new InputError(`hfJobs.variables names ${unset}, which is not set. Set it, or take it out.`);
  const entries = variables.map((name) => [name, process.env[name]]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

async function submit(settings: HfJobsSettings, budget: Budget, job: Job, planned: Submission) {
  const { out, signal, missing, workload } = job;
  const workingS = workingSeconds("hfJobs", settings, job);
  const secrets = secretsOf(settings);
  const user = openAccount("", signal);
  const namespace = settings.namespace ?? (await user.ask("sign in", () => whoAmI(user))).name;
  const account = openAccount(namespace, signal);
  const hardware = await findHardware(settings.flavor, account);
  const needsGpu = checkGpus(job, hardware);
  const warning = workload.exportWarning?.(missing);
  if (warning) job.note(warning);
  await budget.cover(job, hardware, planned.jobs.length, namespace);

  const script = { submission: planned, workload, setup: settings.setup, needsGpu, workingS };
  const spec: JobSpec = {
    dockerImage: settings.image,
    flavor: hardware.name as JobSpec["flavor"],
    timeoutSeconds: secondsOf(settings.timeLimit),
    // A second attempt would cost more than was agreed.
    attempts: 1,
    secrets,
    volumes: await sendStudy(job, account, script),
  };
  const submission: Submission = { ...planned, namespace, jobs: [] };
  for (const [index, share] of planned.jobs.entries()) {
    signal.throwIfAborted();
    submission.jobs.push(share);
    saveSubmission(out, submission);
    const hubJob = new HubJob(submission, index, job);
    try {
      share.id = await hubJob.start({ ...spec, command: jobCommand(submission, index) });
    } catch (error) {
      // After any failure but a refusal the job may yet appear, so it stays on record.
      if (!(error as HubError).retryable) submission.jobs.pop();
      if (index > 0) job.note("The jobs that have started go on. Attach to them, or use `yardstick cancel`.");
      throw explained("start a job", error);
    } finally {
      saveSubmission(out, submission);
    }
    job.note(`Started ${hubJob.page}`);
  }
  return submission;
}

/** Whether the jobs are to use a GPU. Hardware with too few for a run is refused. */
function checkGpus({ missing, workload }: Job, { name, accelerator }: Hardware): boolean {
  const offered = accelerator ? Number(accelerator.quantity ?? 1) : 0;
  const asked = missing.map(gpusOf);
  // Without GPUs, our own trainer's ranks are CPU processes.
  const mayLack = offered === 0 && !workload.isExternal;
  const tooMany = !mayLack && asked.find((gpus) => (gpus ?? 0) > offered);
  if (!tooMany) return offered > 0 && asked.some((gpus) => gpus !== 0);
  const cure = "Choose another hfJobs.flavor.";
  throw new InputError(`A run takes ${count(tooMany, "GPU")}, and ${name} has ${offered}. ${cure}`);
}
