/** An output folder gets a copy of the settings, so that it opens as a study of its own. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { InputError } from "../../core/errors";
import { digest } from "../../core/identity";
import { FORMAT } from "../../core/plan";
import { isSamePath, readJsonIfWhole } from "../../files/read";
import { writeJson } from "../../files/write";
import { workloadFor } from "../../workloads";
import { rebaser } from "../../workloads/input";
import { baseDirOf, type RunnableStudy } from "../study";
import { isStamped, readEditedJson, stamped } from "./json";
import { otherOwner, settingsIn } from "./parse";
import type { Settings } from "./schema";

const COPIED = "Written by Yardstick (#). To change it, edit it and name this folder as the study.";

export const isUneditedCopy = (file: string): boolean => isStamped(readJsonIfWhole(file), COPIED);

/** The settings for a `study.json` in another folder. The preset is spelt out, so that they mean the same whatever becomes of it. */
function spellOut(settings: Settings, from: string, to: string): object {
  const workload = workloadFor(settings);
  const { $schema, $comment, extends: preset, format, name, ...rest } = settings;
  const rebased = Object.entries(workload.rebase(rest, rebaser(from, to), from));
  return Object.fromEntries(rebased.filter(([key]) => !otherOwner(workload, "study", key)));
}

/** Throws rather than overwrite a `study.json` that a person wrote. */
export function saveSettingsCopy(study: RunnableStudy): void {
  const { out } = study;
  const file = join(out, "study.json");
  if (study.dir !== null && isSamePath(file, study.source)) return;
  const settings = spellOut(study.settings, baseDirOf(study), out);
  if (!existsSync(file) || isUneditedCopy(file)) {
    writeJson(file, stamped({ format: FORMAT, name: study.name, ...settings }, COPIED));
  } else if (digest(spellOut(settingsIn([out], readEditedJson(file), file), out, out)) !== digest(settings)) {
    throw new InputError(
      `${file} holds other settings than ${study.source}. Name that folder as the study, or choose another --out.`,
    );
  }
}
