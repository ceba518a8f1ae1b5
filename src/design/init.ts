import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { InputError } from "../core/errors";
import { packagePath } from "../core/paths";
import { FORMAT } from "../core/plan";
import { writeIfChanged, writeJson } from "../files/write";
import { type OpenOptions, openStudy, presetForMachine } from "./open";
import { isPreset, PRESETS } from "./presets";
import { suggest } from "./settings/problems";
import { jsonSchema, PRESET_NAMES } from "./settings/schema";
import { requireRunnable } from "./study";

export interface InitOptions extends Pick<OpenOptions, "train" | "val"> {
  /** Default: the preset that suits this machine. */
  preset?: string;
}

/** Writes `study.json`, its schema and editable notebooks. It replaces no notebook and no study. */
export function initStudy(
  folder: string,
  { preset = presetForMachine(), train, val }: InitOptions = {},
): void {
  const dir = resolve(folder);
  const file = join(dir, "study.json");
  if (!isPreset(preset))
    throw new InputError(`--preset: "${preset}" is not known. ${suggest(preset, PRESET_NAMES)}`);
  if (existsSync(file)) throw new InputError(`${file} exists already. Edit it, or name another folder.`);
  const { corpus, margin } = requireRunnable(openStudy(preset, { out: dir, train, val })).settings;
  const { model, recipe, seeds, arms } = PRESETS[preset];

  writeJson(join(dir, "study.schema.json"), jsonSchema());
  for (const name of readdirSync(packagePath("notebooks")).filter((entry) => entry.endsWith(".ipynb"))) {
    const copy = join(dir, "notebooks", name);
    if (!existsSync(copy)) writeIfChanged(copy, readFileSync(packagePath("notebooks", name)));
  }
  // The settings that people change are spelt out; the preset gives the rest.
  const { steps, batch, context, lr } = recipe ?? {};
  writeJson(file, {
    $schema: "./study.schema.json",
    format: FORMAT,
    extends: preset,
    ...{ model, corpus, recipe: { steps, batch, context, lr }, seeds, margin, arms },
  });
}
