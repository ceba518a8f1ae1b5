import { z } from "zod";
import { Flag, int, Positive } from "./values";

const MAX_STEPS = 10_000_000;
const Beta = z.number().min(0).lt(1);

/** How a run trains. `study.json`, the plan and Python's `Recipe` all follow this one declaration. */
export const Recipe = z.strictObject({
  steps: int(1, MAX_STEPS).describe("Optimizer updates in a run."),
  batch: int(1, 65_536).describe("Sequences in one forward pass."),
  accumulate: int(1, 4096).describe("Forward passes in one update."),
  context: int(2, 131_072).describe("Tokens in a sequence."),
  lr: Positive.describe("The peak learning rate."),
  warmup: int(0, MAX_STEPS).describe("Steps over which the learning rate rises to its peak."),
  schedule: z.enum(["constant", "linear", "cosine"]).describe("How the learning rate falls to zero."),
  decayShare: z.number().min(0).max(1).describe("The last share of the steps, over which it falls."),
  clip: z.number().min(0).describe("The largest global gradient norm; 0 for no clipping."),
  weightDecay: z.number().min(0).describe("Decoupled weight decay, on matrices only."),
  betas: z.tuple([Beta, Beta]).describe("The moments' decay rates. SGD's momentum is the first."),
  evalEvery: z.int().min(0).describe("Steps between evaluations; 0 for the end only."),
  evalBatches: int(1, 100_000).describe("Batches of validation data in an evaluation."),
  sampling: z
    .enum(["shuffle", "random"])
    .describe("`shuffle`: disjoint windows, each once an epoch. `random`: any window, with replacement."),
  deterministic: z.boolean().describe("Runs of one seed match bit for bit."),
  compile: z.boolean().describe("On CUDA, compile and capture the forward and backward pass."),
  activationCheckpointing: Flag.describe(
    "Compute each layer's activations again in the backward pass, to save memory. Default: false.",
  ),
  precision: z
    .enum(["fp32", "bf16", "fp8"])
    .optional()
    .describe("The arithmetic of the matrix products. Default: bf16 on a GPU that has it, else fp32."),
});
export type Recipe = z.infer<typeof Recipe>;

/** GPT-2 124M, shortened until a run takes about half a minute on an H100. */
export const DEFAULT_RECIPE: Recipe = {
  steps: 1500,
  batch: 8,
  accumulate: 1,
  context: 1024,
  lr: 6e-4,
  warmup: 300,
  schedule: "linear",
  decayShare: 0.4,
  clip: 1,
  weightDecay: 0.1,
  betas: [0.9, 0.95],
  evalEvery: 150,
  evalBatches: 30,
  sampling: "shuffle",
  deterministic: true,
  compile: true,
};
