/** The tasks of a study that runs the user's own command, and the metrics that they leave. */

import { basename, dirname } from "node:path";
import { InputError } from "../core/errors";
import type { Draft } from "../core/tasks";
import { readCommandOutput } from "../logs/command-output";
import type { ReadOutput } from "../store/load";
import {
  type DraftedArm,
  type Drafter,
  likeFirst,
  listArms,
  listScales,
  referenceOf,
  type WrittenArm,
} from "./settings/arms";
import { suggest } from "./settings/problems";
import type { Settings } from "./settings/schema";
import type { FileRequest } from "./sources";

/** `{name}`, or `{{name}}` for the text `{name}` itself. */
const PLACEHOLDER = /\{(\{[A-Za-z_]\w*\})\}|\{([A-Za-z_]\w*)\}/g;
const BUILT_IN = ["seed", "arm", "out"];
const MAX_NAMES_SHOWN = 30;

type CommandDraft = Extract<Draft, { kind: "command" }>;
type Vars = Record<string, string | number | boolean>;

/** The placeholders of a command that `vars` must fill. */
export function variablesOf(command: string[]): string[] {
  return placeholdersOf(command).filter((name) => !BUILT_IN.includes(name));
}

export function placeholdersOf(command: string[]): string[] {
  return [
    ...new Set(
      command.flatMap((word) => [...word.matchAll(PLACEHOLDER)].flatMap(([, , name]) => name ?? [])),
    ),
  ];
}

function commandOf(arm: WrittenArm, settings: Settings): string[] {
  return arm.command ?? settings.command ?? [];
}

function refuseUnused(vars: object | undefined, used: string[], place: string): void {
  for (const name of Object.keys(vars ?? {})) {
    if (BUILT_IN.includes(name))
      throw new InputError(`${place}.${name}: {${name}} is built in. Use another name.`);
    if (used.includes(name)) continue;
    const hint = used.length > 0 ? ` ${suggest(name, used)}` : "";
    throw new InputError(
      `${place}.${name}: the command has no {${name}}, so this value would change nothing. Put it in the command, or remove it.${hint}`,
    );
  }
}

function varsOf(arm: WrittenArm, settings: Settings): Vars {
  const command = commandOf(arm, settings);
  const place = arm.command ? `${arm.place}.command` : "command";
  if (!placeholdersOf(command).includes("seed")) {
    throw new InputError(
      `${place}: has no {seed}, so runs could not be matched. Pass it to your script, as in "--seed", "{seed}".`,
    );
  }
  refuseUnused(arm.vars, variablesOf(command), `${arm.place}.vars`);
  const given = new Map(Object.entries({ ...settings.vars, ...arm.vars }));
  const filled = variablesOf(command).map((name) => {
    const value = given.get(name) ?? null;
    if (value !== null) return [name, value];
    throw new InputError(
      `${place}: {${name}} has no value for the arm "${arm.name}". Give it one under "vars", or write {{${name}}} for the text itself.`,
    );
  });
  return Object.fromEntries(filled);
}

/** A placeholder without a value stays. Python fills in `{out}`, a path of its own machine, and undoes `{{out}}`. */
function fill(command: string[], values: Vars): string[] {
  const fillIn = (whole: string, literal: string | undefined, name: string): string =>
    literal === "{out}" ? whole : (literal ?? (Object.hasOwn(values, name) ? String(values[name]) : whole));
  return command.map((word) => word.replace(PLACEHOLDER, fillIn));
}

/** Numbers are left out, so that each value of a search has the same files. */
function requestOf(arm: WrittenArm, settings: Settings): FileRequest {
  const patterns = arm.files ?? settings.files;
  const words = Object.entries(varsOf(arm, settings)).filter(([, value]) => typeof value === "string");
  const command = fill(commandOf(arm, settings), { ...Object.fromEntries(words), arm: arm.name });
  return { ...(patterns ? { patterns } : { command }), revision: arm.revision };
}

/** The files that each arm runs. */
export function listFileRequests(study: Settings): FileRequest[] {
  const scales = study.command ? listScales(study) : [];
  return scales.flatMap(({ settings }) => listArms(settings).map((arm) => requestOf(arm, settings)));
}

/** `locate` gives the folder with the stored copies of a request's files, or null if there are none. */
export function commandDrafter(settings: Settings, locate: (request: FileRequest) => string | null): Drafter {
  const written = listArms(settings);
  refuseUnused(
    settings.vars,
    [...new Set(written.flatMap((arm) => variablesOf(commandOf(arm, settings))))],
    "vars",
  );
  const draft = (arm: WrittenArm): DraftedArm => {
    const { name, revision, gpus = settings.gpus ?? null } = arm;
    const vars = varsOf(arm, settings);
    const setup = { files: locate(requestOf(arm, settings)), gpus, timeoutS: settings.timeoutS ?? null };
    const trials = arm.seeds.map(
      (seed): CommandDraft => ({
        ...{ kind: "command", arm: name, role: "seed", seed, repeat: 0 },
        ...{ command: fill(commandOf(arm, settings), { ...vars, seed, arm: name }), ...setup },
      }),
    );
    const extras = likeFirst<CommandDraft>(trials, arm.repeats, (n) => ({ role: "repeat", repeat: n }));
    return { name, vars, revision, trials, extras };
  };
  return { draft, referenceOf: (arm) => referenceOf(arm, written), probes: () => [] };
}

export const readOutput: ReadOutput = (folder, log, plan) => {
  const read = (name: string) => ({ name, ...readCommandOutput(folder, log, name) });
  const [first, ...others] = plan.metrics;
  const outputs = [read(first.name), ...others.map(({ name }) => read(name))] as const;
  const lacking = outputs.find(({ val }) => val.steps.length === 0);
  if (!lacking) {
    const { train, lr } = outputs[0];
    const metrics = Object.fromEntries(outputs.map(({ name, val }) => [name, val]));
    return { train, lr, metrics, notes: [...new Set(outputs.flatMap(({ notes }) => notes))] };
  }
  const { name, found, notes } = lacking;
  const shown = found.slice(0, MAX_NAMES_SHOWN).map((one) => JSON.stringify(one));
  const more = found.length > shown.length ? ` and ${found.length - shown.length} more` : "";
  const cure =
    found.length > 0
      ? `It gave ${shown.join(", ")}${more}. Name one of those as the "metric" in study.json, which reruns nothing.`
      : `It gave no metrics that we can read. Have the script write lines such as {"step": 100, ${JSON.stringify(name)}: 0.5} to {out}/metrics.jsonl.`;
  const place = `Its output is in ${basename(dirname(log))}/${basename(log)}.`;
  return [`The command gave no ${JSON.stringify(name)}.`, cure, ...notes, place].join(" ");
};
