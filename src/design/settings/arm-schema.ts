import { z } from "zod";
import { FlashOptimizer } from "../../core/plan";
import { SEED_LIMIT } from "../../core/tasks";
import { BUILT_IN_OPTIMIZERS } from "../optimizers";
import { RecipeChanges } from "./recipe";

const MAX_SEEDS = 1000;

export const Name = z
  .string()
  .min(1)
  .max(200)
  .refine((text) => !/\p{Cc}/u.test(text), "must not hold line breaks or control characters");

export const Seed = z.int().min(0).lt(SEED_LIMIT);
export const Seeds = z.union([z.int().min(1).max(MAX_SEEDS), z.array(Seed).min(1).max(MAX_SEEDS)]);
export const Seconds = z.number().positive();

const BuiltInName = z.enum([...BUILT_IN_OPTIMIZERS.keys()]).meta({ id: "builtInOptimizer" });

const args = z.record(z.string(), z.unknown()).optional().describe("Keyword arguments.");

/** A function in the user's Python file. */
export const sourceFields = {
  file: z
    .string()
    .regex(/\.py$/, "must be a .py file")
    .describe("Your Python file. A relative path starts at the folder of study.json."),
  factory: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, "must be the name of a function or class")
    .describe("The function in it to call."),
  args,
};

const Requirement = z
  .string()
  .regex(/^[A-Za-z0-9][^\r\n]*$/, "must be a pip requirement such as lion-pytorch==0.2.3, not an option")
  .refine(
    (text) => !/(?<!ssh):\/\/[^/\s]*@|[?&]\w*token=/i.test(text),
    "must not hold a password or token, as it is stored with the results. Give that to pip or git instead",
  );

const userOptimizerFields = {
  weights: z.enum(["fp32", "bf16"]).optional().describe("The model's dtype. Default: fp32, with autocast."),
  requires: z.array(Requirement).max(100).optional().describe("pip requirements, installed on demand."),
};

const ByImport = z.strictObject({
  import: z
    .string()
    .regex(/^[A-Za-z_]\w*(\.[A-Za-z_]\w*)+$/, "must be a dotted path such as torch.optim.Adafactor")
    .describe("The optimizer class's import path, such as torch.optim.Adafactor."),
  args,
  ...userOptimizerFields,
});

const ByFile = z.strictObject({ ...sourceFields, ...userOptimizerFields });

const BySwitches = FlashOptimizer.omit({ kind: true }).partial().strict();

const OptimizerSetting = z.union([BuiltInName, BySwitches, ByImport, ByFile]);
export type OptimizerSetting = z.infer<typeof OptimizerSetting>;

const ExtraRuns = z.int().min(0).max(MAX_SEEDS).optional();

const FullArm = z.strictObject({
  name: Name.describe("What figures and verdicts call this arm."),
  optimizer: OptimizerSetting.optional().describe(
    "A built-in name, FlashOptim switches, an import path or your file. Default: the built-in of that name.",
  ),
  seeds: Seeds.optional().describe("A count or a list, in place of the study's."),
  recipe: RecipeChanges.optional().describe("Changes to the study's recipe, for this arm alone."),
  reference: Name.nullable()
    .optional()
    .describe(
      "The arm to judge this one against, or null. Default: its algorithm's fp32 arm, else the first arm.",
    ),
  timeBudgetS: z
    .union([Seconds, z.array(Seconds).min(1)])
    .optional()
    .describe("Seconds after which a run ends as a result, compilation included: one figure, or one a seed."),
  repeats: ExtraRuns.describe("More runs of the first seed, to measure rounding noise. Default: 0."),
  weightsOnly: ExtraRuns.describe("Runs with the first seed's data order and new weights. Default: 0."),
  probe: z.boolean().optional().describe("Measure its memory and step time too. Default: true."),
});
export type FullArm = z.infer<typeof FullArm>;

export const ArmSetting = z.union([BuiltInName, FullArm]);
