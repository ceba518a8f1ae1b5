import { z } from "zod";
import type { Recipe } from "../plan";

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

const MAX_STEPS = 10_000_000;

export const Batch = z.int().min(1).max(65_536);
export const Context = z.int().min(2).max(131_072);
const Beta = z.number().min(0).lt(1);

function field<T extends z.ZodType>(key: keyof Recipe, schema: T, description: string): z.ZodOptional<T> {
  return schema.optional().describe(`${description} Default: ${JSON.stringify(DEFAULT_RECIPE[key])}.`);
}

/** Changes to a recipe: a study's to its preset's, or an arm's to its study's. */
export const RecipeChanges = z
  .strictObject({
    steps: field("steps", z.int().min(1).max(MAX_STEPS), "Optimizer updates in a run."),
    batch: field("batch", Batch, "Sequences in one forward pass."),
    accumulate: field("accumulate", z.int().min(1).max(4096), "Forward passes in one update."),
    context: field("context", Context, "Tokens in a sequence."),
    lr: field("lr", z.number().positive(), "The peak learning rate."),
    warmup: field("warmup", z.int().min(0).max(MAX_STEPS), "Steps over which the rate rises to its peak."),
    schedule: field("schedule", z.enum(["constant", "linear", "cosine"]), "How the rate falls to zero."),
    decayShare: field("decayShare", z.number().min(0).max(1), "The last share of the steps, where it falls."),
    clip: field("clip", z.number().min(0), "The largest global gradient norm; 0 for no clipping."),
    weightDecay: field("weightDecay", z.number().min(0), "Decoupled weight decay, on matrices only."),
    betas: field("betas", z.tuple([Beta, Beta]), "The moments' decay rates. SGD's momentum is the first."),
    evalEvery: field("evalEvery", z.int().min(0), "Steps between held-out evaluations; 0 for the end only."),
    evalBatches: field("evalBatches", z.int().min(1).max(100_000), "Batches in a held-out evaluation."),
    sampling: field(
      "sampling",
      z.enum(["shuffle", "random"]),
      "`shuffle`: disjoint windows, each once an epoch. `random`: any window, with replacement.",
    ),
    deterministic: field("deterministic", z.boolean(), "Runs of one seed match bit for bit."),
    compile: field("compile", z.boolean(), "On CUDA, compile and capture the forward and backward pass."),
  })
  .meta({ id: "recipe" });
