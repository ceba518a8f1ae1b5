/** What every arm has, whatever it trains: a name, seeds and a reference. */

import { InputError } from "../../core/errors";
import type { Arm } from "../../core/plan";
import type { Draft } from "../../core/tasks";
import type { FullArm } from "./arm-schema";
import { suggest } from "./problems";
import type { Settings } from "./schema";

/** An arm as it is written, with its place in `study.json` for messages, and its seeds listed. */
export interface WrittenArm extends Omit<FullArm, "seeds"> {
  place: string;
  seeds: number[];
}

/** An arm with its setup resolved by its workload. */
export interface DraftedArm extends Arm {
  /** One for each seed, in order. */
  trials: Draft[];
  /** Repeats and the like, for the yardsticks. */
  extras: Draft[];
}

export function listArms(settings: Settings): WrittenArm[] {
  const arms = settings.arms.map((arm): FullArm => (typeof arm === "string" ? { name: arm } : arm));
  const names = arms.map(({ name }) => name);
  return arms.map((arm, index) => {
    const place = `arms[${index}]`;
    const { name, reference, seeds: wanted = settings.seeds } = arm;
    const seeds = typeof wanted === "number" ? [...Array(wanted).keys()] : wanted;
    if (names.indexOf(name) < index)
      throw new InputError(`${place}: two arms are called "${name}". Rename one.`);
    if (new Set(seeds).size < seeds.length) {
      throw new InputError(`${place}: a seed is listed twice. To run a seed again, use "repeats".`);
    }
    const others = names.filter((other) => other !== name);
    if (typeof reference === "string" && !others.includes(reference)) {
      const hint = others.length > 0 ? suggest(reference, others) : "Remove it.";
      throw new InputError(`${place}.reference: no other arm is called "${reference}". ${hint}`);
    }
    return { ...arm, place, seeds };
  });
}

/** The arm's own choice; else none for the first arm, and for the rest the `likeliest` or the first. */
export function referenceOf(arm: WrittenArm, arms: WrittenArm[], likeliest?: WrittenArm): string | null {
  if (arm.reference !== undefined) return arm.reference;
  return arm === arms[0] ? null : ((likeliest ?? arms[0])?.name ?? null);
}

/** `count` further trials like the first, each with a change for its number from 1. */
export function likeFirst<T>(
  [first]: T[],
  count: number | undefined,
  change: (n: number) => Partial<T>,
): T[] {
  return Array.from({ length: count ?? 0 }, (_, index) => ({ ...first, ...change(index + 1) }) as T);
}
