import { userInfo } from "node:os";
import { execa } from "execa";
import { InputError } from "../../../core/errors";
import type { SlurmSettings } from "../../../design/settings/cluster-schema";
import { redact, withoutSecrets } from "../../secrets";
import type { Submission } from "../submissions";

/** The user's defaults for these would hide jobs from squeue and scancel, or make scancel ask. */
const FILTER_VARIABLE = /^(SQUEUE|SCANCEL)_/;

/** Options that the backend sets itself, or that would hide the job from it. */
const RESERVED =
  /^--(array|chdir|clusters|error|job-name|no-requeue|open-mode|output|signal|test-only|time|wait|wrap)(=|$)/;

export interface QueuedJob {
  state: string;
  reason: string;
}

async function slurm(program: string, args: string[], signal?: AbortSignal): Promise<string> {
  // sbatch hands its environment to the job, and a cluster may keep a copy of that.
  const kept = Object.entries(withoutSecrets(process.env)).filter(([name]) => !FILTER_VARIABLE.test(name));
  const env = Object.fromEntries(kept);
  const result = await execa(program, args, { env, extendEnv: false, reject: false, cancelSignal: signal });
  signal?.throwIfAborted();
  if (result.code === "ENOENT") {
    throw new InputError(`There is no ${program} on the PATH. Run this on the cluster's login node.`);
  }
  if (result.failed)
    throw new InputError(redact(`${program} failed: ${result.stderr || result.shortMessage}`));
  return result.stdout;
}

export function sbatchOptions(settings: SlurmSettings): string[] {
  const reserved = settings.args.find((option) => RESERVED.test(option));
  if (reserved) throw new InputError(`slurm.args may not have ${reserved}: Yardstick sets or depends on it.`);
  const { partition, account, gpus, memory } = settings;
  return [
    "--nodes=1",
    "--ntasks=1",
    `--cpus-per-task=${settings.cpus}`,
    `--time=${settings.timeLimit}`,
    // With `B:` the signal goes to the batch script, and not only to steps that srun started.
    `--signal=B:USR1@${settings.graceS}`,
    "--requeue",
    ...(partition ? [`--partition=${partition}`] : []),
    ...(account ? [`--account=${account}`] : []),
    ...(gpus ? [`--gres=gpu:${gpus}`] : []),
    ...(memory ? [`--mem=${memory}`] : []),
    ...settings.args,
  ];
}

/** Submits `folder/job.sh` as an array, and gives its job id. An interrupt does not cut this short. */
export async function sbatch(submission: Submission, folder: string, options: string[]): Promise<string> {
  const output = await slurm("sbatch", [
    ...options,
    "--parsable",
    `--job-name=${submission.id}`,
    `--array=0-${submission.jobs.length - 1}`,
    `--chdir=${folder}`,
    `--output=${logPattern(folder)}`,
    "--open-mode=append",
    `${folder}/job.sh`,
  ]);
  return /^\d+/m.exec(output)?.[0] ?? submission.id;
}

/**
 * For Slurm's own messages, such as that of a kill for memory; the script opens its files itself.
 * Slurm reads `%` in the path as a pattern, and has no way to spell a backslash.
 */
function logPattern(folder: string): string {
  return folder.includes("\\") ? "/dev/null" : `${folder.replaceAll("%", "%%")}/%a.log`;
}

/** By name: ids are reused, and squeue fails on the id of a job that it has forgotten. */
const select = ({ id }: Submission): string[] => [`--user=${userInfo().uid}`, `--name=${id}`];

/** The jobs that have not ended. */
export async function squeue(submission: Submission, signal: AbortSignal): Promise<QueuedJob[]> {
  const args = [...select(submission), "--all", "--array", "--noheader", "--format=%T|%r"];
  const lines = (await slurm("squeue", args, signal)).split("\n").filter(Boolean);
  return lines.map((line) => {
    const [state = "", reason = ""] = line.split("|");
    return { state, reason };
  });
}

export async function scancel(submission: Submission): Promise<void> {
  await slurm("scancel", select(submission));
}
