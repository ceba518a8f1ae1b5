/** What Python writes. A non-finite number is stored as `null`. */

import type { ProbeTask, RunTask, SplitErrorTask, Task } from "../study/plan";

export interface Environment {
  /** The card's name, or `cpu`. */
  device: string;
  python: string;
  torch: string;
  cuda: string | null;
  /** Versions of the other packages that the task used, such as triton and flashoptim. */
  packages: Record<string, string>;
}

interface RecordBase<T extends Task> {
  format: number;
  numerics: number;
  id: string;
  /** The task as it ran. The current plan may call its arm by another name. */
  task: T;
  /** ISO 8601, UTC. */
  finished_at: string;
}

/** A task without a result. The next `run` tries it again. */
export interface FailureRecord extends RecordBase<Task> {
  status: "failed" | "skipped";
  cause: "error" | "crash" | "hang" | "timeout" | "out-of-memory" | "disk-full" | "no-time";
  message: string;
}

/** Bytes of real storage by dtype, such as `{ int8: 1024, float16: 64 }`. */
export type BytesByDtype = Record<string, number>;

/** Read from the live model and optimizer. Corrections and scales count as optimizer state. */
export interface Storage {
  weights: BytesByDtype;
  gradients: BytesByDtype;
  optimizer: BytesByDtype;
}

/** What the live optimizer's states turned out to be, judged by decoding them after a known step. */
export type StateCheck = Partial<
  Record<"momentum" | "variance", "companded" | "linear" | "bf16" | "fp32" | "unknown">
>;

/** The portable optimizer's 8-bit states after `step` updates. Shares are null for unquantised states. */
export interface StateTrace {
  step: number;
  /** Share of the entries with a non-zero variance that decode to zero. */
  zero_variance: number | null;
  /** Share of the variance groups with a non-zero entry whose stored scale is zero. */
  zero_scales: number | null;
  /** The 2-norm of this step's change to the master weights. */
  update_norm: number | null;
}

/** Normalised MSE of quantising a full-precision run's own states after `step` updates. */
export interface StateError {
  step: number;
  state: "momentum" | "variance";
  linear: number | null;
  companded: number | null;
}

/** `runs/NAME.json`. Row `s` of `NAME.csv` has the loss of the batch that update `s + 1` learns from. */
export interface RunRecord extends RecordBase<RunTask> {
  status: "ok";
  arm: string;
  size: string;
  n_params: number;
  init_seed: number;
  /** Updates done. */
  steps: number;
  tokens: number;
  final_loss: number | null;
  val_loss: number | null;
  diverged: boolean;
  /** Over training steps; null on a CPU. Memory figures come from probes. */
  peak_bytes: number | null;
  elapsed_s: number;
  batch: number;
  ctx: number;
  lr: number;
  torch: string;
  stop_reason: "steps" | "time" | "diverged";
  /** CSV rows at which the loss left its best for good, and at which the run was stopped. */
  divergence: { onset: number; stop: number } | null;
  /** Held-out loss after `step` updates; the last is `val_loss`. */
  evals: { step: number; loss: number | null }[];
  /** Held-out tokens in each evaluation. */
  eval_tokens: number;
  /** Training steps only: no start-up, evaluation or tracing. */
  tokens_per_s: number | null;
  /** `torch`, `flashoptim`, `portable`, or the import path or factory. */
  implementation: string;
  /** `kernels` and `compiled` are captured in a CUDA graph. */
  engine: "kernels" | "compiled" | "plain";
  /** Things that the reader should know, such as why a run took the plain path. */
  notes: string[];
  storage: Storage;
  /** Null for a user's optimizer, which makes no claim. */
  state_check: StateCheck | null;
  /** Hash of the fp32 initial weights before any nudge. */
  init_digest: string;
  state_trace: StateTrace[];
  state_error: StateError[];
  environment: Environment;
}

/** `probes/NAME.json` for a memory probe. */
export interface ProbeRecord extends RecordBase<ProbeTask> {
  status: "ok";
  variant: string;
  model: string;
  n_params: number;
  implementation: string;
  storage: Storage;
  /** Over whole training steps, activations included, at the task's batch size. */
  peak_bytes: number;
  /** Median time of `optimizer.step()`; null with gradient release, which has no separate step. */
  step_ms: number | null;
  /** Tensor bytes in the model's and the optimizer's `state_dict()`, compressed where it offers that. */
  checkpoint_bytes: number;
  environment: Environment;
}

export type SplitScheme = "bf16" | "bf16+bf16" | "bf16+int8" | "bf16+int16";

/** `probes/NAME.json` for the weight-splitting sweep. Zeros have no relative error and are left out. */
export interface SplitErrorRecord extends RecordBase<SplitErrorTask> {
  status: "ok";
  /** True when every finite fp32 value was tried; else `values` is a seeded sample, even by exponent. */
  exhaustive: boolean;
  values: number;
  /** Values that bf16 rounds to infinity, which no scheme can hold; left out of the errors. */
  overflowed: number;
  /** Unbiased exponents; -127 stands for the subnormals. */
  exponents: number[];
  schemes: Record<
    SplitScheme,
    { mean_relative_error: number[]; exact_share: number[]; overall_error: number; overall_exact: number }
  >;
  environment: Environment;
}

export type TaskRecord = RunRecord | ProbeRecord | SplitErrorRecord | FailureRecord;
