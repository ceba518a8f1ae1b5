/** The first `study.json` for a command. */

import { resolve } from "node:path";
import { split } from "shlex";
import { InputError } from "../../core/errors";
import { rebaser } from "../input";
import { folderTree } from "../sources/file-tree";
import { namedScripts } from "../sources/sources";
import { placeholdersOf, variablesOf } from "./tasks";

export interface CommandOptions {
  /** What the command's runs are judged by. */
  metric?: string;
  /** The names of its arms. */
  arms?: string[];
}

const MAY_BE_PYTHON = /python|torchrun|accelerate|\.(py|sh)$/;
const SHELL_OPERATOR = /^(\|\|?|&&?|;|\d?>>?(&\d)?|<)$/;

export function splitCommand(text: string): string[] {
  let words: string[];
  try {
    words = split(text);
  } catch (error) {
    const { message } = error as Error;
    throw new InputError(`--command cannot be split into arguments (${message}). Check its quotes.`);
  }
  const operator = words.find((word) => SHELL_OPERATOR.test(word));
  if (operator) {
    throw new InputError(
      `--command runs with no shell, so ${operator} would be an argument. Put those steps in a script.`,
    );
  }
  return /^[A-Za-z_]\w*=/.test(words[0] ?? "") ? ["env", ...words] : words;
}

/** The settings, and what the user still has to do in them. */
export function firstSettings(dir: string, command: string[], options: CommandOptions) {
  const placeholders = placeholdersOf(command);
  const injectSeed = !placeholders.includes("seed");
  if (injectSeed && !command.some((word) => MAY_BE_PYTHON.test(word))) {
    throw new InputError('--command has no {seed}. Pass it to your script, as in "./train --seed {seed}".');
  }
  // The command was typed here, unless its script lies in the study's own folder alone.
  const scriptsIn = (folder: string): string[] => namedScripts(command, folderTree(folder));
  const project = scriptsIn(".").length === 0 && scriptsIn(dir).length > 0 ? dir : resolve();
  const cwd = rebaser(project, dir)(".");
  const files = scriptsIn(project);
  const variables = variablesOf(command);
  const vars = Object.fromEntries(variables.map((name) => [name, null]));
  const differ = variables.length > 0 || placeholders.includes("arm");
  const { metric = "val_loss", arms = differ ? ["baseline", "candidate"] : ["baseline"] } = options;
  const settings = {
    command,
    cwd: cwd === "." ? undefined : cwd,
    files: files.length > 0 ? files : undefined,
    injectSeed: injectSeed || undefined,
    metric: { name: metric },
    seeds: 5,
    arms: arms.map((name) => (variables.length > 0 ? { name, vars } : { name })),
  };
  const edits = [
    injectSeed &&
      'keep "injectSeed", which seeds Python, numpy and torch for each run; or pass {seed} to your script',
    variables.length > 0 && 'give each arm its "vars"',
    arms.length < 2 && 'add an arm to compare, with "vars", a "command" or a git "revision" of its own',
    !options.metric && 'name the "metric" as your script logs it',
    'set the "margin": the largest gap that you would accept, in the unit of the metric',
    files.length === 0 && 'list your code under "files", so that an edit reruns it',
  ];
  return { settings, edits: edits.filter((edit) => edit !== false) };
}
