import { InputError } from "../../core/errors";
import { checkFormat } from "../../core/plan";
import { isObject } from "../../files/read";
import { migrateSettings } from "../../store/migrate";
import { WORKLOADS, workloadFor } from "../../workloads";
import { type Keys, overlay } from "../../workloads/settings";
import type { Workload } from "../../workloads/workload";
import { presetsOf } from "../inputs";
import { isPreset, PRESETS, type Presets } from "../presets";
import { listTasks } from "../tasks";
import { describeProblems } from "./problems";
import { Settings } from "./schema";

/** The workload that a key belongs to, unless `own` has it too or all have. */
export function otherOwner(own: Workload, part: keyof Keys, key: string): Workload | undefined {
  return key in own.keys[part] ? undefined : WORKLOADS.findLast(({ keys }) => key in keys[part]);
}

/** Another workload's setting would have no effect. */
function refuseStrays(written: object, settings: Settings, workload: Workload): void {
  const check = (part: keyof Keys, place: string, values: object | string): void => {
    for (const [key, value] of Object.entries(values)) {
      const owner = value !== undefined && value !== false && otherOwner(workload, part, key);
      if (owner)
        throw new InputError(
          `${place}${key}: is for ${owner.description}, and this is ${workload.description}. Remove it.`,
        );
    }
  };
  check("study", "", written);
  for (const [index, arm] of settings.arms.entries()) check("arm", `arms[${index}].`, arm);
  for (const [index, scale] of settings.scales?.entries() ?? []) check("scale", `scales[${index}].`, scale);
}

/** Gives an InputError's message the file that it is about. */
export function inFile<T>(file: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${file}: ${error.message}`) : error;
  }
}

/** Checks the content of a `study.json` and fills in its preset and defaults. Messages start with `file`. */
export function parseSettings(value: unknown, file: string, presets: Presets = PRESETS): Settings {
  checkFormat(value, file);
  const whole = isObject(value) && isPreset(value.extends) ? overlay(presets[value.extends], value) : value;
  return inFile(file, () => {
    const { data } = Settings.safeParse(whole);
    if (!data) throw new InputError(describeProblems(Settings, whole));
    const workload = workloadFor(data);
    const settings = Object(whole).arms ? data : { ...data, arms: workload.defaultArms };
    refuseStrays(value as object, settings, workload);
    listTasks(settings, () => undefined);
    return settings;
  });
}

/** The settings as they count for the study in these folders, with what those keep of presets and of earlier releases. */
export function settingsIn(folders: string[], value: unknown, file: string): Settings {
  return migrateSettings(parseSettings(value, file, presetsOf(folders)), folders);
}
