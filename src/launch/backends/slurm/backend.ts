import { join } from "node:path";
import { execa } from "execa";
import { InputError } from "../../../core/errors";
import type { SlurmSettings } from "../../../design/settings/cluster-schema";
import { writeIfChanged, writeJson } from "../../../files/write";
import { type Backend, gpusOf, type Job, pythonForRounds, writeNames } from "../../backend";
import { listExtras } from "../../python/extras";
import { copyPythonPackage, readRequirements } from "../../python/interpreter";
import { clusterBackend, workingSeconds } from "../cluster";
import { type Submission, saveSubmission } from "../submissions";
import { clearUp, placesOf, slurmCluster } from "./cluster";
import { allocate, clustersOf, sbatch, sbatchOptions, squeue } from "./commands";
import { slurmScript } from "./script";

/** Slurm may send its warning this much earlier than asked. */
const EARLY_WARNING_S = 60;

type SetUp = ReturnType<typeof pythonForRounds>;

/** Runs tasks as a Slurm job array. The nodes must see the study's folder, its shards and its project. */
export function slurmBackend(settings: SlurmSettings): Backend {
  const setUp = pythonForRounds(allocate(settings, [null]).count > 0 && "elsewhere");
  return clusterBackend("slurm", slurmCluster, settings.jobs, submit.bind(null, settings, setUp));
}

async function submit(settings: SlurmSettings, setUp: SetUp, job: Job, planned: Submission) {
  const { out, missing, workload } = job;
  workingSeconds("slurm", settings, job, EARLY_WARNING_S);
  const needs = missing.map(gpusOf);
  const allocation = allocate(settings, needs, workload.isExternal);
  const options = sbatchOptions(settings, allocation);
  const submission = { ...planned, clusters: clustersOf(settings) };
  // These fail at once, before minutes of installing and hours in the queue.
  await squeue(submission, job.signal);
  await checkLocks(out);
  const needsGpu = allocation.count > 0 && needs.some((need) => need !== 0);
  const python = await nodePython(settings, job, needsGpu, setUp);

  const { folder, planFile } = placesOf(out, submission);
  // Jobs may start days from now, when the study has been edited or Yardstick upgraded.
  writeJson(planFile, job.plan);
  copyPythonPackage(folder);
  for (const [index, { tasks }] of planned.jobs.entries()) writeNames(join(folder, `${index}.tasks`), tasks);
  const parts = { ...settings, ...python, out, folder, planFile, needsGpu, nodes: allocation.nodes };
  writeIfChanged(join(folder, "job.sh"), slurmScript(parts));

  saveSubmission(out, submission);
  const { id, cluster } = await sbatch(submission, folder, options, workload.isExternal).catch(
    async (error: Error) => {
      // sbatch can time out on a job that the controller took.
      if (await slurmCluster(submission, job).isOver()) {
        clearUp(out, submission);
        saveSubmission(out, { ...submission, jobs: [] });
      }
      throw new InputError(`${error.message}\nCheck the \`slurm\` settings in study.json.`);
    },
  );
  submission.clusters = cluster ?? submission.clusters;
  saveSubmission(out, submission);
  const name = `${id}${cluster ? ` on ${cluster}` : ""} (${submission.id})`;
  job.note(`Submitted Slurm job ${name}, an array of ${planned.jobs.length}. Its logs are in ${folder}`);
  return submission;
}

/** Node cannot call `flock`, so util-linux's program does. Without that program, the jobs find out. */
async function checkLocks(out: string): Promise<void> {
  const file = join(out, ".work", "flock-check");
  writeIfChanged(file, "");
  const { exitCode, stderr } = await execa("flock", ["--shared", file, "true"], { reject: false });
  const cure = "Choose another folder with --out, or have it mounted with flock.";
  if (exitCode) throw new InputError(`${out} is on a file system without locks (${stderr}). ${cure}`);
}

/**
 * The study's own environment, or else one that is set up here, where there is a network. Under a command,
 * set-up lines make the command's environment and not the supervisor's.
 */
async function nodePython(settings: SlurmSettings, job: Job, gpu: boolean, setUp: SetUp) {
  const { isExternal, requirements } = job.workload;
  if (settings.python || (settings.setup.length > 0 && !isExternal)) {
    const { requires, flashoptim } = listExtras(job.study, job);
    const needs = isExternal ? readRequirements(requirements) : requires;
    if (needs.length > 0) job.note(`The nodes' Python must have ${needs.join(", ")}`);
    return { python: settings.python ?? "python3", flashoptim: gpu ? flashoptim : null };
  }
  const { executable, env } = await setUp(job);
  return { python: executable, pythonPath: env.PYTHONPATH };
}
