/**
 * Format 1, of releases 0.1.0 and 0.2.0, as today's. A file is changed in memory as it is read, so a read-only folder
 * opens and a kill damages nothing. Records are never rewritten.
 */

import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { VALIDATION_LOSS } from "../core/metric";
import { packagePath } from "../core/paths";
import { FORMAT, type Task } from "../core/plan";
import { DEFAULT_RECIPE, type Recipe } from "../core/recipe";
import { isObject, type JsonObject, readJsonIfWhole } from "../files/read";

const tasksOf = (plan: unknown): Task[] => [Object(plan).tasks].flat().filter(isObject) as Task[];

/** It had one metric, wrote the default margin as 0.01, and did not name its workload. */
function upgradePlan({ metric = VALIDATION_LOSS, margin, ...plan }: JsonObject): JsonObject {
  const [task] = tasksOf(plan);
  const workload = task?.kind === "command" ? "command" : plan.models ? "finetuning" : "pretraining";
  return {
    workload,
    metrics: [{ ...Object(metric), margin: margin === 0.01 ? null : margin }],
    accept: [],
    ...plan,
  };
}

/**
 * 0.1.0 stored neither its presets nor a hash of an imported optimizer's package, and scored each arm on windows of
 * its own. 0.2.0 noted as `unhashed` what such a package was first found to be.
 */
function upgradeInputs(inputs: JsonObject, folder: string): JsonObject {
  const hashes = Object.entries<JsonObject>(Object(inputs.code));
  const code: JsonObject = Object.fromEntries(
    hashes.map(([path, { hash, unhashed }]) => [path, { hash, code: hash === unhashed ? undefined : hash }]),
  );
  if (inputs.presets) return { ...inputs, code };
  const ownWindows: JsonObject = {};
  for (const task of tasksOf(readJsonIfWhole(join(folder, "plan.json")))) {
    if ("optimizer" in task && task.optimizer.kind === "import") code[task.optimizer.path] ??= {};
    if (task.kind === "run" && !task.validation) ownWindows[task.arm] = task.recipe;
  }
  const presets = JSON.parse(readFileSync(packagePath("src", "store", "presets-0.1.0.json"), "utf8"));
  return { ...inputs, presets, code, ownWindows };
}

/** Each look was at the plan's one metric. */
function upgradeHistory({ seen, ...history }: JsonObject, folder: string): JsonObject {
  const plan = join(folder, "plan.json");
  const metric = Object(migrate(plan, readJsonIfWhole(plan))).metrics?.[0]?.name ?? VALIDATION_LOSS.name;
  return { ...history, seen: Array.isArray(seen) ? seen.map((look) => ({ metric, ...look })) : seen };
}

const UPGRADES: Record<string, typeof upgradeInputs> = {
  "plan.json": upgradePlan,
  "inputs.json": upgradeInputs,
  "history.json": upgradeHistory,
};

/** A stored file's content in today's format. */
export function migrate(file: string, content: unknown): unknown {
  const upgrade = isObject(content) && content.format === 1 && UPGRADES[basename(file)];
  return upgrade ? { ...upgrade(content, dirname(file)), format: FORMAT } : content;
}

type WithRecipe = { recipe?: Partial<Recipe> };

/** An arm that still has the recipe that 0.1.0 ran it with asks for its own windows as one does today: by `evalBatches`. */
export function migrateSettings<
  S extends WithRecipe & { arms: (string | (WithRecipe & { name: string }))[] },
>(settings: S, folders: string[]): S {
  const files = folders.map((folder) => join(folder, "inputs.json"));
  const ranWith = Object.assign(
    {},
    ...files.map((file) => Object(migrate(file, readJsonIfWhole(file))).ownWindows),
  );
  const arms = settings.arms.map((arm) => {
    if (typeof arm === "string" || !(arm.recipe?.batch || arm.recipe?.context || arm.recipe?.sampling))
      return arm;
    const recipe = { ...DEFAULT_RECIPE, ...settings.recipe, ...arm.recipe };
    const isSame = isDeepStrictEqual(recipe, ranWith[arm.name]);
    return isSame ? { ...arm, recipe: { ...arm.recipe, evalBatches: recipe.evalBatches } } : arm;
  });
  return { ...settings, arms };
}
