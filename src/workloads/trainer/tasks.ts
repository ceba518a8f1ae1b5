/** The tasks of a study that our own trainer runs: each arm's runs, and the probes. */

import { InputError, suggest } from "../../core/errors";
import { digest } from "../../core/identity";
import type { Corpus, ModelSpec, RunTask, Shard, Windows } from "../../core/plan";
import type { Recipe } from "../../core/recipe";
import { type Draft, SEED_LIMIT, windowsOf } from "../../core/tasks";
import type { Input, Rebase, ValueFor } from "../input";
import { likeFirst, listArms, overlay } from "../settings";
import { userSource } from "../sources/sources";
import type { Drafter } from "../workload";
import { BUILT_IN_OPTIMIZERS, releasesGradients } from "./optimizers";
import { resolveRanks } from "./parallel";
import { resolveOptimizer } from "./resolve-optimizer";
import type { CorpusSetting, TrainerArm, TrainerSettings } from "./settings";
import { listTunables } from "./tunables";

const IMAGE_SIDE = 224;

type RunDraft = Extract<Draft, { kind: "run" }>;
type Setup = Omit<RunDraft, "kind" | "arm" | "role" | "repeat" | "initSeed" | "dataSeed" | "timeBudgetS">;

/** The study's settings under an arm's, or alone. */
export type Overlaid = TrainerSettings & { place: string };

/** The value of any key of `study.json`. */
export type Setting = ReturnType<typeof Object>;

/** What sets one of the trainer's workloads apart. Its methods throw an InputError for another's settings. */
export interface Training {
  /** Default: as they are written. */
  arms?(settings: TrainerSettings): TrainerArm[];
  defaultRecipe(study: TrainerSettings, arm: Partial<TrainerArm>): Recipe;
  model(settings: Overlaid, valueFor: ValueFor): ModelSpec;
  /** Without one, the workload makes its own data. */
  corpus?(source: CorpusSetting, place: string): Input<Corpus>;
  /** For Python's workload, and part of a run's identity. */
  options?(settings: Overlaid, valueFor: ValueFor): RunTask["options"];
  /** How many of each arm's seeds leave their weights. Default: none. */
  seedsKept?(settings: TrainerSettings): number;
  /** A setting of its own that holds a path, for a `study.json` in another folder than `from`. */
  rebase?(value: Setting, rebase: Rebase, from: string): unknown;
  /** Whether a run of this recipe can be scored on these windows. Default: yes. */
  canScore?(windows: Windows, recipe: Recipe): boolean;
  /** Throws unless validation data is left beside the verdict's. The shard is unknown until it is fetched. */
  checkLeftToTune?(verdicts: Windows, val: Shard | undefined): void;
}

/** The corpora that a study trains on, by their keys. The first is the plan's `corpus`. */
export function listCorpora(settings: TrainerSettings): [key: string, CorpusSetting][] {
  const sources = settings.arms.map((arm) => (typeof arm === "object" && arm.corpus) || settings.corpus);
  return [...new Map((sources.length > 0 ? sources : [settings.corpus]).map((one) => [digest(one), one]))];
}

function draftSeeds(arm: TrainerArm, setup: Setup, dataSeed: number | null): RunDraft[] {
  const { name, seeds, timeBudgetS = null } = arm;
  const budgets = Array.isArray(timeBudgetS) ? timeBudgetS : seeds.map(() => timeBudgetS);
  if (budgets.length !== seeds.length) {
    throw new InputError(
      `${arm.place}.timeBudgetS: give one figure, or one for each of the ${seeds.length} seeds.`,
    );
  }
  return seeds.map((seed, index) => ({
    ...{ kind: "run", arm: name, role: "seed", initSeed: seed, dataSeed: dataSeed ?? seed, repeat: 0 },
    ...setup,
    timeBudgetS: budgets[index] ?? null,
  }));
}

function draftProbe(variant: string, setup: Setup, timeoutS: number, fullPrecisionHead = false): Draft {
  const { recipe, validation, options, ...subjects } = setup;
  const { batch, activationCheckpointing, precision } = recipe;
  const context = setup.model === "resnet50" ? IMAGE_SIDE : recipe.context;
  const switches = { activationCheckpointing: activationCheckpointing || undefined, precision };
  return { kind: "probe", variant, ...subjects, batch, context, fullPrecisionHead, ...switches, timeoutS };
}

