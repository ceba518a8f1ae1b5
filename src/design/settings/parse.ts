import { isAbsolute, relative, resolve, sep } from "node:path";
import { InputError } from "../../core/errors";
import type { Workload } from "../../core/plan";
import { BUILT_IN_CORPUS, HUB_REPO } from "../../corpus/source";
import { checkFormat } from "../../files/format";
import { isObject } from "../../files/read";
import { isModelFolder } from "../finetuning/model";
import { isPreset, PRESETS, type Presets } from "../presets";
import { checkDesign } from "../tasks";
import type { CorpusSetting, FullArm } from "./arm-schema";
import { describeProblems } from "./problems";
import { Settings } from "./schema";

/** The keys, of a study or an arm, that belong to our own trainer alone, or to a command. */
export const WORKLOAD_KEYS: Record<Exclude<Workload, "finetuning">, string[]> = {
  pretraining: [
    ...[
      "extends",
      "model",
      "corpus",
      "recipe",
      "dataSeed",
      "probes",
      "splitError",
      "flashoptimCommit",
      "jobBudget",
    ],
    ...[
      "probeTimeoutS",
      "hangTimeoutS",
      "checkpointEveryS",
      "optimizer",
      "timeBudgetS",
      "weightsOnly",
      "probe",
      "lora",
      "parallel",
    ],
  ],
  command: ["command", "vars", "files", "cwd", "timeoutS", "revision"],
};

function withPreset(value: unknown, presets: Presets): unknown {
  if (!isObject(value)) return value;
  if (value.command !== undefined) return { arms: ["baseline"], ...value };
  if (!isPreset(value.extends)) return value;
  const preset = presets[value.extends];
  const { recipe = {} } = value;
  return { ...preset, ...value, recipe: isObject(recipe) ? { ...preset.recipe, ...recipe } : recipe };
}

/** A setting of the other workload would have no effect. */
function refuseStrayKeys(written: object, settings: Settings): void {
  const { command, arms, scales = [], metric, margin, metrics } = settings;
  const stray = WORKLOAD_KEYS[command ? "pretraining" : "command"];
  const cure = command
    ? 'is for the built-in trainer, and this study runs a "command". Pass it to your script through "vars"'
    : 'is for a study with a "command". Add that';
  const parts = Object.entries({ arms, scales }).flatMap(([key, list]) =>
    list.map((part, index): [string, unknown] => [`${key}[${index}].`, part]),
  );
  for (const [place, keys] of [["", written], ...parts]) {
    const key = stray.find((one) => Object(keys)[one] !== undefined);
    if (key) throw new InputError(`${place}${key}: ${cure}, or remove it.`);
  }
  if (metrics && (metric !== undefined || margin !== undefined)) {
    throw new InputError(
      'metrics: stands in place of "metric" and "margin". Give each metric its margin there.',
    );
  }
  const twice = metrics?.find(({ name }, at) => metrics.findIndex((one) => one.name === name) < at);
  if (twice) throw new InputError(`metrics: "${twice.name}" is listed twice. Remove one.`);
  for (const one of command ? [] : (metrics ?? [metric ?? "val_loss"])) {
    const { name = one, better = "lower", unit = "nats" } = Object(one);
    if ([name, better, unit].join() === "val_loss,lower,nats") continue;
    throw new InputError(
      `metric: the built-in trainer is judged by val_loss. Remove it, or train with a "command".`,
    );
  }
}

/** Checks the content of a `study.json` and fills in its preset and defaults. Messages start with `file`. */
export function parseSettings(value: unknown, file: string, presets: Presets = PRESETS): Settings {
  checkFormat(value, file);
  const parsed = Settings.safeParse(withPreset(value, presets), { reportInput: true });
  if (!parsed.success) throw new InputError(`${file}: ${describeProblems(Settings, parsed.error)}`);
  try {
    refuseStrayKeys(value as object, parsed.data);
    checkDesign(parsed.data);
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${file}: ${error.message}`) : error;
  }
  return parsed.data;
}

/** A path written for the folder `from`, as the folder `to` would write it. */
export function rebasePath(path: string, from: string, to: string): string {
  if (isAbsolute(path) || path.startsWith("~")) return path;
  return relative(to, resolve(from, path)).split(sep).join("/") || ".";
}

/** Whether the tokens are the user's own files, which may change or go away. */
export function isLocalCorpus(corpus: CorpusSetting): boolean {
  return typeof corpus === "string" ? corpus !== BUILT_IN_CORPUS : corpus.dataset === undefined;
}

export function rebaseCorpus(corpus: CorpusSetting, from: string, to: string): CorpusSetting {
  if (!isLocalCorpus(corpus)) return corpus;
  const rebase = (path: string) => rebasePath(path, from, to);
  if (typeof corpus === "string") return rebase(corpus).replace(new RegExp(`^${BUILT_IN_CORPUS}$`), "./$&");
  return { ...corpus, train: [corpus.train].flat().map(rebase), val: rebase(corpus.val) };
}

/** The same settings for a `study.json` in another folder. */
export function rebaseSettings(settings: Settings, from: string, to: string): Settings {
  const rebase = <T>(value: T): T => {
    if (!isObject(value)) return value;
    if (typeof value.file === "string") return { ...value, file: rebasePath(value.file, from, to) };
    if (typeof value.hf !== "string" || !isModelFolder(value.hf, from)) return value;
    return { ...value, hf: rebasePath(value.hf, from, to).replace(HUB_REPO, "./$&") };
  };
  const rebaseSetup = <T extends Pick<FullArm, "model" | "corpus" | "optimizer">>(setup: T): T => ({
    ...setup,
    model: rebase(setup.model),
    corpus: setup.corpus && rebaseCorpus(setup.corpus, from, to),
    optimizer: rebase(setup.optimizer),
  });
  return {
    ...rebaseSetup(settings),
    scales: settings.scales?.map((scale) => ({ ...scale, model: rebase(scale.model) })),
    cwd: settings.command && rebasePath(settings.cwd ?? ".", from, to),
    arms: settings.arms.map((arm) => (typeof arm === "string" ? arm : rebaseSetup(arm))),
  };
}
