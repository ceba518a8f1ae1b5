/** Studies as a cell holds them: made and changed from code, and kept up with their `study.json`. */

import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { InputError } from "../core/errors";
import { digest } from "../core/identity";
import { packagePath } from "../core/paths";
import { FORMAT } from "../core/plan";
import type { Results } from "../core/results";
import { presetsOf } from "../design/inputs";
import { loadStudy as load } from "../design/load";
import { type OpenOptions, openStudy as open } from "../design/open";
import { isStamped, readEditedJson, stamped } from "../design/settings/json";
import { parseSettings } from "../design/settings/parse";
import type { SettingsInput } from "../design/settings/schema";
import { foldersOf, requireRunnable, type Study } from "../design/study";
import { isFile, isInside, isObject, type JsonObject, readJsonIfWhole } from "../files/read";
import { writeJson } from "../files/write";
import { rebaser } from "../workloads/input";
import { folderTree } from "../workloads/sources/file-tree";
import { namedScripts } from "../workloads/sources/sources";

/** The content of a `study.json`. */
export interface StudySettings extends SettingsInput {}

/** Digests of a study's file and settings when it was opened. As a symbol, it survives `{ ...study }` and is no JSON key. */
const OPENED = Symbol("opened");
type Opened = Study & { [OPENED]?: { file: string; settings: string } };

const hasFile = ({ dir, source }: Study): boolean => dir !== null && isFile(source);
const fileDigest = ({ source }: Study): string => digest(readEditedJson(source));

/**
 * Opens a preset, such as `cpu` or `gpu`, a `study.json` or a study folder.
 * Without a name: the study that `yardstick report` or `lab` was given, else the one in the working
 * folder, else the preset for this machine.
 */
export function openStudy(name?: string, options: OpenOptions = {}): Study {
  const study: Opened = open(name, options);
  if (hasFile(study)) study[OPENED] = { file: fileDigest(study), settings: digest(study.settings) };
  return study;
}

const reopen = ({ source, out, shards }: Study): Study => openStudy(source, { out, ...shards });

/** Brings a study up to date, in place, if its file has changed since it was opened; and says so. */
export function refresh(study: Opened): void {
  const opened = study[OPENED];
  if (!opened || !hasFile(study) || fileDigest(study) === opened.file) return;
  const fresh = reopen(study);
  const held = digest(study.settings);
  if (held !== digest(fresh.settings) && held !== opened.settings) {
    throw new InputError(
      `${study.source} has changed since this study was opened, and so have its settings in this program. Call openStudy again.`,
    );
  }
  const [before, after] = [Object(study.settings), Object(fresh.settings)];
  const isNew = (key: string) => !/^\$|^format$/.test(key) && digest([before[key]]) !== digest([after[key]]);
  const keys = Object.keys({ ...before, ...after }).filter(isNew);
  if (keys.length > 0)
    console.warn(`${study.source} has changed since it was opened. Using its new ${keys.join(", ")}.`);
  Object.assign(study, fresh);
}

/** The results that a study has so far. It needs no Python, GPU or corpus, and writes only to `study.out`. */
export async function loadStudy(study: Study): Promise<Results> {
  refresh(study);
  return load(study);
}

const CREATED = "Written by createStudy (#), which replaces this file unless it is edited.";

/** Writes nothing unless the settings are valid. */
function save(file: string, settings: JsonObject, folders: string[], stamps: boolean): void {
  const defined = JSON.parse(JSON.stringify(settings));
  parseSettings(defined, file, presetsOf(folders));
  writeJson(file, stamps ? stamped(defined, CREATED) : defined);
}

/** A command whose script lies in the working folder, and not in the study's, runs there. */
function projectOf({ command }: StudySettings, dir: string): string | undefined {
  const words = Array.isArray(command) ? command.map(String) : [];
  const hasScript = (folder: string): boolean => namedScripts(words, folderTree(folder)).length > 0;
  return hasScript(resolve()) && !hasScript(dir) ? rebaser(resolve(), dir)(".") : undefined;
}

/**
 * Writes `study.json` in a folder, and opens it. Call it again with other settings to replace them: finished
 * runs that still fit are kept. It replaces no file that a person wrote or edited. Paths start at `folder`,
 * but a command whose script is in the working folder runs there.
 * @example const study = createStudy("short", { extends: "cpu", seeds: 3, recipe: { steps: 100 } });
 */
export function createStudy(folder: string, settings: StudySettings): Study {
  const file = join(resolve(folder), "study.json");
  if (existsSync(file) && !isStamped(readJsonIfWhole(file), CREATED)) {
    throw new InputError(
      `${file} exists, and is not as createStudy left it. Use changeStudy(openStudy(folder), changes), or name another folder.`,
    );
  }
  const cwd = settings.cwd ?? projectOf(settings, dirname(file));
  save(file, { format: FORMAT, ...settings, cwd }, [dirname(file)], true);
  return openStudy(file);
}

/**
 * Changes a study's `study.json`, and the study with it. Each key replaces the file's, and `undefined` removes
 * one; `recipe` and `vars` are merged key by key.
 * @example changeStudy(study, { seeds: 10, recipe: { lr: 1e-3 } });
 */
export function changeStudy(study: Study, changes: StudySettings): Study {
  const { source, dir } = requireRunnable(study);
  if (dir === null || isInside(dir, packagePath("data"))) {
    const start = dir === null ? `extends: "${source}", ` : "";
    throw new InputError(
      `${source} comes with Yardstick, and cannot be changed. Make your own: createStudy("my-study", { ${start}seeds: 5 }).`,
    );
  }
  const written = readEditedJson(source) as JsonObject;
  const settings: JsonObject = { ...written, ...changes };
  for (const key of ["recipe", "vars"] as const) {
    const [old, change] = [written[key], changes[key]];
    if (isObject(old) && isObject(change)) settings[key] = { ...old, ...change };
  }
  save(source, settings, foldersOf(study), isStamped(written, CREATED));
  return Object.assign(study, reopen(study));
}
