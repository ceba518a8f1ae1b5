/** The plan: all that Python is told. Its paths start at its own folder. Python refuses keys that it does not know. */

import { z } from "zod";
import { InputError } from "./errors";
import { JudgedMetric } from "./metric";
import { Recipe } from "./recipe";
import { Args, int, listOf, Positive, Text } from "./values";

/** The version of every stored file's layout. */
export const FORMAT = 2;

/** Refuses a stored file that a later version wrote. */
export function checkFormat(value: unknown, file: string): void {
  const { format } = Object(value);
  if (typeof format !== "number" || format <= FORMAT) return;
  const cure = "Upgrade yardstick-kit.";
  throw new InputError(`${file}: format ${format} is newer than this Yardstick reads (${FORMAT}). ${cure}`);
}

const MAX_TASKS = 20_000;
const Size = z.int().positive();

/** A function in the stored copy of a user's Python file. */
const UserSource = z.object({ file: z.string(), sha256: z.string(), factory: z.string(), args: Args });
export type UserSource = z.infer<typeof UserSource>;

/** Low-rank adapters, which are then all that is trained. */
export const Lora = z.object({
  rank: int(1, 4096).describe("Default: 16."),
  alpha: Positive.describe("Updates are scaled by alpha / rank. Default: 2 × rank."),
  dropout: z.number().min(0).lt(1).describe("On the adapters' inputs. Default: 0."),
  bits: z.literal(4).optional().describe("QLoRA: hold the frozen weights in 4 bits."),
  targets: listOf(Text)
    .optional()
    .describe("Layer names, such as q_proj. Default: every linear layer but the output head."),
});
export type Lora = z.infer<typeof Lora>;

/** A causal language model to fine-tune. The plan's `models` lists its files. */
const Pretrained = z.object({
  /** Its name on the hub, or its folder's. */
  hf: z.string(),
  /** Its commit on the hub, or a hash of the folder's files. */
  revision: z.string(),
  trustRemoteCode: z.literal(true).optional(),
  lora: Lora.optional(),
});

/** A user's factory is called as `factory(vocab=, context=, **args)`, and its module maps token ids to logits. */
const ModelSpec = z.union([z.string(), UserSource, Pretrained]);
export type ModelSpec = z.infer<typeof ModelSpec>;

export const Algorithm = z.enum(["adamw", "lion", "sgd"]);
export type Algorithm = z.infer<typeof Algorithm>;

/** How one optimizer state is stored: 8 bits in groups of 32 (the first two), or unquantised. */
export const StateStorage = z.enum(["companded", "linear", "bf16", "fp32"]);

/** The FlashOptim method, with a switch for each part. */
export const FlashOptimizer = z.object({
  kind: z.literal("flash"),
  algorithm: Algorithm.describe("The update rule. Default: adamw."),
  implementation: z
    .enum(["auto", "portable"])
    .describe("`auto` (default) takes the flashoptim library on CUDA if it has these switches."),
  weights: z
    .enum(["split24", "split32", "bf16", "fp32"])
    .describe("`split24` (default) and `split32` are bf16 plus an 8- or 16-bit correction."),
  momentum: StateStorage.describe("How momentum is stored. `companded` (default) and `linear` take 8 bits."),
  variance: StateStorage.describe("How AdamW's variance is stored. Default: companded."),
  scales: z.enum(["fp16", "fp32"]).describe("The dtype of group scales. Default: fp16."),
  gradientRelease: z
    .boolean()
    .describe("Update each tensor during the backward pass. Needs clip 0 and accumulate 1. Default: false."),
});
export type FlashOptimizer = z.infer<typeof FlashOptimizer>;

const Packaged = z.object({
  args: Args,
  weights: z.enum(["fp32", "bf16"]),
  /** pip requirements, installed on demand. */
  requires: z.array(z.string()),
});

const OptimizerSpec = z.discriminatedUnion("kind", [
  // fp32 weights and states: fused torch AdamW or SGD, or Lion.
  z.object({ kind: z.literal("reference"), algorithm: Algorithm }),
  FlashOptimizer,
  // One that Python sets up by name, such as `muon`.
  Packaged.extend({ kind: z.literal("named"), name: z.string() }),
  // Any torch optimizer. It gets the decayed and undecayed parameter groups, then `args`, and the recipe's `lr` and
  // `betas` where its signature names them and `args` does not. `code` hashes a package that no requirement pins.
  Packaged.extend({ kind: z.literal("import"), path: z.string(), code: z.string().optional() }),
  // Called as `factory(model, lr=, **args)`.
  Packaged.extend({ kind: z.literal("file"), ...UserSource.shape }),
]);
export type OptimizerSpec = z.infer<typeof OptimizerSpec>;

