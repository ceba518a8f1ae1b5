import { z } from "zod";
import { WAIVABLE } from "../../core/checks";
import { MODEL_NAMES } from "../../core/models";
import { FORMAT, JobBudget } from "../../core/plan";
import { Recipe } from "../../core/recipe";
import { fineWeb } from "../../corpus/source";
import { MIN_PAIRS } from "../../stats/sequential";
import {
  ArmSetting,
  CorpusSetting,
  commandFields,
  gpuFields,
  ModelSetting,
  Name,
  Seconds,
  Seed,
  Seeds,
  Tune,
} from "./arm-schema";
import { HfJobsSettings, SlurmSettings } from "./cluster-schema";
import { RecipeChanges } from "./recipe";

export const PRESET_NAMES = ["cpu", "gpu", "original", "claims", "paper", "finetune", "quick"] as const;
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
  better: z.enum(["lower", "higher"]).optional().describe("Needed where the name does not say."),
  unit: Name.optional().describe("As it follows a number, such as `dB`."),
});

const Margin = z
  .number()
  .positive()
  .optional()
  .describe(
    "The largest gap that you do not care about, in the metric's unit. Fix it first. Default: 0.01 nats, one point of a share, or 1%.",
  );

const UntilDecided = z.strictObject({
  until: z.literal("decided").describe("Add seeds until each candidate's answer is yes or no."),
  max: z.int().min(MIN_PAIRS).max(100).default(30).describe("The most seeds for an arm. Fix it first."),
  step: z
    .int()
    .min(1)
    .max(100)
    .optional()
    .describe(
      "The fewest seeds to add in a round, to fill several GPUs. Default: those that are sure to be needed.",
    ),
});

const StudySeeds = z.union([...Seeds.options, UntilDecided]);

const Scale = z.strictObject({
  name: Name.describe("What figures and verdicts call this scale."),
  model: ModelSetting.optional().describe("In place of the study's model."),
  recipe: RecipeChanges.optional().describe("Changes to the study's recipe."),
  vars: commandFields.vars,
  ...gpuFields,
  arms: z
    .array(Name)
    .min(1)
    .optional()
    .describe("The arms that run at this scale, with their references. Default: all."),
  seeds: StudySeeds.optional().describe("In place of the study's."),
});

const Speedup = z.strictObject({
  lengths: z
    .array(z.number().min(0.01).max(100))
    .min(1)
    .max(20)
    .optional()
    .describe("As multiples of the reference's. Default: 0.5, 0.75, 1.5, 2."),
  seeds: z.int().min(2).max(100).optional().describe("Runs at each length. Default: 3."),
  setting: Name.optional().describe("The variable that sets a command's length. Default: steps."),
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
      "A built-in model, a pretrained one to fine-tune, or your own `factory(vocab=, context=, **args)`.",
    ),
    corpus: CorpusSetting.default(fineWeb(1)),
    recipe: RecipeChanges.default({}).describe("How every run trains."),
    ...commandFields,
    ...gpuFields,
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
    seeds: StudySeeds.default(10).describe(
      "How many seeds each arm runs (0, 1, ...), a list of them, or as many as a decision takes.",
    ),
    tune: Tune.optional().describe(
      'Settings to tune for each arm before its seeds run, one after the other: "auto", or a grid of values.',
    ),
    tuneSeeds: z
      .int()
      .min(1)
      .max(20)
      .optional()
      .describe("Runs of each value that tuning tries. Default: 1."),
    scales: z.array(Scale).min(1).max(20).optional().describe("The same comparison under several setups."),
    speedup: z
      .union([z.boolean(), Speedup])
      .optional()
      .describe("Also train each reference at other lengths, to say what a gap is worth in tokens and time."),
    dataSeed: Seed.nullable()
      .default(null)
      .describe("One data order for all runs. With null, a seed sets both the weights and the order."),
    margin: Margin,
    metrics: z
      .array(MetricSetting.extend({ margin: Margin }))
      .min(1)
      .max(20)
      .optional()
      .describe(
        "Several metrics, in place of `metric` and `margin`. All must say yes. Tuning goes by the first.",
      ),
    accept: z
      .array(z.enum(WAIVABLE))
      .optional()
      .describe("Checks that are not to block a yes, by their codes. The answer says so."),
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
