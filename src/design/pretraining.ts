/** The tasks of a study that our own trainer runs: each arm's runs, and the probes. */

import { InputError } from "../core/errors";
import { digest } from "../core/identity";
import type { ModelSpec, OptimizerSpec, RunTask, UserSource } from "../core/plan";
import { DEFAULT_RECIPE, type Recipe } from "../core/recipe";
import { type Draft, SEED_LIMIT, windowsOf } from "../core/tasks";
import type { CorpusSource } from "../corpus/source";
import { BUILT_IN_OPTIMIZERS, FLASH } from "./optimizers";
import type { ModelSetting, OptimizerSetting } from "./settings/arm-schema";
import { type Drafter, likeFirst, listArms, referenceOf, type WrittenArm } from "./settings/arms";
import { suggest } from "./settings/problems";
import type { Settings } from "./settings/schema";

const IMAGE_SIDE = 224;

type RunDraft = Extract<Draft, { kind: "run" }>;
type Setup = Pick<RunTask, "model" | "corpus" | "optimizer" | "recipe" | "validation">;

/** What a setup needs from outside `study.json`. */
export interface Surroundings {
  /** The stored copy of a user's file, by the path that `study.json` gives. */
  locate(file: string): Pick<UserSource, "file" | "sha256">;
  /** The hash of the package behind each import path, where it counts. */
  code?: Record<string, string>;
  /** Whether the first release planned this very task here. */
  wasReleased?(task: Draft): boolean;
}

/** The corpora that a study trains on. The first is the plan's `corpus`. */
export function listCorpora(settings: Settings): CorpusSource[] {
  if (settings.command) return [];
  const sources = listArms(settings).map((arm) => arm.corpus ?? settings.corpus);
  return sources.length > 0
    ? [...new Map(sources.map((one) => [digest(one), one])).values()]
    : [settings.corpus];
}

function resolveModel(setting: ModelSetting, { locate }: Surroundings): ModelSpec {
  if (typeof setting === "string") return setting;
  return { ...locate(setting.file), factory: setting.factory, args: setting.args ?? {} };
}

function resolveOptimizer(setting: OptimizerSetting, place: string, around: Surroundings): OptimizerSpec {
  if (typeof setting === "string") {
    const builtIn = BUILT_IN_OPTIMIZERS.get(setting);
    if (builtIn) return builtIn;
    const hint = suggest(setting, [...BUILT_IN_OPTIMIZERS.keys()]);
    throw new InputError(
      `${place}: "${setting}" is not a built-in name, so it needs an "optimizer". ${hint}`,
    );
  }
  if ("builtIn" in setting) {
    const builtIn = resolveOptimizer(setting.builtIn, place, around);
    if ("args" in builtIn) return { ...builtIn, args: { ...builtIn.args, ...setting.args } };
    throw new InputError(
      `${place}.optimizer: "${setting.builtIn}" takes no "args". Change its recipe instead.`,
    );
  }
  if ("import" in setting || "file" in setting) {
    const { args = {}, weights = "fp32", requires = [] } = setting;
    if ("file" in setting) {
      return {
        kind: "file",
        ...around.locate(setting.file),
        factory: setting.factory,
        args,
        weights,
        requires,
      };
    }
    const code = requires.length === 0 ? around.code?.[setting.import] : undefined;
    return { kind: "import", path: setting.import, args, weights, requires, ...(code && { code }) };
  }
  const flash = { ...FLASH, ...setting };
  // Lion and SGD have no variance, so its switch must not tell two of them apart.
  return flash.algorithm === "adamw" ? flash : { ...flash, variance: flash.momentum };
}

/** Another batch, context or sampling would draw other validation tokens, which moves a loss by more than most gaps. */
function studysWindows(arm: WrittenArm, recipe: Recipe, shared: Recipe): Pick<Setup, "validation"> {
  const validation = windowsOf(shared);
  const isOwn = arm.recipe?.evalBatches !== undefined || validation.context % recipe.context !== 0;
  return isOwn || digest(validation) === digest(windowsOf(recipe)) ? {} : { validation };
}