const TaskBase = z.object({
  /** A hash of all that decides the result. */
  id: z.string(),
  /** The stem of the task's files, unique to its `id`. */
  name: z.string().regex(/^[\w-]+$/, "letters, digits, _ and - only"),
});

export const Parallel = z.enum(["ddp", "fsdp2"]);

/** What a run trains, and a probe measures. */
const Subject = z.object({
  /** Both or neither. With them a task runs through torchrun, and each of its ranks takes `batch / gpus` rows. */
  gpus: Size.optional(),
  parallel: Parallel.optional(),
  model: ModelSpec,
  /** A key of the plan's `corpora`, for an arm that has a corpus of its own. */
  corpus: z.string().optional(),
  optimizer: OptimizerSpec,
  /** Called as `factory(model, **args)`, for the model to train. */
  transform: UserSource.optional(),
});
export type Ranks = Pick<RunTask, "gpus" | "parallel">;

/** Which windows of the validation shard (in fine-tuning, rows) are scored: the first `rows` drawn at this `context`. */
const Windows = Recipe.pick({ context: true, sampling: true }).extend({
  rows: Size,
  /** Windows to pass over first. Tuning takes those that follow the verdict's, as far as the shard has any. */
  skip: Size.optional(),
});
export type Windows = z.infer<typeof Windows>;

const TrialBase = TaskBase.extend({
  /** The user's text. */
  arm: z.string(),
  /** The scale that it belongs to, in a study that has any. */
  scale: z.string().optional(),
  /**
   * `seed`: an ordinary run, with its own weights and data order; verdicts use only these. `repeat`: the first seed
   * again. `weights`: the first seed's data order with new initial weights. `tune`: a value tried on a seed that no
   * verdict uses. `length`: a reference at another length.
   */
  role: z.enum(["seed", "repeat", "weights", "tune", "length"]),
  /** What a `tune` or `length` run changes, for its label, such as `lr=0.001`. */
  variant: z.string().optional(),
  /** 0 but for repeats. */
  repeat: z.int(),
});

/** Leaves `runs/NAME.csv`, `.json` and `.log`. */
const RunTask = TrialBase.extend({
  kind: z.literal("run"),
  initSeed: z.int(),
  dataSeed: z.int(),
  ...Subject.shape,
  recipe: Recipe,
  /** Settings of its workload's own, which Python's workload gets as they are. */
  options: Args.optional(),
  /** The study's windows, where the arm's recipe would draw others. Each is cut into pieces of the recipe's context. */
  validation: Windows.optional(),
  /** Seconds of wall clock, compilation included, after which the run ends as a result. */
  timeBudgetS: z.number().nullable(),
  /** It also leaves `weights/NAME/`. No part of its identity. */
  keepWeights: z.literal(true).optional(),
});
export type RunTask = z.infer<typeof RunTask>;

/** One run of the user's own command. Leaves `runs/NAME.json`, `.log`, and its logs under `runs/NAME.out/`. */
const CommandTask = TrialBase.extend({
  kind: z.literal("command"),
  seed: z.int(),
  /** The arguments, with every placeholder filled in but `{out}`. */
  command: z.array(z.string()).min(1),
  /** `sources/HASH`, which holds the user's `files` as they are to run; null if the study lists none. */
  files: z.string().nullable(),
  /** GPUs for this run alone. Null takes one where the machine has any, and runs without otherwise. */
  gpus: z.int().min(0).nullable(),
  timeoutS: z.number().nullable(),
  /** Tells it from earlier runs of the same command, whose inputs have changed or were another revision's. */
  rerun: z.string().optional(),
  /** It runs in a copy of `.work/revisions/COMMIT`. The commit is null where the repository is absent. */
  revision: z.object({ name: z.string(), commit: z.string().nullable() }).optional(),
  injectSeed: z.literal(true).optional(),
  resume: z.literal(true).optional(),
});
export type CommandTask = z.infer<typeof CommandTask>;

/** Leaves `probes/NAME.json` and `.log`. */
const ProbeTask = TaskBase.extend({
  kind: z.literal("probe"),
  variant: z.string(),
  ...Subject.shape,
  batch: Size,
  context: z.int(),
  /** ResNet-50 only: keep batch norm and `fc` in fp32, with unquantised states. */
  fullPrecisionHead: z.boolean(),
  activationCheckpointing: z.literal(true).optional(),
  precision: Recipe.shape.precision,
  timeoutS: z.number(),
});
export type ProbeTask = z.infer<typeof ProbeTask>;

/** Weight splitting's reconstruction error by exponent. Leaves `probes/NAME.json` and `.log`. */
const SplitErrorTask = TaskBase.extend({ kind: z.literal("split-error"), timeoutS: z.number() });