export function trainerDrafter(training: Training, settings: TrainerSettings, valueFor: ValueFor): Drafter {
  const arms = training.arms?.(settings) ?? listArms(settings);
  const [[mainCorpus] = []] = listCorpora(settings);
  const { dataSeed, probeTimeoutS: timeoutS } = settings;

  /** A switch that is off is left out, as is any optional setting, so that adding one changes no identity. */
  const recipeOf = (arm: Partial<TrainerArm> = {}): Recipe => {
    const recipe = { ...training.defaultRecipe(settings, arm), ...overlay(settings, arm).recipe };
    if (!recipe.activationCheckpointing) delete recipe.activationCheckpointing;
    return recipe;
  };

  const setupOf = (arm: TrainerArm, isTuning = false): Setup => {
    const [all, recipe] = [overlay(settings, arm), recipeOf(arm)];
    const isOfModel = (arm.transform || arm.recipe?.precision) && !BUILT_IN_OPTIMIZERS.has(arm.name);
    const optimizer = resolveOptimizer(arm.optimizer ?? (isOfModel ? "ref" : arm.name), arm.place, valueFor);
    if (releasesGradients(optimizer) && (recipe.clip > 0 || recipe.accumulate > 1)) {
      throw new InputError(
        `${arm.place}: gradient release cannot clip or accumulate. Set "clip": 0 and "accumulate": 1 in the recipe.`,
      );
    }
    const [model, options] = [training.model(all, valueFor), training.options?.(all, valueFor)];
    const corpus = training.corpus?.(all.corpus, arm.corpus ? `${arm.place}.corpus` : "corpus");
    // Another batch, context or sampling would draw other validation tokens, which moves a loss by more than most gaps.
    const [studys, own] = [windowsOf(recipeOf()), windowsOf(recipe)];
    const isOwn = arm.recipe?.evalBatches !== undefined || training.canScore?.(studys, recipe) === false;
    const windows = isOwn ? own : studys;
    if (isTuning) training.checkLeftToTune?.(windows, corpus && valueFor(corpus)?.val);
    const validation = isTuning ? { ...windows, skip: windows.rows } : windows;
    return {
      model,
      ...(digest(all.corpus) !== mainCorpus && { corpus: digest(all.corpus) }),
      optimizer,
      recipe,
      ...(arm.transform && { transform: userSource(arm.transform, valueFor) }),
      ...(options && { options }),
      ...(digest(validation) !== digest(own) && { validation }),
      ...resolveRanks(arm, all, optimizer, recipe.batch),
    };
  };
  const setups = new Map(arms.map((arm) => [arm.name, setupOf(arm)]));

  const sweep = (given: TrainerSettings["probes"][0], index: number) => {
    const { models, variants, fullPrecisionHead, ...shape } = given;
    const [place, recipe] = [`probes[${index}]`, { ...recipeOf(), ...shape }];
    return (models ?? [settings.model]).flatMap((named) =>
      variants.map((variant) => {
        const optimizer = setups.get(variant)?.optimizer ?? BUILT_IN_OPTIMIZERS.get(variant);
        if (!optimizer) {
          const hint = suggest(variant, [...new Set([...BUILT_IN_OPTIMIZERS.keys(), ...setups.keys()])]);
          throw new InputError(`${place}.variants: "${variant}" is no arm or built-in name. ${hint}`);
        }
        if (fullPrecisionHead && named !== "resnet50")
          throw new InputError(`${place}.fullPrecisionHead: only resnet50 has one. Remove it.`);
        const model = training.model({ ...settings, model: named, place } as Overlaid, valueFor);
        return draftProbe(variant, { model, optimizer, recipe }, timeoutS, fullPrecisionHead);
      }),
    );
  };

  return {
    arms,
    draft(arm: TrainerArm, role = "seed") {
      const timeBudgetS = role === "seed" ? arm.timeBudgetS : [arm.timeBudgetS].flat()[0];
      const trials = draftSeeds({ ...arm, timeBudgetS }, setupOf(arm, role === "tune"), dataSeed);
      const repeats = likeFirst<RunDraft>(trials, arm.repeats, (n) => ({ role: "repeat", repeat: n }));
      const newWeights = (n: number) => ({ role: "weights", initSeed: SEED_LIMIT + n }) as const;
      const extras = [...repeats, ...likeFirst(trials, arm.weightsOnly, newWeights)];
      const kept = role === "seed" ? (training.seedsKept?.(settings) ?? 0) : 0;
      return { trials: trials.map((one, at) => (at < kept ? { ...one, keepWeights: true } : one)), extras };
    },
    tunables: (arm: TrainerArm) => listTunables(arm, recipeOf(arm)),
    stretch: (arm: TrainerArm, factor) =>
      overlay(arm, { recipe: { warmup: Math.round(recipeOf(arm).warmup * factor) } }),
    /** The fp32 arm of a FlashOptim arm's algorithm: of several, one that trains the same weights on the same GPUs. */
    likeliestReference({ name }) {
      const own = setups.get(name);
      if (own?.optimizer.kind !== "flash") return undefined;
      const fp32 = digest({ kind: "reference", algorithm: own.optimizer.algorithm });
      const likeness = ({ model, gpus, parallel, transform, recipe }: Setup): number =>
        2 * Number(!Object(model).lora === !Object(own.model).lora) +
        Number(digest([transform, recipe.precision]) === digest([own.transform, own.recipe.precision])) +
        Number(gpus === own.gpus && parallel === own.parallel);
      const twins = [...setups].filter(([, { optimizer }]) => digest(optimizer) === fp32);
      return twins.sort(([, a], [, b]) => likeness(b) - likeness(a))[0]?.[0];
    },
    probes: (tuned: TrainerArm[]) => [
      ...settings.probes.flatMap(sweep),
      ...tuned.filter(({ probe = true }) => probe).map((arm) => draftProbe(arm.name, setupOf(arm), timeoutS)),
      ...(settings.splitError ? [{ kind: "split-error", timeoutS } as const] : []),
    ],
  };
}
