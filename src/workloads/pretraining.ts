/** A built-in model or the user's own, trained from scratch on token shards. */

import { InputError } from "../core/errors";
import { DEFAULT_RECIPE } from "../core/recipe";
import { countWindows } from "../core/tasks";
import { prepareCorpus } from "../corpus/prepare";
import { listArms } from "./settings";
import { userSource } from "./sources/sources";
import { corpusInput } from "./trainer/data";
import { trainerWorkload } from "./trainer/workload";
import type { Workload } from "./workload";

const FOR_FINETUNING = 'for fine-tuning. Name a model with "model": {"hf": "ORG/NAME"}.';

export const pretraining = {
  name: "pretraining",
  description: "the built-in trainer",
  numerics: 1,
  claims: () => true,
  ...trainerWorkload({
    arms(settings) {
      if (settings.arms.includes("lora")) throw new InputError(`arms: LoRA is ${FOR_FINETUNING}`);
      return listArms(settings);
    },
    defaultRecipe: () => DEFAULT_RECIPE,
    model({ model, place }, valueFor) {
      if (typeof model === "string") return model;
      if ("file" in model) return userSource(model, valueFor);
      throw new InputError(`${place}: no arm fine-tunes ${model.hf}. Remove that model.`);
    },
    corpus(source, place) {
      if (!["prompt", "answer", "messages", "text"].some((key) => key in Object(source)))
        return corpusInput(source, (options) => prepareCorpus(source, options));
      throw new InputError(`${place}: rows of text are ${FOR_FINETUNING}`);
    },
    canScore: (windows, { context }) => windows.context % context === 0,
    checkLeftToTune({ rows, context, sampling }, val) {
      if (sampling === "shuffle" && (!val || countWindows(val.tokens, context) > rows)) return;
      const cure =
        sampling === "shuffle"
          ? 'Lower "evalBatches", or use a larger validation shard'
          : 'Set "sampling": "shuffle"';
      throw new InputError(`tune: no validation tokens are left that the verdict does not use. ${cure}.`);
    },
  }),
} satisfies Workload;
