/** What Python writes. A non-finite number is stored as `null`. A record's `task` is the plan's task of its id. */

import { z } from "zod";
import { type CommandTask, type ProbeTask, type RunTask, StateStorage, type Task } from "./plan";
import { Flag } from "./values";

const Count = z.int().nonnegative();
const Measured = z.number().nullable();

const Environment = z.object({
  /** The GPU's name, or `cpu`. */
  device: z.string(),
  python: z.string(),
  torch: z.string(),
  cuda: z.string().nullable(),
  /** Versions of the other packages that the task used, such as triton, and of an engine's numerics past the first. */
  packages: z.record(z.string(), z.string()),
});

/** A try at a task that failed. It `diverged` if its output showed a non-finite loss. */
const Attempt = z.object({
  cause: z.enum(["error", "crash", "hang", "timeout", "out-of-memory", "disk-full", "no-time"]),
  message: z.string(),
  diverged: z.boolean().optional(),
});

const Base = z.object({
  format: z.int(),
  numerics: z.int(),
  id: z.string(),
  /** ISO 8601, UTC. */
  finished_at: z.string(),
  /** The same for tasks that took turns on one machine. */
  launch: z.string().nullish(),
  /** Not in the file: the failures in `NAME.attempts/`. */
  attempts: z.array(Attempt).optional(),
});

const Result = Base.extend({ status: z.literal("ok"), environment: Environment });

/** A task without a result. The next `run` tries it again. */
export const FailureRecord = Base.extend({
  status: z.enum(["failed", "skipped"]),
  ...Attempt.shape,
});
export type FailureRecord = z.infer<typeof FailureRecord> & { task: Task };

/** Bytes of real storage by dtype, such as `{ int8: 1024, float16: 64 }`. */
const BytesByDtype = z.record(z.string(), Count);
export type BytesByDtype = z.infer<typeof BytesByDtype>;

/**
 * Read from the live model and optimizer. Corrections and scales count as optimizer state.
 * Over several GPUs it is what the first holds, whose shards are the largest.
 */
const Storage = z.object({ weights: BytesByDtype, gradients: BytesByDtype, optimizer: BytesByDtype });

const StateForm = z.enum([...StateStorage.options, "unknown"]).optional();

/** The portable optimizer's 8-bit states after `step` updates. Shares are null for unquantised states. */
const StateTrace = z.object({
  step: Count,
  /** Share of the entries with a non-zero variance that decode to zero. */
  zero_variance: Measured,
  /** Share of the variance groups with a non-zero entry whose stored scale is zero. */
  zero_scales: Measured,
  /** The 2-norm of this step's change to the master weights. */
  update_norm: Measured,
});
export type StateTrace = z.infer<typeof StateTrace>;

/** Normalised MSE of quantising a full-precision run's own states after `step` updates. */
const StateError = z.object({
  step: Count,
  state: z.enum(["momentum", "variance"]),
  linear: Measured,
  companded: Measured,
});
export type StateError = z.infer<typeof StateError>;

/** What runs and probes both say of the model and its optimizer. */
const Trained = Result.extend({
  n_params: z.int().positive(),
  /** `torch`, `flashoptim`, `portable`, or the name, import path or factory. */
  implementation: z.string(),
  storage: Storage,
  /** Under `parallel`: each rank's peak, of which `peak_bytes` is the largest. */
  peak_bytes_by_gpu: z.array(Count).nullish(),
});

/** Of these rows, how many were `cut` to the context, and how many `dropped` because no answer is within it. */
const Tally = z.object({ rows: Count, cut: Count, dropped: Count });

const Answer = z.object({
  row: Count,
  prompt: z.string(),
  expected: z.string(),
  output: z.string(),
  scores: z.record(z.string(), z.number()),
});

/** `runs/NAME.json`. Row `s` of `NAME.csv` has the loss of the batch that update `s + 1` learns from. */
export const RunRecord = Trained.extend({
  /** The parameters that are not frozen. */
  n_trained: Count.optional(),
  /** Updates done. */
  steps: Count,
  tokens: Count,
  final_loss: Measured,
  /** Over training steps; null on a CPU. */
  peak_bytes: Measured,
  elapsed_s: z.number(),
  stop_reason: z.enum(["steps", "time", "diverged"]),
  /** CSV rows at which the loss left its best for good, and at which the run was stopped. */
  divergence: z.object({ onset: Count, stop: Count }).nullable(),
  /** The validation `loss`, and any other metric by its name, after `step` updates. Fine-tuning starts at step 0. */
  evals: z
    .array(z.object({ step: Count, loss: Measured }).catchall(Measured))
    .refine((all) => all.every(({ step }, at) => step > (all[at - 1]?.step ?? -1)), "steps must rise"),
  /** Validation tokens in each evaluation. */
  eval_tokens: Count,
  /** Training steps only: no start-up, evaluation or tracing. Null for a run with no step to time. */
  tokens_per_s: Measured,
  /** All but `plain` are captured in a CUDA graph. */
  engine: z.enum(["kernels", "compiled", "packed", "captured", "plain"]),
  /** What each transform did to the live model, in a sentence. */
  transforms: z.array(z.string()).optional(),
  /** Things that the reader should know, such as why a run fell back to eager mode. */
  notes: z.array(z.string()),
  /** Hash of the fp32 initial weights before any nudge. */
  init_digest: z.string(),
  /** In fine-tuning. `val_digest` stands for the tokens and targets that were scored. */
  examples: z.object({ train: Tally, val: Tally, val_digest: z.string() }).optional(),
  /** What it generated at the end, for the first 2,000 scored rows, from 1. Long texts lose their middle. */
  answers: z.array(Answer).optional(),
  /** The size of each file that it left in `weights/NAME/`. */
  weights: z.record(z.string(), Count).optional(),
  /** What the live FlashOptim states turned out to be, judged by decoding them after a known step. */
  state_check: z.object({ momentum: StateForm, variance: StateForm }).nullable().default(null),
  state_trace: z.array(StateTrace).default([]),
  state_error: z.array(StateError).default([]),
});
export type RunRecord = z.infer<typeof RunRecord> & { task: RunTask };

