/**
 * Format 1, of releases 0.1.0 and 0.2.0, as today's. A file is changed in memory as it is read, so a read-only folder
 * opens and a kill damages nothing. Records are never rewritten.
 */

import { basename, dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { VALIDATION_LOSS } from "../core/metric";
import { packageJson } from "../core/paths";
import { FORMAT, type Task } from "../core/plan";
import { DEFAULT_RECIPE, type Recipe } from "../core/recipe";
import { isPretrained } from "../core/tasks";
import { isObject, type JsonObject, readJsonIfWhole } from "../files/read";

const tasksOf = (plan: unknown): Task[] => [Object(plan).tasks].flat().filter(isObject) as Task[];

/** It had one metric, wrote the default margin as 0.01, and did not name its workload. */
function upgradePlan({ metric = VALIDATION_LOSS, margin, ...plan }: JsonObject): JsonObject {
  const [task] = tasksOf(plan);
  const workload = task?.kind === "command" ? "command" : plan.models ? "finetuning" : "pretraining";
  const metrics = [{ ...Object(metric), margin: margin === 0.01 ? null : margin }];
  return { workload, metrics, accept: [], ...plan };
}

/**
 * 0.1.0 stored neither its presets nor a hash of an imported optimizer's package, and scored each arm on windows of
 * its own. 0.2.0 noted as `unhashed` what such a package was first found to be, and never compiled a fine-tune.
 */
function upgradeInputs(inputs: JsonObject, folder: string): JsonObject {
  const hashes = Object.entries<JsonObject>(Object(inputs.code));
  const code: JsonObject = Object.fromEntries(
    hashes.map(([path, { hash, unhashed }]) => [path, { hash, code: hash === unhashed ? undefined : hash }]),
  );
  const upgraded = { ...inputs, code, ...(isObject(inputs.models) && { eager: {} }) };
  if (inputs.presets) return upgraded;
  const ownWindows: JsonObject = {};
  for (const task of tasksOf(readJsonIfWhole(join(folder, "plan.json")))) {
    if ("optimizer" in task && task.optimizer.kind === "import") code[task.optimizer.path] ??= {};
    if (task.kind === "run" && !task.validation) ownWindows[task.arm] = task.recipe;
  }
  return { ...upgraded, presets: packageJson("src/store/presets-0.1.0.json"), ownWindows };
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

type Part = { name?: string; model?: unknown; recipe?: Partial<Recipe> };
type Settings = Part & { arms: (string | Part)[]; scales?: Part[] };

/** The settings that ask today for what an earlier release ran in these folders. */
export function migrateSettings<S extends Settings>(settings: S, folders: string[]): S {
  const files = folders.map((folder) => join(folder, "inputs.json"));
  const stored = files.map((file) => Object(migrate(file, readJsonIfWhole(file))));
  const ranWith = Object.assign({}, ...stored.map(({ ownWindows }) => ownWindows));
  const migrated = structuredClone(settings);
  const arms = migrated.arms.filter((arm) => typeof arm === "object");
  // An arm that still has the recipe that 0.1.0 ran it with asks for its own windows as one does today.
  for (const { name = "", recipe } of arms) {
    const whole = { ...DEFAULT_RECIPE, ...settings.recipe, ...recipe };
    if ((recipe?.batch || recipe?.context || recipe?.sampling) && isDeepStrictEqual(whole, ranWith[name]))
      recipe.evalBatches = whole.evalBatches;
  }
  const parts = [migrated, ...arms, ...(migrated.scales ?? [])];
  if (stored.some(({ eager }) => eager) && parts.some(({ model }) => isPretrained(model)))
    for (const { recipe } of parts) if (recipe) recipe.compile = false;
  return migrated;
}
