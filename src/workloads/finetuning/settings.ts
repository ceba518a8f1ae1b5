/** What `study.json` says of fine-tuning, and the defaults that suit it. */

import { z } from "zod";
import { Lora } from "../../core/plan";
import { DEFAULT_RECIPE, type Recipe } from "../../core/recipe";
import { Args, Flag, listOf, matching, Text } from "../../core/values";
import { HUB_REPO } from "../../corpus/source";

const Texts = z.union([Text, listOf(Text, 1000)]);

export const PretrainedSetting = z.strictObject({
  hf: Text.describe("A causal language model: its owner/name on the Hugging Face hub, or its folder."),
  revision: Text.optional().describe("Its branch, tag or commit on the hub. Default: main."),
  trustRemoteCode: Flag.describe("Run the Python code that comes with it. Default: false."),
});
export type PretrainedSetting = z.infer<typeof PretrainedSetting>;

export const ExamplesSource = z.strictObject({
  dataset: matching(HUB_REPO, "a hub dataset's owner/name, such as openai/gsm8k")
    .optional()
    .describe("The Hugging Face dataset that holds the files. Without it they are local."),
  revision: Text.optional().describe("The dataset's branch, tag or commit. Default: main."),
  train: Texts.describe("JSON Lines, Parquet or CSV files to fine-tune on. A name may hold `*` or `?`."),
  val: Text.describe("The validation rows."),
  prompt: Texts.optional().describe("The field with the prompt. Several are joined by line ends."),
  answer: Text.optional().describe("The field with the answer, which the loss is on."),
  messages: Text.optional().describe("The field with a chat. The loss is on the assistant's turns."),
  text: Text.optional().describe("The field with plain text, all of which the loss is on. Default: text."),
  description: Text.optional().describe("What the data is, for the report."),
});
export type ExamplesSource = z.infer<typeof ExamplesSource>;

const LoraSetting = z.union([z.boolean(), Lora.partial().strict()]);

export const ARM_KEYS = {
  lora: LoraSetting.optional().describe("Train low-rank adapters, and freeze the pretrained weights."),
};

const Scorer = z.strictObject({
  file: Text.describe("Your Python file."),
  function: Text.regex(/^(?!(step|loss|val_loss|exact_match)$)/, "is the name of another figure").describe(
    "Called as `function(prompt, output, expected, **args)`. Its mean is a metric of that name.",
  ),
  args: Args.optional().describe("Keyword arguments."),
});

const Answers = z.strictObject({
  pattern: Text.optional().describe(
    "A Python regular expression. Its first match, or that match's first group, is what must be equal.",
  ),
  maxTokens: z.int().min(1).optional().describe("Default: those of the longest expected answer, or 32."),
  scorer: Scorer.optional().describe("Your own score of an answer."),
});

export const STUDY_KEYS = {
  answers: Answers.optional().describe("Generate answers to the validation prompts, and score them."),
  keepWeights: z
    .enum(["first", "all", "none"])
    .optional()
    .describe("The seeds of each arm whose fine-tuned weights are kept in weights/. Default: first."),
};

export function resolveLora(setting: Exclude<z.infer<typeof LoraSetting>, false>): Lora {
  const { rank = 16, alpha = 2 * rank, dropout = 0, targets, bits } = setting === true ? {} : setting;
  const layers = targets && { targets: [...new Set(targets)].sort() };
  return { rank, alpha, dropout, ...layers, ...(bits && { bits }) };
}

/** These are part of recorded runs' identities. `steps` is the study's own, which the schedule follows. */
export function finetuningRecipe(steps = 500, lora = false): Recipe {
  return {
    ...DEFAULT_RECIPE,
    steps,
    lr: lora ? 2e-4 : 2e-5,
    warmup: Math.floor(steps / 20),
    decayShare: 1,
    weightDecay: 0,
    betas: [0.9, 0.999],
    evalEvery: Math.ceil(steps / 5),
    evalBatches: 64,
  };
}
