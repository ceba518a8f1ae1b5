import { z } from "zod";
import { MODEL_NAMES } from "../../core/models";
import { FORMAT, JobBudget } from "../../core/plan";
import { Recipe } from "../../core/recipe";
import { CorpusSource, fineWeb } from "../../corpus/source";
import { ArmSetting, commandFields, ModelSetting, Name, Seconds, Seed, Seeds } from "./arm-schema";
import { HfJobsSettings, SlurmSettings } from "./cluster-schema";
import { RecipeChanges } from "./recipe";

export const PRESET_NAMES = ["cpu", "gpu", "original", "claims", "paper"] as const;
export type PresetName = (typeof PRESET_NAMES)[number];

const ProbeSweep = z.strictObject({
  models: z.array(z.enum(MODEL_NAMES)).min(1).optional().describe("Default: the study's model."),
  variants: z.array(Name).min(1).describe("Names of this study's arms, or of built-in optimizers."),
  batch: Recipe.shape.batch.optional().describe("Default: the recipe's."),
  context: Recipe.shape.context.optional().describe("Default: the recipe's."),
  fullPrecisionHead: z
    .boolean()
    .optional()
    .describe("For ResNet-50: keep batch norm and `fc` in fp32, with unquantised states. Default: false."),
});

const MetricSetting = z.strictObject({
  name: Name.describe("As your script logs it, such as val/acc."),
  better: z.enum(["lower", "higher"]).optional().describe("Default: what the name says, else lower."),
  unit: Name.optional().describe("As it follows a number, such as `dB`."),
});

/** `study.json`. */
export const Settings = z
  .strictObject({
    $schema: z.string().optional().describe("This schema's place, for editors."),
    $comment: z.string().optional().describe("A note for people."),
    format: z.literal(FORMAT).optional().describe("The version of this file's layout."),
    extends: z
      .enum(PRESET_NAMES)
      .optional()
      .describe(
        "A preset to start from. Each key here replaces the preset's; `recipe` is merged key by key.",
      ),
    name: Name.optional().describe("The report's title. Default: the folder's name."),
    model: ModelSetting.default("gpt-124m").describe(
      "A built-in model, or your own `factory(vocab=, context=, **args)`.",
    ),
    corpus: CorpusSource.default(fineWeb(1)),
    recipe: RecipeChanges.default({}).describe("How every run trains."),
    ...commandFields,
    cwd: z
      .string()
      .min(1)
      .optional()
      .describe("The folder that the command runs in. Default: that of study.json."),
    timeoutS: Seconds.optional().describe("A run of the command that takes longer is recorded as timed out."),
    metric: z
      .union([Name, MetricSetting])
      .optional()
      .describe("What the command's runs are judged by, as they log it. Default: val_loss."),
    arms: z
      .array(ArmSetting)
      .max(100)
      .default(["ref", "flash"])
      .describe("What to compare: each changes the study's setup. The first is the reference."),
    seeds: Seeds.default(10).describe("How many seeds each arm runs (0, 1, ...), or a list of them."),
    dataSeed: Seed.nullable()
      .default(null)
      .describe("One data order for all runs. With null, a seed sets both the weights and the order."),
    margin: z
      .number()
      .positive()
      .default(0.01)
      .describe(
        "The largest gap that you do not care about, in the metric's unit (nats for a loss). Fix it first.",
      ),
    probes: z
      .array(ProbeSweep)
      .max(100)
      .default([])
      .describe(
        "Memory probes beside the arms' own: each entry measures its variants on each of its models.",
      ),
    splitError: z.boolean().default(false).describe("Measure weight splitting's error by exponent."),
    flashoptimCommit: z
      .string()
      .regex(/^[0-9a-f]{40}$/, "must be a full git commit: 40 hexadecimal digits")
      .nullable()
      .default(null)
      .describe("Use this commit of the flashoptim library in place of the pinned release."),
    poolEnvironments: z
      .boolean()
      .default(false)
      .describe("Compare runs although their device or library versions differ."),
    jobBudget: JobBudget.nullable()
      .default(null)
      .describe("A run gets min(its budget, totalS - elapsed - reserveS) seconds."),
    order: z
      .array(z.string())
      .default([])
      .describe("Runs to do first, as ARM_sSEED. The rest follow seed by seed."),
    probeTimeoutS: Seconds.default(900).describe("A probe that takes longer is recorded as timed out."),
    hangTimeoutS: Seconds.default(900).describe("A run that is silent for this long is recorded as hung."),
    checkpointEveryS: Seconds.default(600).describe("Seconds between a run's checkpoints."),
    slurm: SlurmSettings.optional().describe("For `--backend slurm`."),
    hfJobs: HfJobsSettings.optional().describe("For `--backend hf-jobs`."),
  })
  .meta({ title: "Yardstick study" });

/** `study.json` as people write it. */
export type SettingsInput = z.input<typeof Settings>;

/** A study's settings, with its preset and the defaults filled in. */
export type Settings = z.output<typeof Settings>;

/** The content of `study.schema.json`. */
export function jsonSchema(): z.core.JSONSchema.BaseSchema {
  return z.toJSONSchema(Settings, { io: "input", target: "draft-7" });
}
