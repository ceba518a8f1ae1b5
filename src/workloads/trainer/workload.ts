/** What the workloads of our own trainer share. */

import { findLongWarmup, findOverlap } from "../../checks/setup";
import { InputError } from "../../core/errors";
import { VALIDATION_LOSS } from "../../core/metric";
import type { Plan, RunTask, Task } from "../../core/plan";
import { planAtScale } from "../../core/scales";
import { corporaOf, findIncomparable, ON_OTHER_SAMPLES } from "../../core/tasks";
import type { Workload } from "../workload";
import { trainerCost } from "./cost";
import { rebaseCorpus } from "./data";
import { TRAINER_KEYS, type TrainerSettings } from "./settings";
import { listCorpora, type Setting, type Training, trainerDrafter } from "./tasks";

const runsIn = (tasks: Task[]): RunTask[] => tasks.filter((task) => task.kind === "run");

/** A tuning run counts too, so that the refusal comes before any search. */
function refuseIncomparable(whole: Plan, missing: RunTask[]): void {
  for (const { name, reference, scale } of whole.arms) {
    const plan = planAtScale(whole, scale);
    const [ours, theirs] = [name, reference].map((arm) => runsIn(plan.tasks).find((run) => run.arm === arm));
    const how = ours && theirs && findIncomparable(plan, ours, theirs);
    if (!how || !missing.some(({ arm }) => arm === name)) continue;
    const cure =
      how === ON_OTHER_SAMPLES
        ? "Leave \"evalBatches\" to the study's recipe, and give that the longest context, a multiple of each arm's"
        : "Give both the same tokenizer and validation shard";
    throw new InputError(
      `the losses of "${name}" and "${reference}" cannot be compared, as they are scored ${how}. ${cure}; or set "reference": null.`,
    );
  }
}

/** Changes each value of the study, of its scales and of its arms. */
function mapSettings<S>(settings: S, change: (value: Setting, key: string) => unknown): S {
  const entries = Object.entries(Object(settings)).map(([key, value]) => {
    const isList = (key === "arms" || key === "scales") && Array.isArray(value);
    return [key, isList ? value.map((part) => mapSettings(part, change)) : value && change(value, key)];
  });
  return typeof settings === "string" ? settings : Object.fromEntries(entries);
}

export function trainerWorkload(training: Training) {
  return {
    keys: TRAINER_KEYS,
    defaultArms: ["ref", "flash"],
    metrics: [VALIDATION_LOSS],
    isExternal: false,
    requirements: "base",
    drafter: (settings: TrainerSettings, valueFor) => trainerDrafter(training, settings, valueFor),
    planned(settings: TrainerSettings, valueFor) {
      const [main, ...others] = listCorpora(settings).map(([key, source]) => {
        const found = training.corpus && valueFor(training.corpus(source, "corpus"));
        const description: string = Object(source).description || found?.description;
        return found && ([key, { ...found, description }] as const);
      });
      const own = others.filter((other) => other !== undefined);
      return { corpus: main?.[1] ?? null, ...(own.length > 0 && { corpora: Object.fromEntries(own) }) };
    },
    rebase: (settings, rebase, from) =>
      mapSettings(settings, (value, key) => {
        if (key === "corpus") return rebaseCorpus(value, rebase);
        if (typeof value.file === "string") return { ...value, file: rebase(value.file) };
        return training.rebase?.(value, rebase, from) ?? value;
      }),
    review(plan, missing) {
      refuseIncomparable(plan, runsIn(missing));
      const findings = [findLongWarmup(runsIn(missing)), ...corporaOf(plan).map(findOverlap)];
      return findings.flatMap((found) => (found ? `Warning: ${found.cause} ${found.cure}` : []));
    },
    cost: trainerCost,
  } satisfies Partial<Workload>;
}
