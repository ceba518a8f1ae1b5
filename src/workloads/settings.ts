/** The keys of `study.json` that every workload has. Each adds its own. */

import { z } from "zod";
import { SEED_LIMIT } from "../core/tasks";
import { int, listOf, Positive, Text } from "../core/values";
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
