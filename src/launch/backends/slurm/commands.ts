import { userInfo } from "node:os";
import { range } from "d3-array";
import { execa } from "execa";
import { InputError } from "../../../core/errors";
import type { SlurmSettings } from "../../../design/settings/cluster-schema";
import { environmentFor, redact } from "../../../files/secrets";
import type { Submission } from "../submissions";

/** The user's defaults for these would hide jobs from squeue and scancel, make scancel ask, or make sbatch wait. */
const UNWANTED_VARIABLE = /^(SQUEUE_|SCANCEL_|SBATCH_WAIT$)/;

/** Options that the backend sets itself, or that would hide the job from it. */
const RESERVED =
  "array chdir error job-name no-requeue open-mode output signal test-only time wait wrap".split(" ");

/** The ways to ask for GPUs in `slurm.args`, with the count at the end. */
const GPU_OPTION = /^--(?:gpus(?:-per-node|-per-task|-per-socket)?=|gres=(?:.*,)?gpu(?=[:,]|$):?)([^,]*)/;

/** sbatch takes any abbreviation of an option that is not ambiguous. */
const abbreviates = (option: string, name: string): boolean =>
  `--${name}`.startsWith(option.replace(/=.*/s, ""));

async function slurm(program: string, args: string[], signal?: AbortSignal, isExternal = false) {
  // sbatch hands its environment to the job, and a cluster may keep a copy of that.
  const env = Object.fromEntries(
    Object.entries(environmentFor(isExternal)).filter(([name]) => !UNWANTED_VARIABLE.test(name)),
  );
  const result = await execa(program, args, { env, extendEnv: false, reject: false, cancelSignal: signal });
  signal?.throwIfAborted();
  if (!result.failed) return result.stdout;
  throw new InputError(
    result.code === "ENOENT"
      ? `There is no ${program} on the PATH. Run this on the cluster's login node.`
      : redact(`${program} failed: ${result.stderr || result.shortMessage}`),
  );
}

/**
 * What each job asks for: `nodes` with `count` GPUs each, and the `option` to add for those. `needs` are the
 * runs' GPUs, null where one is taken if the job has it.
 */
export function allocate(settings: SlurmSettings, needs: (number | null)[], isExternal = false) {
  const { gpus, args, nodes: most = 1 } = settings;
  if (isExternal && most > 1)
    throw new InputError('slurm.nodes is for the built-in trainer: a "command" runs on one node. Remove it.');
  const wanted = [...new Set(needs.map((need) => need ?? 0))].filter((need) => need > 0);
  // The rule of Python's `group_devices`: equal shares, on as few nodes as hold them, or on CPUs as many.
  const spansOf = (need: number): number[] => range(1, most + 1).filter((span) => need % span === 0);
  const widest = (need: number): number => Math.max(...spansOf(need));
  const least = Math.max(Number(needs.includes(null)), ...wanted.map((need) => need / widest(need)));
  const own = args.map((option) => GPU_OPTION.exec(option)?.[1]).findLast((value) => value !== undefined);
  const asked = String(own ?? gpus ?? least);
  const count = Number(/(?:^|:)(\d+)$/.exec(asked)?.[1] ?? 1);
  const spans = wanted.map((need) => {
    if (count === 0 && !isExternal) return widest(need);
    const span = spansOf(need).find((each) => need / each <= count);
    if (span) return span;
    const setting = own === undefined ? "slurm.gpus" : "slurm.args";
    const more = isExternal ? "" : ", raise slurm.nodes so that the nodes get equal shares";
    throw new InputError(
      `A run takes ${need} of a job's GPUs, and ${setting} asks for ${count} on a node. Raise it${more}, or leave it out.`,
    );
  });
  const nodes = Math.max(1, ...spans);
  if (nodes > 1 && args.some((option) => option.startsWith("--gpus=")))
    throw new InputError("slurm.args: --gpus may give the nodes unequal shares. Write --gpus-per-node.");
  return { nodes, count, option: own === undefined && count > 0 ? [`--gres=gpu:${asked}`] : [] };
}

/** The clusters that sbatch may choose from, if any are named. */
export function clustersOf({ args }: SlurmSettings): string | undefined {
  const option = args.findLast((each) => abbreviates(each, "clusters"));
  const { SBATCH_CLUSTERS, SLURM_CLUSTERS } = process.env;
  return option?.replace(/^.*?=/, "") || SBATCH_CLUSTERS || SLURM_CLUSTERS || undefined;
}

export function sbatchOptions(settings: SlurmSettings, { nodes, option }: ReturnType<typeof allocate>) {
  const reserved = settings.args.find((own) => RESERVED.some((name) => abbreviates(own, name)));
  if (reserved) throw new InputError(`slurm.args may not have ${reserved}: Yardstick sets or depends on it.`);
  const { partition, account, memory } = settings;
  return [
    `--nodes=${nodes}`,
    `--ntasks=${nodes}`,
    `--cpus-per-task=${settings.cpus}`,
    `--time=${settings.timeLimit}`,
    // With `B:` the signal goes to the batch script, and not only to steps that srun started.
    `--signal=B:USR1@${settings.graceS}`,
    "--requeue",
    ...(partition ? [`--partition=${partition}`] : []),
    ...(account ? [`--account=${account}`] : []),
    ...option,
    ...(memory ? [`--mem=${memory}`] : []),
    ...settings.args,
  ];
}

/** Submits `folder/job.sh` as an array, and gives its job id and any cluster that took it. An interrupt does not cut this short. */
export async function sbatch(submission: Submission, folder: string, options: string[], isExternal: boolean) {
  // For Slurm's own messages, such as that of a kill for memory; the script opens its files itself.
  // Slurm reads `%` in the path as a pattern, and has no way to spell a backslash.
  const log = folder.includes("\\") ? "/dev/null" : `${folder.replaceAll("%", "%%")}/%a.log`;
  const own = [
    "--parsable",
    `--job-name=${submission.id}`,
    `--array=0-${submission.jobs.length - 1}`,
    `--chdir=${folder}`,
    `--output=${log}`,
    "--open-mode=append",
  ];
  const output = await slurm("sbatch", [...options, ...own, `${folder}/job.sh`], undefined, isExternal);
  const [, id = submission.id, cluster] = /^(\d+)(?:;(\S+))?\s*$/m.exec(output) ?? [];
  return { id, cluster };
}

/** By name: ids are reused, and squeue fails on the id of a job that it has forgotten. */
const select = ({ id, clusters }: Submission): string[] => [
  `--user=${userInfo().uid}`,
  `--name=${id}`,
  ...(clusters ? [`--clusters=${clusters}`] : []),
];

/** The state of each job that has not ended, and the reason for it. */
export async function squeue(submission: Submission, signal: AbortSignal): Promise<string[][]> {
  const args = [...select(submission), "--all", "--array", "--noheader", "--format=%T|%r"];
  // With --clusters, it may print each cluster's name in spite of --noheader.
  const lines = (await slurm("squeue", args, signal)).split("\n").filter((line) => line.includes("|"));
  return lines.map((line) => line.split("|"));
}

export const scancel = (submission: Submission): Promise<string> => slurm("scancel", select(submission));
