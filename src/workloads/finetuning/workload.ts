/** A pretrained model, or adapters on it, trained on rows of text. */

import { InputError } from "../../core/errors";
import { digest } from "../../core/identity";
import { isPretrained } from "../../core/tasks";
import { HUB_REPO } from "../../corpus/source";
import { type ArmOf, listArms, listScales, type SettingsOf } from "../settings";
import { userSource } from "../sources/sources";
import { BUILT_IN_OPTIMIZERS } from "../trainer/optimizers";
import { TRAINER_KEYS } from "../trainer/settings";
import type { Overlaid } from "../trainer/tasks";
import { trainerWorkload } from "../trainer/workload";
import type { Workload } from "../workload";
import { examplesInput } from "./examples";
import { isModelFolder, modelInput } from "./model";
import { ARM_KEYS, finetuningRecipe, type PretrainedSetting, resolveLora, STUDY_KEYS } from "./settings";

const keys = {
  ...TRAINER_KEYS,
  study: { ...TRAINER_KEYS.study, ...STUDY_KEYS },
  arm: { ...TRAINER_KEYS.arm, ...ARM_KEYS },
};
type Settings = SettingsOf<typeof keys> & {
  metric?: string | { name: string };
  metrics?: { name: string }[];
};
type Arm = ArmOf<typeof keys>;

const EXACT_MATCH = "exact_match";

/** Of every arm, at every scale. */
function listPretrained(study: Settings): PretrainedSetting[] {
  const models = listScales(study).flatMap(({ settings: { arms, model } }) =>
    arms.length > 0 ? arms.map((arm) => (typeof arm === "object" && arm.model) || model) : [model],
  );
  return models.filter(isPretrained);
}

const trainer = trainerWorkload({
  arms(settings: Settings) {
    const arms = settings.arms.map((given) => {
      const arm: Arm = typeof given === "string" ? { name: given, lora: given === "lora" } : given;
      return arm.lora && !BUILT_IN_OPTIMIZERS.has(arm.name) ? { optimizer: "ref", ...arm } : arm;
    });
    return listArms<typeof keys>({ ...settings, arms });
  },
  defaultRecipe: ({ recipe }, { lora }: Partial<Arm>) => finetuningRecipe(recipe.steps, Boolean(lora)),
  seedsKept: ({ keepWeights = "first" }: Settings) => ({ first: 1, all: Infinity, none: 0 })[keepWeights],
  model({ model, lora, place }: Overlaid & Pick<Arm, "lora">, valueFor) {
    if (!isPretrained(model))
      throw new InputError(
        `${place}: its model is not pretrained, and another is. Compare them in two studies.`,
      );
    // Until it is fetched, a model stands in by its setting.
    const { hf, revision } = valueFor(modelInput(model)) ?? { hf: model.hf, revision: digest(model) };
    const trust = model.trustRemoteCode && { trustRemoteCode: true as const };
    return { hf, revision, ...trust, ...(lora && { lora: resolveLora(lora) }) };
  },
  corpus(source, place) {
    if (typeof source === "string" || "vocab" in source || source.val.endsWith(".bin")) {
      throw new InputError(
        `${place}: a pretrained model needs rows of text, as in {"train": "a.jsonl", "val": "b.jsonl", "prompt": "question", "answer": "answer"}.`,
      );
    }
    const { prompt, answer, messages, text } = Object(source);
    if (!prompt !== !answer || [prompt, messages, text].filter(Boolean).length > 1)
      throw new InputError(`${place}: give "prompt" and "answer", or "messages", or "text".`);
    return examplesInput(source);
  },
  options({ answers, metric, metrics, corpus, place }: Overlaid & Settings, valueFor) {
    const judged = [metric, ...(metrics ?? [])].map((one) => (typeof one === "object" ? one.name : one));
    if (!answers && !judged.includes(EXACT_MATCH)) return undefined;
    if (typeof corpus === "object" && !("answer" in corpus || "messages" in corpus))
      throw new InputError(`${place}: plain text has no answers. Name "prompt" and "answer" in the corpus.`);
    const { scorer, ...decoding } = answers ?? {};
    const own = scorer && { scorer: userSource({ ...scorer, factory: scorer.function }, valueFor) };
    return { answers: { ...decoding, ...own } };
  },
  rebase(value, rebase, from) {
    if (value.scorer) return { ...value, scorer: { ...value.scorer, file: rebase(value.scorer.file) } };
    const isFolder = value.hf && isModelFolder(value.hf, from);
    return isFolder ? { ...value, hf: rebase(value.hf).replace(HUB_REPO, "./$&") } : value;
  },
  checkLeftToTune({ rows }, val) {
    if ((val?.rows ?? Infinity) > rows) return;
    throw new InputError(
      `tune: the verdict takes ${rows} validation rows (batch × evalBatches) and there are ${val?.rows}, so none is left to tune on. Lower "evalBatches" in the recipe.`,
    );
  },
});

export const finetuning = {
  ...trainer,
  name: "finetuning",
  description: 'fine-tuning a "model": {"hf": "ORG/NAME"}',
  numerics: 1,
  keys,
  requirements: "finetuning",
  metricNames: ({ answers }: Settings) => [EXACT_MATCH].concat(answers?.scorer?.function ?? []),
  claims: (settings: Settings) => listPretrained(settings).length > 0,
  planned(settings: Settings, valueFor) {
    const found = listPretrained(settings).flatMap((model) => valueFor(modelInput(model)) ?? []);
    const models = Object.fromEntries(found.map(({ hf, revision, ...files }) => [revision, files]));
    return { ...trainer.planned(settings, valueFor), models };
  },
} satisfies Workload;
