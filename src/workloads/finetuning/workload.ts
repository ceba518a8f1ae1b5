/** A pretrained model, or adapters on it, trained on rows of text. */

import { InputError } from "../../core/errors";
import { digest } from "../../core/identity";
import { isPretrained } from "../../core/tasks";
import { HUB_REPO } from "../../corpus/source";
import { listArms, listScales } from "../arms";
import type { ArmOf, SettingsOf } from "../settings";
import { corpusInput } from "../trainer/data";
import { BUILT_IN_OPTIMIZERS } from "../trainer/optimizers";
import { TRAINER_KEYS } from "../trainer/settings";
import type { Overlaid } from "../trainer/tasks";
import { mapSettings, rebaseTrainer, trainerWorkload } from "../trainer/workload";
import type { Workload } from "../workload";
import { checkFields, prepareExamples } from "./examples";
import { isModelFolder, modelInput } from "./model";
import {
  ARM_KEYS,
  type ExamplesSource,
  finetuningRecipe,
  type PretrainedSetting,
  resolveLora,
} from "./settings";

const keys = { ...TRAINER_KEYS, arm: { ...TRAINER_KEYS.arm, ...ARM_KEYS } };
type Settings = SettingsOf<typeof keys>;
type Arm = ArmOf<typeof keys>;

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
  fixedRecipe: { compile: false },
  model({ model, lora, place }: Overlaid & Pick<Arm, "lora">, valueFor) {
    if (!isPretrained(model))
      throw new InputError(
        `${place}: its model is not pretrained, and another is. Compare them in two studies.`,
      );
    // Until it is fetched, a model stands in by its setting.
    const { hf, revision } = valueFor(modelInput(model)) ?? { hf: model.hf, revision: digest(model) };
    const { trustRemoteCode } = model;
    return {
      hf,
      revision,
      ...(trustRemoteCode && { trustRemoteCode }),
      ...(lora && { lora: resolveLora(lora) }),
    };
  },
  corpus(source, place) {
    if (typeof source === "string" || "vocab" in source || source.val.endsWith(".bin")) {
      throw new InputError(
        `${place}: a pretrained model needs rows of text, as in {"train": "a.jsonl", "val": "b.jsonl", "prompt": "question", "answer": "answer"}.`,
      );
    }
    checkFields(source as ExamplesSource, place);
    return corpusInput(source, (options) => prepareExamples(source, options));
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
  claims: (settings: Settings) => listPretrained(settings).length > 0,
  planned(settings: Settings, valueFor) {
    const found = listPretrained(settings).flatMap((model) => valueFor(modelInput(model)) ?? []);
    const models = Object.fromEntries(found.map(({ hf, revision, ...files }) => [revision, files]));
    return { ...trainer.planned(settings, valueFor), models };
  },
  rebase: (settings: Settings, rebase, from) =>
    mapSettings(rebaseTrainer(settings, rebase), (model) =>
      model.hf && isModelFolder(model.hf, from)
        ? { ...model, hf: rebase(model.hf).replace(HUB_REPO, "./$&") }
        : model,
    ),
} satisfies Workload;
