/** The tasks of a study that runs the user's own command. */

import { InputError, suggest } from "../../core/errors";
import { digest } from "../../core/identity";
import { distinct } from "../../stats/words/numbers";
import type { ValueFor } from "../input";
import { likeFirst, listArms, overlay } from "../settings";
import { type FileRequest, filesInput } from "../sources/sources";
import { type Drafter, freeRange, type Tunable } from "../workload";
import type { CommandArm, CommandSettings } from "./settings";
import { type CommandDraft, finishedInput, withRerun } from "./stale";

/** `{name}`, or `{{name}}` for the text `{name}` itself. */
const PLACEHOLDER = /\{(\{[A-Za-z_]\w*\})\}|\{([A-Za-z_]\w*)\}/g;
const BUILT_IN = ["seed", "arm", "out"];

type Vars = Record<string, string | number | boolean>;

/** The placeholders of a command that `vars` must fill. */
export function variablesOf(command: string[]): string[] {
  return placeholdersOf(command).filter((name) => !BUILT_IN.includes(name));
}

export function placeholdersOf(command: string[]): string[] {
  return distinct([...command.join(" ").matchAll(PLACEHOLDER)].flatMap(([, , name]) => name ?? []));
}

const commandOf = (arm: CommandArm, settings: CommandSettings) => arm.command ?? settings.command ?? [];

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

function varsOf(arm: CommandArm, settings: CommandSettings): Vars {
  const command = commandOf(arm, settings);
  const place = arm.command ? `${arm.place}.command` : "command";
  if (!placeholdersOf(command).includes("seed") && !settings.injectSeed) {
    throw new InputError(
      `${place}: has no {seed}, so runs could not be matched. Pass it to your script, as in "--seed", "{seed}"; or, for Python, set "injectSeed": true.`,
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
function requestOf(arm: CommandArm, settings: CommandSettings): FileRequest {
  const patterns = arm.files ?? settings.files;
  const words = Object.entries(varsOf(arm, settings)).filter(([, value]) => typeof value === "string");
  const command = fill(commandOf(arm, settings), { ...Object.fromEntries(words), arm: arm.name });
  return { ...(patterns ? { patterns } : { command }), revision: arm.revision };
}

/** A variable with a grid needs no value of its own: it stands at the grid's first until the best is known. */
function withGridStarts(arm: CommandArm, settings: CommandSettings): CommandArm {
  const { tune = {}, vars } = overlay(settings, arm);
  const starts = Object.entries(tune).flatMap(([name, grid]) =>
    grid === "auto" || (vars?.[name] ?? null) !== null ? [] : [[name, grid[0]]],
  );
  return overlay(arm, { vars: Object.fromEntries(starts) });
}

export function commandDrafter(settings: CommandSettings, valueFor: ValueFor): Drafter {
  const arms = listArms(settings).map((arm: CommandArm) => withGridStarts(arm, settings));
  refuseUnused(settings.vars, variablesOf(arms.flatMap((arm) => commandOf(arm, settings))), "vars");
  return {
    arms,
    draft(arm: CommandArm) {
      const { revision, command = [], cwd = ".", gpus = null, timeoutS = null } = overlay(settings, arm);
      const [vars, request] = [varsOf(arm, settings), requestOf(arm, settings)];
      // Until they have been read, the files stand in by what names them.
      const copy = valueFor(filesInput(request, cwd));
      const files = copy === undefined ? digest(request) : (copy?.file ?? null);
      const { commit = null, finished } = valueFor(finishedInput(revision, cwd)) ?? {};
      const setup = {
        ...{ files, gpus, timeoutS },
        ...(revision !== undefined && { revision: { name: revision, commit } }),
        ...(settings.injectSeed && { injectSeed: true as const }),
        ...(settings.resume && { resume: true as const }),
      };
      const trials = arm.seeds.map(
        (seed): CommandDraft => ({
          ...{ kind: "command", arm: arm.name, role: "seed", seed, repeat: 0 },
          ...{ command: fill(command, { ...vars, seed, arm: arm.name }), ...setup },
        }),
      );
      const extras = likeFirst(trials, arm.repeats, (n) => ({ role: "repeat" as const, repeat: n }));
      const named = (trial: CommandDraft) => withRerun(trial, finished);
      return { vars, revision, trials: trials.map(named), extras: extras.map(named) };
    },
    tunables(arm: CommandArm) {
      const tunables = new Map<string, Tunable>();
      for (const [name, start] of Object.entries(overlay(settings, arm).vars ?? {})) {
        const armWith = (value: number) => overlay(arm, { vars: { [name]: value } });
        if (typeof start === "number") tunables.set(name, { ...freeRange(start), isFree: true, armWith });
      }
      return tunables;
    },
  };
}
