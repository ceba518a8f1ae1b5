import { join } from "node:path";
import { z } from "zod";
import { InputError } from "../errors";
import { MODEL_NAMES, type Plan } from "../study/plan";
import { readVital } from "./files";

const MAX_TASKS = 20_000;

const size = z.int().positive();
const userSource = {
  file: z.string(),
  sha256: z.string(),
  factory: z.string(),
  args: z.record(z.string(), z.unknown()),
};
const model = z.union([z.enum(MODEL_NAMES), z.looseObject(userSource)]);

const algorithm = z.enum(["adamw", "lion", "sgd"]);
const state = z.enum(["companded", "linear", "bf16", "fp32"]);
const foreign = { weights: z.enum(["fp32", "bf16"]), requires: z.array(z.string()) };
const optimizer = z.discriminatedUnion("kind", [
  z.looseObject({ kind: z.literal("reference"), algorithm }),
  z.looseObject({
    kind: z.literal("flash"),
    algorithm,
    implementation: z.enum(["auto", "portable"]),
    weights: z.enum(["split24", "split32", "bf16", "fp32"]),
    momentum: state,
    variance: state,
    scales: z.enum(["fp16", "fp32"]),
    gradientRelease: z.boolean(),
  }),
  z.looseObject({ kind: z.literal("import"), path: z.string(), args: userSource.args, ...foreign }),
  z.looseObject({ kind: z.literal("file"), ...userSource, ...foreign }),
]);

const recipe = z.looseObject({
  steps: size,
  batch: size,
  accumulate: size,
  context: size,
  lr: z.number(),
  warmup: z.number(),
  schedule: z.enum(["constant", "linear", "cosine"]),
  decayShare: z.number(),
  clip: z.number(),
  weightDecay: z.number(),
  betas: z.tuple([z.number(), z.number()]),
  evalEvery: z.number(),
  evalBatches: z.number(),
  sampling: z.enum(["shuffle", "random"]),
  deterministic: z.boolean(),
  compile: z.boolean(),
});

const named = { id: z.string(), name: z.string().regex(/^[\w-]+$/, "letters, digits, _ and - only") };
const task = z.discriminatedUnion("kind", [
  z.looseObject({
    ...named,
    kind: z.literal("run"),
    arm: z.string(),
    role: z.enum(["seed", "repeat", "weights"]),
    initSeed: z.int(),
    dataSeed: z.int(),
    repeat: z.int(),
    model,
    optimizer,
    recipe,
    timeBudgetS: z.number().nullable(),
  }),
  z.looseObject({
    ...named,
    kind: z.literal("probe"),
    variant: z.string(),
    model,
    optimizer,
    batch: size,
    context: z.int(),
    fullPrecisionHead: z.boolean(),
    timeoutS: z.number(),
  }),
  z.looseObject({ ...named, kind: z.literal("split-error"), timeoutS: z.number() }),
]);

const shard = z.looseObject({ path: z.string(), sha256: z.string(), tokens: z.int() });
const plan = z.looseObject({
  format: size,
  numerics: z.int(),
  name: z.string(),
  margin: z.number().positive(),
  arms: z.array(z.looseObject({ name: z.string(), reference: z.string().nullable() })),
  corpus: z
    .looseObject({ description: z.string(), vocab: size, train: z.array(shard), val: shard })
    .nullable(),
  tasks: z.array(task).max(MAX_TASKS),
  jobBudget: z.looseObject({ totalS: z.number(), reserveS: z.number(), minRunS: z.number() }).nullable(),
  checkpointEveryS: z.number(),
  hangTimeoutS: z.number(),
  poolEnvironments: z.boolean(),
}) satisfies z.ZodType<Plan>;

/** Reads and checks a folder's `plan.json`. */
export async function readPlan(dir: string): Promise<Plan> {
  const cure = "Restore it, or delete it and run the study again: finished runs are kept.";
  const found = await readVital(join(dir, "plan.json"), plan, cure);
  if (found) return found;
  throw new InputError(
    `${dir} has no plan.json, so it holds no results. Run the study first, with yardstick run.`,
  );
}
