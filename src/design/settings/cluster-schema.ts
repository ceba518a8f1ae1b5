import { z } from "zod";
import { int, matching, Text } from "../../core/values";

/** Slurm's forms with an hour in them. `30:00` is left out: Slurm reads minutes there, and people hours. */
const TIME_LIMIT = /^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)$/;

export function secondsOf(timeLimit: string): number {
  const [, days = 0, hours = 0, minutes = 0, seconds = 0] = TIME_LIMIT.exec(timeLimit) ?? [];
  return Number(days) * 86_400 + Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
}

const timeLimit = matching(TIME_LIMIT, "HH:MM:SS or DAYS-HH:MM:SS, such as 08:00:00");
const word = matching(/^\S+$/, "one word");

const graceS = int(1, 65_535)
  .default(120)
  .describe("Seconds before the time limit at which runs stop and write their checkpoints.");

const setup = z
  .array(z.string())
  .default([])
  .describe("Bash lines that run before Python, such as `module load cuda`. A failing line ends the job.");

/** The `slurm` key of `study.json`. */
export const SlurmSettings = z.strictObject({
  partition: word.optional().describe("Default: the cluster's default partition."),
  account: word.optional().describe("The account to charge."),
  gpus: z
    .union([z.int().min(0), matching(/^[\w.-]+:\d+$/, "TYPE:COUNT, such as h100:1")])
    .optional()
    .describe(
      "GPUs on each node of a job: a count, or TYPE:COUNT. 0 runs on CPUs. Default: the most that one run takes.",
    ),
  nodes: int(1, 1024)
    .optional()
    .describe("The most nodes that one run of the built-in trainer spans. Default: 1."),
  cpus: z.int().min(1).default(4).describe("CPU cores on each node of a job."),
  memory: matching(/^\d+[KMGT]?$/, "a size such as 32G")
    .optional()
    .describe("Memory on each node of a job, such as 32G. Default: the cluster's."),
  timeLimit: timeLimit.default("04:00:00").describe("A job that reaches it checkpoints and is queued again."),
  graceS,
  maxRequeues: z.int().min(0).default(50).describe("How often a job may be queued again."),
  jobs: int(1, 1000).default(10).describe("The most jobs in the array. They share the runs."),
  setup,
  python: Text.optional().describe(
    "The nodes' interpreter. Default: `python3` if there are set-up lines, else Yardstick's own.",
  ),
  args: z
    .array(matching(/^--[\w-]+(=.*)?$/, "--option or --option=value"))
    .default([])
    .describe("More options for sbatch, such as --qos=long, --clusters=NAME or --gpus-per-node=1."),
});

/** The `hfJobs` key of `study.json`. */
export const HfJobsSettings = z.strictObject({
  flavor: word.default("a100-large").describe("The hardware, as `hf jobs hardware` names it."),
  timeLimit: timeLimit.default("01:00:00").describe("Of each job, set-up included. It caps the cost."),
  graceS,
  jobs: int(1, 100).default(1).describe("The most jobs to start. They share the runs."),
  namespace: matching(/^\w[\w.-]*$/, "a user's or an organisation's name")
    .optional()
    .describe("The user or organisation that owns the jobs and pays. Default: the token's user."),
  image: word.default("python:3.12").describe("A Docker image with Python, pip, bash, tar and a C compiler."),
  variables: z
    .array(matching(/^[A-Za-z_]\w*$/, "a variable's name, without its value"))
    .default([])
    .describe("Names of this machine's environment variables that the jobs get, as the service's secrets."),
  setup,
});

export type SlurmSettings = z.output<typeof SlurmSettings>;
export type HfJobsSettings = z.output<typeof HfJobsSettings>;
