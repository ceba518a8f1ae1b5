import { z } from "zod";
import { MODEL_NAMES, TRAINED_MODELS } from "../../core/models";
import { FORMAT, JobBudget } from "../../core/plan";
import { Recipe } from "../../core/recipe";
import { CorpusSource, fineWeb } from "../../corpus/source";
import { ArmSetting, Name, Seconds, Seed, Seeds, sourceFields } from "./arm-schema";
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
    model: z
      .union([z.enum(TRAINED_MODELS), z.strictObject(sourceFields)])
      .default("gpt-124m")
      .describe("A GPT-2 size, or your own `factory(vocab=, context=, **args)`."),
    corpus: CorpusSource.default(fineWeb(1)),
    recipe: RecipeChanges.default({}).describe("How every run trains."),
    arms: z
      .array(ArmSetting)
      .max(100)
      .default(["ref", "flash"])
      .describe("The optimizer set-ups to compare. The first is the reference."),
    seeds: Seeds.default(10).describe("How many seeds each arm runs (0, 1, ...), or a list of them."),
    dataSeed: Seed.nullable()
      .default(null)
      .describe("One data order for all runs. With null, a seed sets both the weights and the order."),
    margin: z
      .number()
      .positive()
      .default(0.01)
      .describe("The largest gap in held-out loss, in nats, that you do not care about. Fix it first."),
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
      .describe("Runs to do first, as ARM_sSEED. The rest follow arm by arm."),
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