function resolveSetup(arm: WrittenArm, settings: Settings, around: Surroundings): Setup {
  const optimizer = resolveOptimizer(arm.optimizer ?? arm.name, arm.place, around);
  const shared = { ...DEFAULT_RECIPE, ...settings.recipe };
  const recipe = { ...shared, ...arm.recipe };
  if (optimizer.kind === "flash" && optimizer.gradientRelease && (recipe.clip > 0 || recipe.accumulate > 1)) {
    throw new InputError(
      `${arm.place}: gradient release cannot clip or accumulate. Set "clip": 0 and "accumulate": 1 in the recipe.`,
    );
  }
  return {
    model: resolveModel(arm.model ?? settings.model, around),
    ...ownCorpus(arm.corpus ?? settings.corpus, settings),
    optimizer,
    recipe,
    ...studysWindows(arm, recipe, shared),
  };
}

function ownCorpus(source: CorpusSource, settings: Settings): Pick<Setup, "corpus"> {
  return digest(source) === digest(listCorpora(settings)[0]) ? {} : { corpus: digest(source) };
}

function draftSeeds(arm: WrittenArm, setup: Setup, dataSeed: number | null): RunDraft[] {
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

function draftRuns(arm: WrittenArm, setup: Setup, settings: Settings, around: Surroundings): RunDraft[] {
  const { validation, ...asReleased } = setup;
  // The first release scored each arm on windows of its own, and its results must stay in their study.
  const old = validation && around.wasReleased ? draftSeeds(arm, asReleased, settings.dataSeed) : [];
  return old.some((run) => around.wasReleased?.(run)) ? old : draftSeeds(arm, setup, settings.dataSeed);
}

function draftProbe(variant: string, setup: Setup, timeoutS: number, fullPrecisionHead = false): Draft {
  const { model, corpus, optimizer, recipe } = setup;
  const context = model === "resnet50" ? IMAGE_SIDE : recipe.context;
  const shape = { batch: recipe.batch, context, fullPrecisionHead };
  return { kind: "probe", variant, model, ...(corpus && { corpus }), optimizer, ...shape, timeoutS };
}

function draftSweeps(
  settings: Settings,
  armOptimizers: [string, OptimizerSpec][],
  around: Surroundings,
): Draft[] {
  const optimizers = new Map([...BUILT_IN_OPTIMIZERS, ...armOptimizers]);
  const shared = { ...DEFAULT_RECIPE, ...settings.recipe };
  return settings.probes.flatMap(({ models, variants, fullPrecisionHead, ...shape }, index) =>
    (models ?? [resolveModel(settings.model, around)]).flatMap((model) =>
      variants.map((variant) => {
        const optimizer = optimizers.get(variant);
        if (!optimizer) {
          const hint = suggest(variant, [...optimizers.keys()]);
          throw new InputError(`probes[${index}].variants: "${variant}" is no arm or built-in name. ${hint}`);
        }
        if (fullPrecisionHead && model !== "resnet50") {
          throw new InputError(`probes[${index}].fullPrecisionHead: only resnet50 has one. Remove it.`);
        }
        const setup = { model, optimizer, recipe: { ...shared, ...shape } };
        return draftProbe(variant, setup, settings.probeTimeoutS, fullPrecisionHead);
      }),
    ),
  );
}

export function pretrainingDrafter(settings: Settings, around: Surroundings): Drafter {
  const written = listArms(settings);
  const setupOf = (arm: WrittenArm): Setup => resolveSetup(arm, settings, around);
  const optimizers = new Map(written.map((arm) => [arm.name, setupOf(arm).optimizer]));
  const timeoutS = settings.probeTimeoutS;
  return {
    draft(arm) {
      const trials = draftRuns(arm, setupOf(arm), settings, around);
      const extras = [
        ...likeFirst<RunDraft>(trials, arm.repeats, (n) => ({ role: "repeat", repeat: n })),
        ...likeFirst<RunDraft>(trials, arm.weightsOnly, (n) => ({
          role: "weights",
          initSeed: SEED_LIMIT + n,
        })),
      ];
      return { name: arm.name, trials, extras };
    },
    referenceOf(arm) {
      const own = optimizers.get(arm.name);
      const fp32Twin = { kind: "reference", algorithm: own?.kind === "flash" ? own.algorithm : null };
      return referenceOf(
        arm,
        written,
        written.find(({ name }) => digest(optimizers.get(name)) === digest(fp32Twin)),
      );
    },
    probes: (arms) => [
      ...draftSweeps(settings, [...optimizers], around),
      ...arms.filter(({ probe = true }) => probe).map((arm) => draftProbe(arm.name, setupOf(arm), timeoutS)),
      ...(settings.splitError ? [{ kind: "split-error", timeoutS } as const] : []),
    ],
  };
}
