import { join } from "node:path";
import { InputError } from "../../../core/errors";
import type { Task } from "../../../core/plan";
import { mayUseFlashoptim } from "../../../core/tasks";
import { type SlurmSettings, secondsOf } from "../../../design/settings/cluster-schema";
import { writeIfChanged, writeJson } from "../../../files/write";
import type { Backend, Job } from "../../backend";
import { withExtras } from "../../python/extras";
import { setUpPython } from "../../python/packages";
import { copyPythonPackage } from "../../python/source";
import { clusterBackend, note } from "../cluster";
import { shareTasks } from "../share-tasks";
import { forgetSubmission, newSubmission, type Submission, saveSubmission } from "../submissions";
import { clearUp, slurmCluster, submissionFolder, submittedPlan } from "./cluster";
import { sbatch, sbatchOptions, squeue } from "./commands";
import { type ScriptParts, slurmScript } from "./script";

/** Slurm may send its warning this much earlier than asked. */
const EARLY_WARNING_S = 60;

/** Runs tasks as a Slurm job array. The nodes must see the study's folder and its shards. */
export function slurmBackend(settings: SlurmSettings): Backend {
  return clusterBackend(slurmCluster, (job, tasks) => submit(settings, job, tasks));
}

async function submit(settings: SlurmSettings, job: Job, tasks: Task[]): Promise<Submission> {
  checkTimes(settings, job);
  const options = sbatchOptions(settings);
  const jobs = shareTasks(tasks, settings.jobs, job.plan);
  const submission = { ...newSubmission("slurm"), jobs: jobs.map((names) => ({ tasks: names })) };
  // Fails at once where there is no Slurm, before minutes of installing.
  await squeue(submission, job.signal);
  const python = await nodePython(settings, job, tasks);

  const { out } = job;
  const [folder, planFile] = [submissionFolder(out, submission), submittedPlan(out, submission)];
  // Jobs may start days from now, when the study has been edited or Yardstick upgraded.
  writeJson(planFile, job.plan);
  copyPythonPackage(folder);
  const { setup, maxRequeues } = settings;
  const parts = {
    out,
    folder,
    planFile,
    jobs,
    setup,
    maxRequeues,
    needsCuda: settings.gpus !== 0,
    ...python,
  };
  writeIfChanged(join(folder, "job.sh"), slurmScript(parts));

  saveSubmission(out, submission);
  const id = await sbatch(submission, folder, options).catch(async (error: Error) => {
    // sbatch can time out on a job that the controller took.
    if (await slurmCluster.isOver(submission, job)) {
      clearUp(out, submission);
      forgetSubmission(out, submission);
    }
    throw new InputError(`${error.message}\nCheck the \`slurm\` settings in study.json.`);
  });
  note(
    job,
    `Submitted Slurm job ${id} (${submission.id}), an array of ${jobs.length}. Its logs are in ${folder}`,
  );
  return submission;
}

function checkTimes({ timeLimit, graceS }: SlurmSettings, { plan }: Job): void {
  const workingS = secondsOf(timeLimit) - graceS - EARLY_WARNING_S;
  if (workingS <= 0) {
    throw new InputError(
      `slurm.timeLimit (${timeLimit}) leaves no time to work: the warning comes up to ` +
        `${graceS + EARLY_WARNING_S} s before it. Raise it, or lower slurm.graceS.`,
    );
  }
  if (plan.jobBudget && plan.jobBudget.totalS > workingS) {
    throw new InputError(
      `The study's jobBudget of ${plan.jobBudget.totalS} s must fit in one job. Raise slurm.timeLimit.`,
    );
  }
}

type NodePython = Pick<ScriptParts, "python" | "pythonPath" | "flashoptim">;

/** The study's own environment, or else one that is set up here, where there is a network. */
async function nodePython(settings: SlurmSettings, job: Job, tasks: Task[]): Promise<NodePython> {
  const gpu = settings.gpus !== 0;
  if (settings.python || settings.setup.length > 0) {
    if (job.requires.length > 0) note(job, `The nodes' Python must have ${job.requires.join(", ")}`);
    const flashoptim = gpu ? job.flashoptim : null;
    return { python: settings.python ?? "python3", pythonPath: undefined, flashoptim };
  }
  const setup = { gpu, signal: job.signal, onMessage: (message: string) => note(job, message) };
  const library = gpu && tasks.some(mayUseFlashoptim);
  const { executable, env } = await withExtras(await setUpPython(["base"], setup), job, library, setup);
  return { python: executable, pythonPath: env.PYTHONPATH, flashoptim: null };
}
