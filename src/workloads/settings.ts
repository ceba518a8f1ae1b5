/** The keys of `study.json` that every workload has, and the arms and scales that they give. Each adds its own keys. */

import { z } from "zod";
import { InputError, suggest } from "../core/errors";
import { SEED_LIMIT } from "../core/tasks";
import { int, listOf, Positive, Text } from "../core/values";
import { isObject, type JsonObject } from "../files/read";
import { MIN_PAIRS } from "../stats/sequential";

const MAX_SEEDS = 1000;

export const Name = Text.max(200).refine(
  (text) => !/\p{Cc}/u.test(text),
  "must not hold line breaks or control characters",
);
export const Seed = z.int().min(0).lt(SEED_LIMIT);
export const Seconds = Positive;
export const ExtraRuns = int(0, MAX_SEEDS).optional();

const Seeds = z.union([int(1, MAX_SEEDS), listOf(Seed, MAX_SEEDS)]);

const UntilDecided = z.strictObject({
  until: z.literal("decided").describe("Add seeds until each candidate's answer is yes or no."),
  max: int(MIN_PAIRS, 100).default(30).describe("The most seeds for an arm. Fix it first."),
  step: int(1, 100)
    .optional()
    .describe(
      "The fewest seeds to add in a round, to fill several GPUs. Default: those that are sure to be needed.",
    ),
});

const StudySeeds = z.union([...Seeds.options, UntilDecided]);

const Tune = z
  .record(z.string(), z.union([z.literal("auto"), z.array(z.number()).min(2).max(100)]))
  .refine((settings) => Object.keys(settings).length <= 10, "must name 10 settings at most")
  .optional();

const gpus = int(0, 1024).optional().describe("GPUs for each run. Default: one, if there are any.");

export type Keys = Record<"study" | "arm" | "scale", z.ZodRawShape>;

export const COMMON_KEYS = {
  study: {
    seeds: StudySeeds.default(10).describe(
      "How many seeds each arm runs (0, 1, ...), a list of them, or as many as a decision takes.",
    ),
    tune: Tune.describe(
      'Settings to tune for each arm before its seeds run, one after the other: "auto", or a grid of values.',
    ),
    gpus,
  },
  arm: {
    name: Name.describe("What figures and verdicts call this arm."),
    seeds: Seeds.optional().describe("A count or a list, in place of the study's."),
    tune: Tune.describe("In place of the study's; {} for none."),
    reference: Name.nullish().describe(
      "The arm to judge this one against, or null. Default: its algorithm's fp32 arm, else the first arm.",
    ),
    repeats: ExtraRuns.describe("More runs of the first seed, to measure rounding noise. Default: 0."),
    gpus,
  },
  scale: {
    name: Name.describe("What figures and verdicts call this scale."),
    arms: listOf(Name)
      .optional()
      .describe("The arms that run at this scale, with their references. Default: all."),
    seeds: StudySeeds.optional().describe("In place of the study's."),
    gpus,
  },
};

type Common = typeof COMMON_KEYS;
type Values<K extends Keys, Part extends keyof Keys> = z.output<z.ZodObject<Common[Part]>> &
  z.output<z.ZodObject<K[Part]>>;

export type ArmOf<K extends Keys = Common> = Values<K, "arm">;

/** A study's settings, as a workload with these keys sees them. */
export type SettingsOf<K extends Keys = Common> = Values<K, "study"> & {
  arms: (string | ArmOf<K>)[];
  scales?: Values<K, "scale">[];
};

/** An arm as it is written, with its place in `study.json` for messages, and its seeds listed. */
export type WrittenArm<K extends Keys = Common> = Omit<ArmOf<K>, "seeds"> & {
  place: string;
  seeds: number[];
  /** It runs only as many of them as a decision takes. */
  isSequential: boolean;
};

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
