/** The numeric settings of an arm that tuning and `speedup` can turn: the recipe's, its optimizer's, and `vars`. */

import { InputError } from "../core/errors";
import { Recipe } from "../core/recipe";
import type { Range } from "./search";
import { recipeOf, type WrittenArm } from "./settings/arms";
import { suggest } from "./settings/problems";
import type { Settings } from "./settings/schema";

/** Not the context or the evaluation's own settings, which change what is measured. */
const RECIPE_KNOBS = [
  "lr",
  "weightDecay",
  "warmup",
  "clip",
  "decayShare",
  "batch",
  "accumulate",
  "steps",
] as const;

export interface Knob extends Range {
  /** The arm with this value. */
  turn(value: number): WrittenArm;
}

const tidy = (value: number): number => Number(value.toPrecision(12));

/** Without a schema to ask, a setting that starts at a whole number above 1 is taken to be a count. */
function freeRange(start: number): Range {
  const isCount = Number.isInteger(start) && start > 1;
  return { start, snap: (value) => (isCount ? (value < 1 ? null : Math.round(value)) : tidy(value)) };
}

function varKnobs(arm: WrittenArm, settings: Settings): [string, Knob][] {
  return Object.entries({ ...settings.vars, ...arm.vars }).flatMap(([name, start]): [string, Knob][] => {
    const turn = (value: number): WrittenArm => ({ ...arm, vars: { ...arm.vars, [name]: value } });
    return typeof start === "number" ? [[name, { ...freeRange(start), turn }]] : [];
  });
}

function recipeKnobs(arm: WrittenArm, settings: Settings): [string, Knob][] {
  const recipe = recipeOf(settings, arm);
  return RECIPE_KNOBS.map((name) => {
    const isValid = (value: number): boolean => Recipe.shape[name].safeParse(value).success;
    const snap = (value: number) =>
      [tidy(value), ...(value >= 1 && !isValid(0.5) ? [Math.round(value)] : [])].find(isValid) ?? null;
    return [
      name,
      { start: recipe[name], snap, turn: (value) => ({ ...arm, recipe: { ...arm.recipe, [name]: value } }) },
    ];
  });
}

/** An optimizer's own `lr` and `weight_decay` win over the recipe's, so the recipe's names turn them instead. */
function argumentKnobs(arm: WrittenArm): [string, Knob][] {
  const { optimizer } = arm;
  if (typeof optimizer !== "object" || !("args" in optimizer)) return [];
  return Object.entries(optimizer.args ?? {}).flatMap(([name, start]) => {
    if (typeof start !== "number") return [];
    const turn = (value: number) => ({
      ...arm,
      optimizer: { ...optimizer, args: { ...optimizer.args, [name]: value } },
    });
    const aliases = { lr: ["lr"], weight_decay: ["weightDecay"] }[name as "lr"] ?? [];
    const range = aliases.length > 0 ? { start, snap: tidy } : freeRange(start);
    return [`args.${name}`, ...aliases].map((key): [string, Knob] => [key, { ...range, turn }]);
  });
}

/** `place` is the key of `study.json` that names the setting. */
export function findKnob(name: string, arm: WrittenArm, settings: Settings, place: string): Knob {
  const knobs = new Map(
    settings.command ? varKnobs(arm, settings) : [...recipeKnobs(arm, settings), ...argumentKnobs(arm)],
  );
  const knob = knobs.get(name);
  if (knob) return knob;
  const hint = knobs.size > 0 ? suggest(name, [...knobs.keys()]) : 'Give it a number under "vars".';
  throw new InputError(`${place}: the arm "${arm.name}" has no numeric setting "${name}". ${hint}`);
}
