import { isAbsolute, relative, resolve, sep } from "node:path";
import { InputError } from "../../core/errors";
import { BUILT_IN_CORPUS, type CorpusSource } from "../../corpus/source";
import { checkFormat } from "../../files/format";
import { isObject } from "../../files/read";
import { isPreset, PRESETS } from "../presets";
import { checkDesign } from "../tasks";
import { describeProblems } from "./problems";
import { Settings } from "./schema";

function withPreset(value: unknown): unknown {
  if (!isObject(value) || !isPreset(value.extends)) return value;
  const preset = PRESETS[value.extends];
  const { recipe = {} } = value;
  return { ...preset, ...value, recipe: isObject(recipe) ? { ...preset.recipe, ...recipe } : recipe };
}

/** Checks the content of a `study.json` and fills in its preset and defaults. Messages start with `file`. */
export function parseSettings(value: unknown, file: string): Settings {
  checkFormat(value, file);
  const parsed = Settings.safeParse(withPreset(value), { reportInput: true });
  if (!parsed.success) throw new InputError(`${file}: ${describeProblems(Settings, parsed.error)}`);
  try {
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
export function isLocalCorpus(corpus: CorpusSource): boolean {
  return typeof corpus === "string" ? corpus !== BUILT_IN_CORPUS : corpus.dataset === undefined;
}

export function rebaseCorpus(corpus: CorpusSource, from: string, to: string): CorpusSource {
  if (!isLocalCorpus(corpus)) return corpus;
  const rebase = (path: string) => rebasePath(path, from, to);
  if (typeof corpus === "string") return rebase(corpus).replace(new RegExp(`^${BUILT_IN_CORPUS}$`), "./$&");
  return { ...corpus, train: [corpus.train].flat().map(rebase), val: rebase(corpus.val) };
}

/** The same settings for a `study.json` in another folder. */
export function rebaseSettings(settings: Settings, from: string, to: string): Settings {
  const rebase = <T>(value: T): T =>
    isObject(value) && typeof value.file === "string"
      ? { ...value, file: rebasePath(value.file, from, to) }
      : value;
  return {
    ...settings,
    model: rebase(settings.model),
    corpus: rebaseCorpus(settings.corpus, from, to),
    arms: settings.arms.map((arm) =>
      typeof arm === "string" ? arm : { ...arm, optimizer: rebase(arm.optimizer) },
    ),
  };
}
