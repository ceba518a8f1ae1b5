import { existsSync } from "node:fs";
import { basename, delimiter, dirname, join, parse, relative, resolve } from "node:path";
import { InputError } from "../core/errors";
import { hasGpu } from "../core/gpu";
import { packagePath } from "../core/paths";
import { isFolder, isInside, isSamePath } from "../files/read";
import { isOriginFolder } from "../logs/origin";
import { workloadFor } from "../workloads";
import { PRESET_NAMES } from "../workloads/trainer/settings";
import { isPreset, type PresetName } from "./presets";
import { isUneditedCopy } from "./settings/copy";
import { readEditedJson } from "./settings/json";
import { settingsIn } from "./settings/parse";
import { baseDirOf, foldersOf, type Study } from "./study";

export interface OpenOptions {
  /** The folder to write to. Default: the study's own folder, or `out/NAME` for a preset. */
  out?: string;
  /** Training shards to use in place of the study's corpus. Needs `val`. */
  train?: string | string[];
  /** The validation shard that goes with `train`. */
  val?: string;
}

/** A study's folders, and the content of its settings, which can be read only once `out` is settled. */
type Located = Omit<Study, "settings" | "shards"> & { written?: unknown };

const outFor = (name: string) => resolve("out", name);

function openSettingsFile(file: string): Located {
  const dir = dirname(file);
  const ownsFolder = basename(file) === "study.json";
  const stem = ownsFolder ? basename(dir) : parse(file).name;
  // Studies that come with the package are read and never written.
  const out = ownsFolder && !isInside(dir, packagePath("data")) ? dir : outFor(stem);
  return { name: stem, dir, out, written: readEditedJson(file), source: file };
}

function locate(name: string): Located {
  const [path, file] = [resolve(name), resolve(name, "study.json")];
  if (isPreset(name) && (!existsSync(file) || isUneditedCopy(file)))
    return { name, dir: null, out: outFor(name), written: { extends: name }, source: name };
  if (existsSync(file)) return openSettingsFile(file);
  if (!existsSync(path)) {
    throw new InputError(
      `${name}: no such study. Name a study.json, its folder, or a preset: ${PRESET_NAMES.join(", ")}.`,
    );
  }
  if (!isFolder(path)) return openSettingsFile(path);
  if (existsSync(join(path, "plan.json")) || isOriginFolder(path))
    return { name: basename(path), dir: path, out: outFor(basename(path)), source: path };
  throw new InputError(`${name}: this folder has no study.json. Make one with \`yardstick init\`.`);
}

export const presetForMachine = (): PresetName => (hasGpu() ? "gpu" : "cpu");

/** The study that the working folder belongs to, else the preset that suits this machine. */
function defaultStudy(): string {
  const folder = basename(process.cwd()) === "notebooks" ? ".." : ".";
  return existsSync(join(folder, "study.json")) ? folder : presetForMachine();
}

function withShards(study: Study, train: string | string[] = [], val?: string): Study {
  const names = [train].flat();
  if (names.length === 0 && !val) return study;
  if (names.length === 0 || !val) throw new InputError("Give both --train and --val.");
  if (!study.settings || !("corpus" in workloadFor(study.settings).keys.study)) {
    throw new InputError(
      `${study.source} does not use the built-in trainer, so it takes no --train or --val.`,
    );
  }
  const shards = { train: names.map((name) => resolve(name)), val: resolve(val) };
  const local = (path: string) => relative(baseDirOf(study), path);
  // How rows are read holds for other files too.
  const { corpus: own } = study.settings;
  const { dataset, revision, description, vocab, ...fields } = Object(typeof own === "object" && own);
  const corpus = { ...fields, train: shards.train.map(local), val: local(shards.val) };
  return { ...study, shards, settings: { ...study.settings, corpus } };
}

/**
 * Opens a preset (`cpu`, `quick`, `gpu`, `original`, `claims`, `paper`, `finetune`), a `study.json` or a study folder.
 * Without a name: the study that `yardstick report` or `lab` was given, else the one in the working
 * folder, else the preset for this machine.
 */
export function openStudy(name?: string, options: OpenOptions = {}): Study {
  const env = name ? {} : process.env;
  const { written, ...study } = locate(name || env.YARDSTICK_STUDY || defaultStudy());
  const wanted = resolve(options.out || env.YARDSTICK_OUT || study.out);
  const out = study.dir !== null && isSamePath(wanted, study.dir) ? study.dir : wanted;
  const train = options.train ?? env.YARDSTICK_TRAIN?.split(delimiter).filter(Boolean);
  const folders = foldersOf({ ...study, out });
  const settings = written === undefined ? null : settingsIn(folders, written, study.source);
  const opened = { ...study, name: settings?.name ?? study.name, out, settings, shards: null };
  return withShards(opened, train, options.val ?? env.YARDSTICK_VAL);
}

/** The environment in which `openStudy()` gives this study, whatever the working folder. */
export function studyEnvironment(study: Study): Record<string, string> {
  return {
    YARDSTICK_STUDY: study.source,
    YARDSTICK_OUT: study.out,
    YARDSTICK_TRAIN: study.shards?.train.join(delimiter) ?? "",
    YARDSTICK_VAL: study.shards?.val ?? "",
  };
}