const Task = z.discriminatedUnion("kind", [RunTask, CommandTask, ProbeTask, SplitErrorTask]);
export type Task = z.infer<typeof Task>;

/** A setup on a seed. */
export type Trial = RunTask | CommandTask;

/** A modded-nanogpt token shard; or a file that is carried like one, whose `tokens` is 0. */
export const Shard = z.object({
  path: z.string(),
  sha256: z.string(),
  tokens: z.int(),
  /** For fine-tuning data, which only the model's tokenizer turns into tokens. */
  rows: Size.optional(),
});
export type Shard = z.infer<typeof Shard>;

export const Corpus = z.object({
  /** What the text is, for the report. */
  description: z.string(),
  /** Token ids are below this. It sets `gpt-tiny`'s vocabulary; other sizes have 50,304. 0 in fine-tuning. */
  vocab: z.int().min(0),
  train: z.array(Shard),
  val: Shard,
  /** In fine-tuning: how many validation rows also occur in training, and where the first is. */
  overlap: z.object({ rows: Size, first: z.string() }).optional(),
});
export type Corpus = z.infer<typeof Corpus>;

/** A pretrained model's files: their `names` on the hub, or a folder's `files`. */
export const ModelFiles = z.object({ names: z.array(z.string()), files: z.array(Shard) }).partial();

const Ids = z.array(z.string());
const Tried = z.object({ value: z.number(), ids: Ids, result: z.number().nullable(), diverged: z.boolean() });

/** The search for one setting of one arm, as far as it has come. */
const Search = z.object({
  setting: z.string(),
  /** The most values that it may try. */
  budget: Size,
  /** By rising value. `result` is the mean of the metric over the trials `ids`; null if one diverged or is not done. */
  tried: z.array(Tried),
  done: z.boolean(),
  /** Null until it is done, and if every value diverged. */
  best: z.number().nullable(),
  /** No value beyond the best was tried, on one side. */
  atEdge: z.boolean(),
});
export type Search = z.infer<typeof Search>;

/** A study with scales lists each arm once for each of them. */
const Arm = z.object({
  name: z.string(),
  scale: z.string().optional(),
  /** One for each setting, in the order of search. The arm has no `seed` trials until each has a best value. */
  tuning: z.array(Search).optional(),
  /** Under `"until": "decided"`: all the trials that it may come to, in order. `tasks` has those needed so far. */
  sequential: z.object({ ids: Ids }).optional(),
  /** Under `speedup`, for a reference: its trials at `factor` times its length, on its first seeds. */
  lengths: z.array(z.object({ factor: z.number(), ids: Ids })).optional(),
  /** The arm that this one is judged against; null for a reference. */
  reference: z.string().nullable(),
  /** Under a command: the values of its placeholders. */
  vars: z.record(z.string(), z.union([z.string(), z.number(), z.boolean()])).optional(),
  /** Under a command: the git revision that its files come from, as the study names it. */
  revision: z.string().optional(),
});
export type Arm = z.infer<typeof Arm>;

/** Wall-clock rules for the whole job: a run gets `min(its budget, totalS - elapsed - reserveS)`. */
export const JobBudget = z.strictObject({
  totalS: Positive.describe("Wall-clock seconds for the whole job."),
  reserveS: z.number().min(0).default(0).describe("Seconds kept free at its end."),
  minRunS: z.number().min(0).default(0).describe("A run that would get less time is recorded as skipped."),
});

/** Stored as `plan.json`, beside the `runs/` and `probes/` that it fills. */
export const Plan = z.object({
  format: Size,
  /** Its name in the tables of workloads, and its numerics version. */
  workload: z.string(),
  numerics: z.int(),
  name: z.string(),
  /** What is judged. Tuning goes by the first. */
  metrics: z.tuple([JudgedMetric], JudgedMetric),
  /** The codes of the checks that the user waives. */
  accept: z.array(z.string()),
  arms: z.array(Arm),
  /** Null for a command, and until the tokens have been fetched; the plan then lists no task that needs them. */
  corpus: Corpus.nullable(),
  /** The arms' own corpora. */
  corpora: z.record(z.string(), Corpus).optional(),
  /** The pretrained models, by their revision. */
  models: z.record(z.string(), ModelFiles).optional(),
  /** Every task of the study, done or not, in the order to run them. */
  tasks: z.array(Task).max(MAX_TASKS),
  jobBudget: JobBudget.nullable(),
  /** Seconds between a run's checkpoints. */
  checkpointEveryS: z.number(),
  /** A worker silent for this long is killed, and its run recorded as hung. */
  hangTimeoutS: z.number(),
  /** Compare runs although their device or library versions differ. */
  poolEnvironments: z.boolean(),
});
export type Plan = z.infer<typeof Plan>;
