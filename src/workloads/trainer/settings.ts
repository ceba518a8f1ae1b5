/** The keys of `study.json` for our own trainer. */

import { z } from "zod";
import { MODEL_NAMES, TRAINED_MODELS } from "../../core/models";
import { FlashOptimizer, JobBudget, Parallel } from "../../core/plan";
import { DEFAULT_RECIPE, Recipe } from "../../core/recipe";
import { Args, Flag, listOf, matching } from "../../core/values";
import { CorpusSource, fineWeb } from "../../corpus/source";
import { ExamplesSource, finetuningRecipe, PretrainedSetting } from "../finetuning/settings";
import { ExtraRuns, Name, Seconds, Seed, type SettingsOf, type WrittenArm } from "../settings";
import { BUILT_IN_OPTIMIZERS } from "./optimizers";

export const PRESET_NAMES = ["cpu", "gpu", "original", "claims", "paper", "finetune", "quick"] as const;

const documented = Object.entries(Recipe.shape).map(([key, field]) => {
  const [usual, own] = [DEFAULT_RECIPE, finetuningRecipe()].map((all) => JSON.stringify(Object(all)[key]));
  const note = usual ? ` Default: ${usual}${own === usual ? "" : ` (${own} in fine-tuning)`}.` : "";
  return [key, field.describe(field.description + note)];
});

const RecipeChanges = z
  .strictObject(Object.fromEntries(documented) as typeof Recipe.shape)
  .partial()
  .meta({ id: "recipe" });

export const BuiltInName = z.enum([...BUILT_IN_OPTIMIZERS.keys()]).meta({ id: "builtInOptimizer" });

const args = Args.optional().describe("Keyword arguments.");

/** A function in the user's Python file. */
const sourceFields = {
  file: matching(/\.py$/, "a .py file").describe(
    "Your Python file. A relative path starts at the folder of study.json.",
  ),
  factory: matching(/^[A-Za-z_]\w*$/, "the name of a function or class").describe(
    "The function in it to call.",
  ),
  args,
};

const ModelSetting = z
  .union([z.enum(TRAINED_MODELS), z.strictObject(sourceFields), PretrainedSetting])
  .meta({ id: "model" });

const CorpusSetting = z
  .union([...CorpusSource.options, ExamplesSource])
  .describe(
    "Tokens, or rows of text for a pretrained model. A relative path starts at the folder of study.json.",
  );
export type CorpusSetting = z.infer<typeof CorpusSetting>;

const Requirement = matching(
  /^[A-Za-z0-9][^\r\n]*$/,
  "a pip requirement such as lion-pytorch==0.2.3, not an option",
).refine(
  (text) => !/(?<!ssh):\/\/[^/\s]*@|[?&]\w*token=/i.test(text),
  "must not hold a password or token, as it is stored with the results. Give that to pip or git instead",
);

const userOptimizerFields = {
  weights: z.enum(["fp32", "bf16"]).optional().describe("The model's dtype. Default: fp32, with autocast."),
  requires: z.array(Requirement).max(100).optional().describe("pip requirements, installed on demand."),
};

const ByImport = z.strictObject({
  import: matching(/^[A-Za-z_]\w*(\.[A-Za-z_]\w*)+$/, "a dotted path such as torch.optim.Adafactor").describe(
    "The optimizer class's import path, such as torch.optim.Adafactor.",
  ),
  args,
  ...userOptimizerFields,
});

const OptimizerSetting = z.union([
  BuiltInName,
  FlashOptimizer.omit({ kind: true }).partial().strict(),
  ByImport,
  z.strictObject({ ...sourceFields, ...userOptimizerFields }),
  z.strictObject({ builtIn: BuiltInName.describe("A built-in optimizer that takes arguments."), args }),
]);
export type OptimizerSetting = z.infer<typeof OptimizerSetting>;

const ProbeSweep = z.strictObject({
  models: listOf(z.enum(MODEL_NAMES)).optional().describe("Default: the study's model."),
  variants: listOf(Name).describe("Names of this study's arms, or of built-in optimizers."),
  batch: Recipe.shape.batch.optional().describe("Default: the recipe's."),
  context: Recipe.shape.context.optional().describe("Default: the recipe's."),
  fullPrecisionHead: Flag.describe(
    "For ResNet-50: keep batch norm and `fc` in fp32, with unquantised states. Default: false.",
  ),
});

const parallel = Parallel.optional().describe(
  "How the built-in trainer's GPUs share a run: `ddp` (default) copies the model, and `fsdp2` shards it.",
);

const scale = {
  model: ModelSetting.optional().describe("In place of the study's model."),
  recipe: RecipeChanges.optional().describe("Changes to the study's recipe."),
  parallel,
};

export const TRAINER_KEYS = {
  study: {
    extends: z
      .enum(PRESET_NAMES)
      .optional()
      .describe(
        "A preset to start from. Each key here replaces the preset's; `recipe` is merged key by key.",
      ),
    model: ModelSetting.default("gpt-124m").describe(
      "A built-in model, a pretrained one to fine-tune, or your own `factory(vocab=, context=, **args)`.",
    ),
    corpus: CorpusSetting.default(fineWeb(1)),
    recipe: RecipeChanges.default({}).describe("How every run trains."),
    parallel,
    dataSeed: Seed.nullable()
      .default(null)
      .describe("One data order for all runs. With null, a seed sets both the weights and the order."),
    probes: z
      .array(ProbeSweep)
      .max(100)
      .default([])
      .describe(
        "Memory probes beside the arms' own: each entry measures its variants on each of its models.",
      ),
    splitError: z.boolean().default(false).describe("Measure weight splitting's error by exponent."),
    flashoptimCommit: matching(/^[0-9a-f]{40}$/, "a full git commit: 40 hexadecimal digits")
      .nullable()
      .default(null)
      .describe("Use this commit of the flashoptim library in place of the pinned release."),
    jobBudget: JobBudget.nullable()
      .default(null)
      .describe("A run gets min(its budget, totalS - elapsed - reserveS) seconds."),
    probeTimeoutS: Seconds.default(900).describe("A probe that takes longer is recorded as timed out."),
    hangTimeoutS: Seconds.default(900).describe("A run that is silent for this long is recorded as hung."),
    checkpointEveryS: Seconds.default(600).describe("Seconds between a run's checkpoints."),
  },
  arm: {
    ...scale,
    optimizer: OptimizerSetting.optional().describe(
      "A built-in name, FlashOptim switches, an import path or your file. Default: the built-in of that name, else `ref` under `lora`, `transform` or `precision`.",
    ),
    corpus: CorpusSetting.optional().describe(
      "In place of the study's. It must have the reference's validation shard.",
    ),
    transform: z
      .strictObject({ ...sourceFields, factory: sourceFields.factory.default("apply") })
      .optional()
      .describe("Your `apply(model, **args)`, which returns the model to train."),
    timeBudgetS: z
      .union([Seconds, listOf(Seconds)])
      .optional()
      .describe(
        "Seconds after which a run ends as a result, compilation included: one figure, or one a seed.",
      ),
    weightsOnly: ExtraRuns.describe("Runs with the first seed's data order and new weights. Default: 0."),
    probe: Flag.describe("Measure its memory and step time too. Default: true."),
  },
  scale,
};

export type TrainerSettings = SettingsOf<typeof TRAINER_KEYS>;
export type TrainerArm = WrittenArm<typeof TRAINER_KEYS>;
