import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { InputError } from "../core/errors";
import { packagePath } from "../core/paths";
import { FORMAT } from "../core/plan";
import { writeIfChanged, writeJson } from "../files/write";
import { placeholdersOf, variablesOf } from "./command";
import { folderTree } from "./file-tree";
import { type OpenOptions, openStudy, presetForMachine } from "./open";
import { isPreset, PRESETS } from "./presets";
import { rebasePath } from "./settings/parse";
import { suggest } from "./settings/problems";
import { jsonSchema, PRESET_NAMES, type SettingsInput } from "./settings/schema";
import { namedScripts } from "./sources";
import { requireRunnable } from "./study";

export interface InitOptions extends Pick<OpenOptions, "train" | "val"> {
  /** Default: the preset that suits this machine. */
  preset?: string;
  /** The user's own training command, as arguments, in place of a preset. */
  command?: string[];
  /** What the command's runs are judged by. */
  metric?: string;
  /** The names of the command's arms. */
  arms?: string[];
}

/** The settings that people change are spelt out; the preset gives the rest. */
function presetSettings(
  dir: string,
  { preset = presetForMachine(), train, val, metric, arms }: InitOptions,
): SettingsInput {
  if (!isPreset(preset))
    throw new InputError(`--preset: "${preset}" is not known. ${suggest(preset, PRESET_NAMES)}`);
  if (metric || arms)
    throw new InputError("--metric and --arms go with --command. For a preset, edit study.json.");
  const { corpus, margin } = requireRunnable(openStudy(preset, { out: dir, train, val })).settings;
  const { model, recipe: { steps, batch, context, lr } = {}, seeds, tune } = PRESETS[preset];
  return {
    extends: preset,
    model,
    corpus,
    recipe: { steps, batch, context, lr },
    seeds,
    tune,
    margin,
    arms: PRESETS[preset].arms,
  };
}

function commandSettings(dir: string, command: string[], options: InitOptions): SettingsInput {
  if (options.preset || options.train || options.val) {
    throw new InputError("--command trains with your own script, so it takes no --preset, --train or --val.");
  }
  const placeholders = placeholdersOf(command);
  if (!placeholders.includes("seed")) {
    throw new InputError(
      '--command has no {seed}. Pass it to your script, as in "python train.py --seed {seed}".',
    );
  }
  // The command was typed here, unless its script lies in the study's own folder alone.
  const scriptsIn = (folder: string): string[] => namedScripts(command, folderTree(folder));
  const project = scriptsIn(".").length === 0 && scriptsIn(dir).length > 0 ? dir : resolve();
  const cwd = rebasePath(".", project, dir);
  const files = scriptsIn(project);
  const variables = variablesOf(command);
  const vars = Object.fromEntries(variables.map((name) => [name, null]));
  const differ = variables.length > 0 || placeholders.includes("arm");
  const { metric = "val_loss", arms = differ ? ["baseline", "candidate"] : ["baseline"] } = options;
  return {
    command,
    cwd: cwd === "." ? undefined : cwd,
    files: files.length > 0 ? files : undefined,
    metric: { name: metric },
    seeds: 5,
    arms: arms.map((name) => (variables.length > 0 ? { name, vars } : { name })),
  };
}

/** Writes `study.json`, its schema and editable notebooks, and gives the settings. It replaces no notebook and no study. */
export function initStudy(folder: string, options: InitOptions = {}): SettingsInput {
  const dir = resolve(folder);
  const file = join(dir, "study.json");
  if (existsSync(file)) throw new InputError(`${file} exists already. Edit it, or name another folder.`);
  const settings = options.command
    ? commandSettings(dir, options.command, options)
    : presetSettings(dir, options);

  writeJson(join(dir, "study.schema.json"), jsonSchema());
  for (const name of readdirSync(packagePath("notebooks")).filter((entry) => entry.endsWith(".ipynb"))) {
    const copy = join(dir, "notebooks", name);
    if (!existsSync(copy)) writeIfChanged(copy, readFileSync(packagePath("notebooks", name)));
  }
  writeJson(file, { $schema: "./study.schema.json", format: FORMAT, ...settings });
  return settings;
}
