/** A study's arms and scales, whatever they train. */

import { InputError } from "../core/errors";
import { suggest } from "../core/suggest";
import { isObject, type JsonObject } from "../files/read";
import type { ArmOf, Keys, SettingsOf, WrittenArm } from "./settings";

/**
 * Settings with the changes of a study, a scale or an arm. Each key replaces, but `recipe` and `vars` are merged key
 * by key. What goes back to a single GPU leaves `parallel` behind.
 */
export function overlay<Base extends object, Changes extends object>(base: Base, changes: Changes) {
  const all: JsonObject = { ...base, ...(Object(changes).gpus === 1 && { parallel: undefined }) };
  for (const [key, value] of Object.entries(changes)) {
    const isMerged = (key === "recipe" || key === "vars") && isObject(value);
    if (value !== undefined) all[key] = isMerged ? { ...Object(all[key]), ...value } : value;
  }
  return all as Base & Omit<Changes, keyof Base>;
}

/** The study's settings as each scale changes them; for a study without scales, as they are. `only` names a scale's arms. */
export function listScales<S extends SettingsOf>(
  study: S,
): { scale?: string; settings: S; only?: string[] }[] {
  if (!study.scales) return [{ settings: study }];
  const names = study.arms.map((arm) => (typeof arm === "string" ? arm : arm.name));
  return study.scales.map(({ name, arms, ...changes }, index, scales) => {
    if (scales.findIndex((other) => other.name === name) < index)
      throw new InputError(`scales[${index}]: two scales are called "${name}". Rename one.`);
    const unknown = arms?.find((arm) => !names.includes(arm));
    if (unknown === undefined) return { scale: name, settings: overlay(study, changes), only: arms };
    throw new InputError(
      `scales[${index}].arms: the study has no arm "${unknown}". ${suggest(unknown, names)}`,
    );
  });
}

export function listArms<K extends Keys>(settings: SettingsOf<K>): WrittenArm<K>[] {
  const arms = settings.arms.map((arm): ArmOf => (typeof arm === "string" ? { name: arm } : arm));
  const names = arms.map(({ name }) => name);
  return arms.map((arm, index) => {
    const place = `arms[${index}]`;
    const { name, reference, seeds: wanted = (settings as SettingsOf).seeds } = arm;
    const isSequential = typeof wanted === "object" && "until" in wanted;
    const count = isSequential ? wanted.max : wanted;
    const seeds = typeof count === "number" ? [...Array(count).keys()] : count;
    if (names.indexOf(name) < index)
      throw new InputError(`${place}: two arms are called "${name}". Rename one.`);
    if (new Set(seeds).size < seeds.length)
      throw new InputError(`${place}: a seed is listed twice. To run a seed again, use "repeats".`);
    const others = names.filter((other) => other !== name);
    if (typeof reference === "string" && !others.includes(reference)) {
      const hint = others.length > 0 ? suggest(reference, others) : "Remove it.";
      throw new InputError(`${place}.reference: no other arm is called "${reference}". ${hint}`);
    }
    return { ...arm, place, seeds, isSequential } as unknown as WrittenArm<K>;
  });
}

/** `count` further trials like the first, each with a change for its number from 1. */
export function likeFirst<T>([first]: T[], count = 0, change: (n: number) => Partial<T>): T[] {
  return Array.from({ length: count }, (_, index) => ({ ...first, ...change(index + 1) }) as T);
}
