/** What is trained and how it is scored. Nothing outside this folder asks which workload it has. */

import type { Metric } from "../core/metric";
import type { Arm, Plan, Task, Trial } from "../core/plan";
import type { TaskRecord } from "../core/records";
import type { Draft } from "../core/tasks";
import type { ReadOutput } from "../store/load";
import type { Rebase, ValueFor } from "./input";
import type { Keys, SettingsOf, WrittenArm } from "./settings";

export type TrialDraft = Extract<Draft, Pick<Trial, "role">>;

/** A numeric setting of an arm, for tuning and `speedup`. */
export interface Tunable {
  start: number;
  /** The nearest value that it can take; null if there is none. */
  snap(value: number): number | null;
  /** Nothing says which values it takes, so a grid may hold any. */
  isFree?: boolean;
  armWith(value: number): WrittenArm;
}

/** Without a schema to ask, a setting that starts at a whole number above 1 is taken to be a count. */
export function freeRange(start: number, isCount = Number.isInteger(start) && start > 1) {
  const snap = (value: number): number | null =>
    isCount ? (value < 1 ? null : Math.round(value)) : Number(value.toPrecision(12));
  return { start, snap };
}

/** What a workload makes of the arms at one scale. */
export interface Drafter {
  arms: WrittenArm[];
  /** One trial for each seed, and `extras` such as repeats. Trials for tuning are scored on other data, if there is any. */
  draft(
    arm: WrittenArm,
    role?: Trial["role"],
  ): Pick<Arm, "vars" | "revision"> & Record<"trials" | "extras", TrialDraft[]>;
  tunables(arm: WrittenArm): Map<string, Tunable>;
  /** The arm with its schedule stretched to a length of `factor` times its own. */
  stretch?(arm: WrittenArm, factor: number): WrittenArm;
  /** What an arm that names no reference is judged against. Default: the first arm. */
  likeliestReference?(arm: WrittenArm): string | undefined;
  /** The study's probes, and those of these arms. */
  probes?(arms: WrittenArm[]): Draft[];
}

/** A guess at what a task takes. */
export interface Cost {
  /** NaN if nothing is known. */
  seconds: number;
  tokens: number;
  gpus: number;
  /** The pace that was measured, such as `15k tokens/s`; or else what was assumed, in sentences. */
  pace?: string;
  assumptions?: string[];
  /** It is known to be made for a GPU. */
  wantsGpu?: boolean;
}

/** Its methods get the whole settings, and may take them for `SettingsOf` its own keys. */
export interface Workload {
  /** In the plan, and in Python's table. */
  name: string;
  /** To follow "is for". */
  description: string;
  /** Part of every identity. Raise it, here and in Python, when a change moves the numbers that every engine gives. */
  numerics: number;
  /** Its keys of `study.json`. */
  keys: Keys;
  defaultArms: string[];
  /** The metrics that it scores; absent if its runs may log any. */
  metrics?: Metric[];
  /** More that it can score, whose direction and unit the study may give. */
  metricNames?(settings: SettingsOf): string[];
  /** Its runs are the user's own program: they get the user's whole environment, none of our torch, and one node. */
  isExternal: boolean;
  /** Its file in `python/requirements/`. */
  requirements: "base" | "finetuning" | "command";
  claims(settings: SettingsOf): boolean;
  /** Asks for every input that the tasks rest on. Throws an InputError if the settings contradict each other. */
  drafter(settings: SettingsOf, valueFor: ValueFor): Drafter;
  /** The data and models that the plan lists. */
  planned?(settings: SettingsOf, valueFor: ValueFor): Partial<Pick<Plan, "corpus" | "corpora" | "models">>;
  /** The same settings for a `study.json` in another folder than `from`. */
  rebase(settings: SettingsOf, rebase: Rebase, from: string): SettingsOf;
  /** What to say before these tasks run. It may refuse them, with an InputError. */
  review?(plan: Plan, missing: Task[], valueFor: ValueFor): string[];
  /** `like` is the record of a finished run of the same arm. */
  cost(task: Task, gpu: boolean, like?: TaskRecord): Cost;
  /** What a dry run shows of a trial. */
  describe?(trial: Trial): string;
  /** Where runs leave their metrics in files of their own. Such runs go one at a time until one has given them. */
  readOutput?: ReadOutput;
  /** The folders that runs need, by the link to each in the study's folder. */
  links?(settings: SettingsOf, baseDir: string): Record<string, string>;
  /** More of those, which an export gets copies of. */
  carried?(tasks: Task[], valueFor: ValueFor): Record<string, string>;
  /** What whoever runs an export must know, in lines. */
  exportNotes?: string[];
  /** A warning that an export of these tasks lacks something. */
  exportWarning?(tasks: Task[]): string | undefined;
}
