import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { InputError, suggest } from "../core/errors";
import { packagePath } from "../core/paths";
import { FORMAT } from "../core/plan";
import { writeIfChanged, writeJson } from "../files/write";
import { type CommandOptions, firstSettings } from "../workloads/command/init";
import { PRESET_NAMES } from "../workloads/trainer/settings";
import { type OpenOptions, openStudy, presetForMachine } from "./open";
import { isPreset, PRESETS } from "./presets";
import { jsonSchema, type SettingsInput } from "./settings/schema";
import { requireRunnable } from "./study";

export interface InitOptions extends CommandOptions, Pick<OpenOptions, "train" | "val"> {
  /** Default: the preset that suits this machine. */
  preset?: string;
  /** The user's own training command, as arguments, in place of a preset. */
  command?: string[];
}

/** The settings that people change are spelt out; the preset gives the rest. */
function presetSettings(dir: string, options: InitOptions): SettingsInput {
  const { preset = presetForMachine(), train, val } = options;
  if (!isPreset(preset))
    throw new InputError(`--preset: "${preset}" is not known. ${suggest(preset, PRESET_NAMES)}`);
  if (options.metric || options.arms)
    throw new InputError("--metric and --arms go with --command. For a preset, edit study.json.");
  const { corpus, margin } = requireRunnable(openStudy(preset, { out: dir, train, val })).settings;
  const { model, recipe: { steps, batch, context, lr } = {}, seeds, tune, arms } = PRESETS[preset];
  return { extends: preset, model, corpus, recipe: { steps, batch, context, lr }, seeds, tune, margin, arms };
}

/** Writes `study.json`, its schema and editable notebooks, and says what to edit. It replaces no notebook and no study. */
export function initStudy(folder: string, options: InitOptions = {}): string[] {
  const dir = resolve(folder);
  const file = join(dir, "study.json");
  if (existsSync(file)) throw new InputError(`${file} exists already. Edit it, or name another folder.`);
  const { command, preset, train, val } = options;
  if (command && (preset || train || val))
    throw new InputError("--command trains with your own script, so it takes no --preset, --train or --val.");
  const { settings, edits } = command
    ? firstSettings(dir, command, options)
    : { settings: presetSettings(dir, options), edits: [] };

  writeJson(join(dir, "study.schema.json"), jsonSchema());
  for (const name of readdirSync(packagePath("notebooks")).filter((entry) => entry.endsWith(".ipynb"))) {
    const copy = join(dir, "notebooks", name);
    if (!existsSync(copy)) writeIfChanged(copy, readFileSync(packagePath("notebooks", name)));
  }
  writeJson(file, { $schema: "./study.schema.json", format: FORMAT, ...settings });
  return edits;
}
