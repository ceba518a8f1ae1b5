/** An output folder gets a copy of the settings, so that it opens as a study of its own. */

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { InputError } from "../../core/errors";
import { digest } from "../../core/identity";
import { FORMAT } from "../../core/plan";
import { isSamePath } from "../../files/places";
import { readJsonIfWhole } from "../../files/read";
import { writeJson } from "../../files/write";
import { presetsOf } from "../inputs";
import { baseDirOf, type RunnableStudy } from "../study";
import { readEditedJson } from "./json";
import { parseSettings, rebaseSettings, WORKLOAD_KEYS } from "./parse";
import type { Settings } from "./schema";

/** The digest shows whether a person has edited the copy since. */
function stamp(content: object): string {
  return `Written by Yardstick (${digest(content)}). To change it, edit it and name this folder as the study.`;
}

export function isUneditedCopy(file: string): boolean {
  const { $comment, ...content } = Object(readJsonIfWhole(file));
  return $comment === stamp(content);
}

/** The preset is spelt out, so that the copy means the same whatever becomes of the preset. */
function spellOut({ $schema, $comment, extends: preset, format, name, ...rest }: Settings): object {
  const unused = rest.command ? WORKLOAD_KEYS.pretraining : [];
  return Object.fromEntries(Object.entries(rest).filter(([key]) => !unused.includes(key)));
}

function hasSettings(file: string, wanted: object): boolean {
  const settings = parseSettings(readEditedJson(file), file, presetsOf([dirname(file)]));
  return digest(spellOut(rebaseSettings(settings, dirname(file), dirname(file)))) === digest(wanted);
}

/** Throws rather than overwrite a `study.json` that a person wrote. */
export function saveSettingsCopy(study: RunnableStudy): void {
  const file = join(study.out, "study.json");
  if (study.dir !== null && isSamePath(file, study.source)) return;
  const settings = spellOut(rebaseSettings(study.settings, baseDirOf(study), study.out));
  if (!existsSync(file) || isUneditedCopy(file)) {
    const content = { format: FORMAT, name: study.name, ...settings };
    writeJson(file, { $comment: stamp(content), ...content });
  } else if (!hasSettings(file, settings)) {
    throw new InputError(
      `${file} holds other settings than ${study.source}. Name that folder as the study, or choose another --out.`,
    );
  }
}
