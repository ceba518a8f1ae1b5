import { InputError } from "../../core/errors";
import type { Arm, OptimizerSpec, UserSource } from "../../core/plan";
import type { Recipe } from "../../core/recipe";
import { DEFAULT_RECIPE } from "../../core/recipe";
import { BUILT_IN_OPTIMIZERS, FLASH } from "../optimizers";
import type { FullArm, OptimizerSetting } from "./arm-schema";
import { suggest } from "./problems";
import type { Settings } from "./schema";

/** Finds the stored copy of a user's file, by the path that `study.json` gives. */
export type LocateSource = (file: string) => Pick<UserSource, "file" | "sha256">;

/** An arm with nothing left to its study or to a default. */
export interface ResolvedArm extends Arm {
  optimizer: OptimizerSpec;
  recipe: Recipe;
  seeds: number[];
  /** One for each seed. */
  timeBudgetsS: (number | null)[];
  repeats: number;
  weightsOnly: number;
  probe: boolean;
}

export function resolveSource(
  { file, factory, args = {} }: { file: string; factory: string; args?: Record<string, unknown> },
  locate: LocateSource,
): UserSource {
  return { ...locate(file), factory, args };
}

function resolveOptimizer(setting: OptimizerSetting, locate: LocateSource, place: string): OptimizerSpec {
  if (typeof setting === "string") {
    const builtIn = BUILT_IN_OPTIMIZERS.get(setting);
    if (builtIn) return builtIn;
    const hint = suggest(setting, [...BUILT_IN_OPTIMIZERS.keys()]);
    throw new InputError(
      `${place}: "${setting}" is not a built-in name, so it needs an "optimizer". ${hint}`,
    );
  }
  if ("import" in setting || "file" in setting) {
    const { weights = "fp32", requires = [] } = setting;
    return "file" in setting
      ? { kind: "file", ...resolveSource(setting, locate), weights, requires }
      : { kind: "import", path: setting.import, args: setting.args ?? {}, weights, requires };
  }
  const flash = { ...FLASH, ...setting };
  // Lion and SGD have no variance, so its switch must not tell two of them apart.
  return flash.algorithm === "adamw" ? flash : { ...flash, variance: flash.momentum };
}

function resolveArm(arm: FullArm, place: string, settings: Settings, locate: LocateSource) {
  const { name, seeds: wanted = settings.seeds, repeats = 0, weightsOnly = 0, probe = true } = arm;
  const optimizer = resolveOptimizer(arm.optimizer ?? name, locate, place);
  const recipe = { ...DEFAULT_RECIPE, ...settings.recipe, ...arm.recipe };
  const seeds = typeof wanted === "number" ? [...Array(wanted).keys()] : wanted;
  const budget = arm.timeBudgetS ?? null;
  const timeBudgetsS = Array.isArray(budget) ? budget : seeds.map(() => budget);
  if (new Set(seeds).size < seeds.length) {
    throw new InputError(`${place}: a seed is listed twice. To run a seed again, use "repeats".`);
  }
  if (timeBudgetsS.length !== seeds.length) {
    throw new InputError(
      `${place}.timeBudgetS: give one figure, or one for each of the ${seeds.length} seeds.`,
    );
  }
  if (optimizer.kind === "flash" && optimizer.gradientRelease && (recipe.clip > 0 || recipe.accumulate > 1)) {
    throw new InputError(
      `${place}: gradient release cannot clip or accumulate. Set "clip": 0 and "accumulate": 1 in the recipe.`,
    );
  }
  return { name, optimizer, recipe, seeds, timeBudgetsS, repeats, weightsOnly, probe };
}

function defaultReference<T extends { name: string; optimizer: OptimizerSpec }>(arm: T, arms: T[]) {
  if (arm === arms[0]) return null;
  const algorithm = arm.optimizer.kind === "flash" ? arm.optimizer.algorithm : null;
  const twin = arms.find(
    ({ optimizer }) => optimizer.kind === "reference" && optimizer.algorithm === algorithm,
  );
  return (twin ?? arms[0])?.name ?? null;
}

export function resolveArms(settings: Settings, locate: LocateSource): ResolvedArm[] {
  const written = settings.arms.map((arm): FullArm => (typeof arm === "string" ? { name: arm } : arm));
  const arms = written.map((arm, index) => resolveArm(arm, `arms[${index}]`, settings, locate));
  const names = arms.map(({ name }) => name);
  return arms.map((arm, index) => {
    if (names.indexOf(arm.name) < index) {
      throw new InputError(`arms[${index}]: two arms are called "${arm.name}". Rename one.`);
    }
    const reference = written[index]?.reference;
    if (reference === undefined) return { ...arm, reference: defaultReference(arm, arms) };
    const others = names.filter((name) => name !== arm.name);
    if (reference === null || others.includes(reference)) return { ...arm, reference };
    const hint = others.length > 0 ? suggest(reference, others) : "Remove it.";
    throw new InputError(`arms[${index}].reference: no other arm is called "${reference}". ${hint}`);
  });
}
