/** Checks of what Python writes. A record's `task` is not read: the plan's task of that id replaces it. */

import { z } from "zod";
import type { FailureRecord, ProbeRecord, RunRecord, SplitErrorRecord } from "./records";

type Stored<T> = z.ZodType<Omit<T, "task">>;

const count = z.int().nonnegative();
const measured = z.number().nullable();
const bytesByDtype = z.record(z.string(), count);
const storage = z.object({ weights: bytesByDtype, gradients: bytesByDtype, optimizer: bytesByDtype });
const stateForm = z.enum(["companded", "linear", "bf16", "fp32", "unknown"]).optional();

const base = z.looseObject({ format: z.int(), numerics: z.int(), id: z.string(), finished_at: z.string() });

const result = base.extend({
  status: z.literal("ok"),
  environment: z.looseObject({
    device: z.string(),
    python: z.string(),
    torch: z.string(),
    cuda: z.string().nullable(),
    packages: z.record(z.string(), z.string()),
  }),
});

/** Enough to tell whose record a file is. */
export const recordHead = z.looseObject({ id: z.string(), status: z.enum(["ok", "failed", "skipped"]) });

export const failureRecord = base.extend({
  status: z.enum(["failed", "skipped"]),
  cause: z.enum(["error", "crash", "hang", "timeout", "out-of-memory", "disk-full", "no-time"]),
  message: z.string(),
}) satisfies Stored<FailureRecord>;

export const runRecord = result.extend({
  arm: z.string(),
  size: z.string(),
  n_params: z.int().positive(),
  init_seed: z.int(),
  steps: count,
  tokens: count,
  final_loss: measured,
  val_loss: measured,
  diverged: z.boolean(),
  peak_bytes: measured,
  elapsed_s: z.number(),
  batch: count,
  ctx: count,
  lr: z.number(),
  torch: z.string(),
  stop_reason: z.enum(["steps", "time", "diverged"]),
  divergence: z.object({ onset: count, stop: count }).nullable(),
  evals: z
    .array(z.object({ step: count, loss: measured }))
    .refine(
      (evals) => evals.every(({ step }, index) => step > (evals[index - 1]?.step ?? -1)),
      "steps must rise",
    ),
  eval_tokens: count,
  tokens_per_s: measured,
  implementation: z.string(),
  engine: z.enum(["kernels", "compiled", "plain"]),
  notes: z.array(z.string()),
  storage,
  state_check: z.object({ momentum: stateForm, variance: stateForm }).nullable(),
  init_digest: z.string(),
  state_trace: z.array(
    z.looseObject({ step: count, zero_variance: measured, zero_scales: measured, update_norm: measured }),
  ),
  state_error: z.array(
    z.looseObject({
      step: count,
      state: z.enum(["momentum", "variance"]),
      linear: measured,
      companded: measured,
    }),
  ),
}) satisfies Stored<RunRecord>;

export const probeRecord = result.extend({
  variant: z.string(),
  model: z.string(),
  n_params: z.int().positive(),
  implementation: z.string(),
  storage,
  peak_bytes: count,
  step_ms: measured,
  checkpoint_bytes: count,
}) satisfies Stored<ProbeRecord>;

export const splitErrorRecord = result.extend({
  exhaustive: z.boolean(),
  values: count,
  overflowed: count,
  exponents: z.array(z.int()),
  schemes: z.record(
    z.enum(["bf16", "bf16+bf16", "bf16+int8", "bf16+int16"]),
    z.looseObject({
      mean_relative_error: z.array(z.number()),
      exact_share: z.array(z.number()),
      overall_error: z.number(),
      overall_exact: z.number(),
    }),
  ),
}) satisfies Stored<SplitErrorRecord>;