/** Something that a run of a user's command depended on, as `supervise/command/inputs.py` found it. */
export const Observed = z.object({
  /** A `listing` is of the names that match `FOLDER/*SUFFIX`; a `folder` is of their sizes and times too. */
  kind: z.enum(["file", "listing", "folder", "package"]),
  /** A path from the command's folder, from `~` or from the root; or a package's name. */
  name: z.string(),
  /** A package's version. Null for a file that the run looked for in vain. */
  hash: z.string().nullable(),
  /** The folder that a package is installed in, unless the run was an export's. */
  site: z.string().optional(),
  /** A run seems to have written it. It counts only if another run found it in place and left it alone. */
  made: Flag,
  /** The run asked whether this small file was there, so it may do without. */
  optional: Flag,
  /** It was not seen to be read, but code that cannot be observed may have read it. */
  guessed: Flag,
  /** It lay in a copy of the project, such as a revision's. */
  copied: Flag,
});
export type Observed = z.infer<typeof Observed>;

/** `runs/NAME.json` for a user's command that exited with 0. Its metrics are in the files that it lists. */
export const CommandRecord = Result.extend({
  /** `device` is the GPUs' name, or `cpu`. The script's own libraries cannot be seen from outside. */
  environment: z.object({ device: z.string(), gpus: Count }),
  /** Wall-clock seconds from its start to its exit. */
  elapsed_s: z.number(),
  /** The largest sampled sum over its process tree; null where it could not be measured. */
  peak_gpu_bytes: Measured,
  peak_host_bytes: Measured,
  /** The size of each file under `runs/NAME.out/`, by its path there. */
  kept: z.record(z.string(), Count),
  /** Absent before runs were observed. */
  inputs: z.array(Observed).optional(),
  /** Where the PATH led for the command's first word, in a run on the machine that launched it. */
  program: z.string().optional(),
  /** It went on from an earlier attempt, so its time is that of the last part. */
  resumed: Flag,
  notes: z.array(z.string()),
});
export type CommandRecord = z.infer<typeof CommandRecord> & { task: CommandTask };

/** `probes/NAME.json` for a memory probe. */
export const ProbeRecord = Trained.extend({
  variant: z.string(),
  model: z.string(),
  /** Over whole training steps, activations included, at the task's batch size. */
  peak_bytes: Count,
  /** Median time of `optimizer.step()`; null with gradient release, which has no separate step. */
  step_ms: Measured,
  /** Tensor bytes in the model's and the optimizer's `state_dict()`, compressed where it offers that. */
  checkpoint_bytes: Count,
});
export type ProbeRecord = z.infer<typeof ProbeRecord> & { task: ProbeTask };

const SplitScheme = z.enum(["bf16", "bf16+bf16", "bf16+int8", "bf16+int16"]);
export type SplitScheme = z.infer<typeof SplitScheme>;

const SplitError = z.object({
  mean_relative_error: z.array(z.number()),
  exact_share: z.array(z.number()),
  overall_error: z.number(),
  overall_exact: z.number(),
});

/** `probes/NAME.json` for the weight-splitting sweep. Zeros have no relative error and are left out. */
export const SplitErrorRecord = Result.extend({
  /** True when every finite fp32 value was tried; else `values` is a seeded sample, even by exponent. */
  exhaustive: z.boolean(),
  values: Count,
  /** Values that bf16 rounds to infinity, which no scheme can hold; left out of the errors. */
  overflowed: Count,
  /** Unbiased exponents; -127 stands for the subnormals. */
  exponents: z.array(z.int()),
  schemes: z.record(SplitScheme, SplitError),
});
export type SplitErrorRecord = z.infer<typeof SplitErrorRecord> & { task: Task };

/** What a task of each kind leaves when it succeeds. */
export const RESULT_RECORDS = {
  run: RunRecord,
  command: CommandRecord,
  probe: ProbeRecord,
  "split-error": SplitErrorRecord,
};

export type TaskRecord = RunRecord | CommandRecord | ProbeRecord | SplitErrorRecord | FailureRecord;
