/** From settings to every task that a study needs so far, with its identity and its place in the order. */

import { isDeepStrictEqual } from "node:util";
import { InputError } from "../core/errors";
import { identify } from "../core/identity";
import { metricNamed } from "../core/metric";
import { type Arm, FORMAT, type Plan, type Task, type Trial } from "../core/plan";
import { type Draft, isTrial, labelTask } from "../core/tasks";
import { sum } from "../stats/moments";
import { readHistory } from "../store/history";
import { readResults } from "../store/load";
import { finderOf } from "../store/store";
import { workloadFor } from "../workloads";
import type { ValueFor } from "../workloads/input";
import { listArms, listScales, type WrittenArm } from "../workloads/settings";
import type { TRAINER_KEYS } from "../workloads/trainer/settings";
import type { Workload } from "../workloads/workload";
import { type DesignedArm, designScale, type LaterRuns } from "./design";
import type { Settings } from "./settings/schema";
import type { Scale } from "./tuning";

const MAX_RUNS = 10_000;

export interface Listed {
  workload: Workload;
  plan: Plan;
  later: LaterRuns[];
  notes: string[];
}

function metricsFrom(settings: Settings, workload: Workload): Plan["metrics"] {
  const { metric = "val_loss", margin, metrics } = settings;
  if (metrics && (settings.metric ?? margin) !== undefined)
    throw new InputError(
      'metrics: stands in place of "metric" and "margin". Give each metric its margin there.',
    );
  const given = metrics ?? [{ ...(typeof metric === "string" ? { name: metric } : metric), margin }];
  return given.map((one, at) => {
    if (given.findIndex(({ name }) => name === one.name) < at)
      throw new InputError(`metrics: "${one.name}" is listed twice. Remove one.`);
    const named = metricNamed(one.name, one);
    const more = workload.metricNames?.(settings) ?? [];
    if (more.includes(one.name) || (workload.metrics?.some((own) => isDeepStrictEqual(own, named)) ?? true))
      return { ...named, margin: one.margin ?? null };
    const names = [...(workload.metrics ?? []).map(({ name }) => name), ...more].join(" or ");
    throw new InputError(
      `metric: ${workload.description} is judged by ${names}. Remove it, or train with a "command".`,
    );
  }) as Plan["metrics"];
}

/** A file stem from the user's text. It cannot be a path, an option or a spreadsheet formula. */
function nameTask(task: Draft, id: string): string {
  const safe = labelTask(task).replace(/[^\w-]+/g, "_");
  return `${safe.slice(-60).replace(/^[-_]+/, "")}-${id}`;
}

/** Seed by seed, forwards and backwards in turn, so that a drift in the machine's speed falls on all arms alike. */
function interleave(arms: DesignedArm[]): Trial[] {
  const rounds = Math.max(0, ...arms.map(({ seeded }) => seeded.length));
  const seeded = Array.from({ length: rounds }, (_, round) =>
    (round % 2 === 0 ? arms : arms.toReversed()).flatMap(({ seeded }) => seeded[round] ?? []),
  );
  return [...arms.flatMap(({ tuning }) => tuning), ...seeded.flat(), ...arms.flatMap(({ extras }) => extras)];
}

function inOrder(trials: Trial[], order: string[], isWhole: boolean): Trial[] {
  const byLabel = new Map(trials.map((trial) => [labelTask(trial), trial]));
  const unknown = order.find((label) => !byLabel.has(label));
  if (unknown !== undefined && isWhole) {
    throw new InputError(
      `order: the study has no run "${unknown}". List runs as ARM_sSEED, or set "order": [].`,
    );
  }
  return [...new Set([...order.flatMap((label) => byLabel.get(label) ?? []), ...trials])];
}

function refuseTooMany(settings: Settings): void {
  const counts = listScales(settings)
    .flatMap((scale) => listArms<typeof TRAINER_KEYS>(scale.settings))
    .map(({ seeds, repeats = 0, weightsOnly = 0 }) => seeds.length + repeats + weightsOnly);
  if (sum(counts) > MAX_RUNS)
    throw new InputError(`${sum(counts)} runs are over the limit of ${MAX_RUNS}. Use fewer seeds or arms.`);
}

/** Tasks that measure the same thing become one, and a run for a verdict keeps its role. Two of those cannot. */
function withoutTwins(tasks: Task[], arms: Arm[]): { tasks: Task[]; notes: string[] } {
  const isSeed = (task: Task): task is Trial => isTrial(task) && task.role === "seed";
  const isTuned = (trial: Trial) => arms.some(({ name, tuning }) => name === trial.arm && tuning);
  const [kept, notes] = [new Map<string, Task>(), new Set<string>()];
  for (const task of [...tasks.filter(isSeed), ...tasks.filter((one) => !isSeed(one))]) {
    const twin = kept.get(task.id);
    if (!twin) kept.set(task.id, task);
    if (!twin || !isSeed(twin) || !isSeed(task)) continue;
    const [both, first, second] =
      twin.scale === task.scale ? ["arms", twin.arm, task.arm] : ["scales", twin.scale, task.scale];
    const fault = `${both} "${first}" and "${second}" are the same setup on the same seed`;
    const cure = "Change or remove one, or give it other seeds.";
    if (isTuned(twin) || isTuned(task)) notes.add(`After tuning, the ${fault}, so only the first is run.`);
    else throw new InputError(`${fault}, so there is nothing to compare. ${cure}`);
  }
  return { tasks: tasks.filter((task) => kept.get(task.id) === task), notes: [...notes] };
}

/** The probes of an arm that its tuning cannot change. Those that are done still count while it waits for that. */
function probesAtAnyValue(scale: Scale, arm: WrittenArm, probesOf: (arms: WrittenArm[]) => Task[]): Task[] {
  const changed = Object.keys(arm.tune ?? scale.settings.tune ?? {}).map((setting) => {
    const tunable = scale.tunables(arm).get(setting);
    return probesOf(tunable ? [tunable.armWith(tunable.start * 2 || 1)] : []).map(({ id }) => id);
  });
  return probesOf([arm]).filter(({ id }) => changed.every((ids) => ids.includes(id)));
}

/**
 * The plan of every task that a study needs so far, in the light of the results that the finder has.
 * It asks `valueFor` for each input, and throws an InputError if the settings contradict each other.
 */
export function listTasks(study: Settings, valueFor: ValueFor, numerics = 0, finder = finderOf([])): Listed {
  refuseTooMany(study);
  const workload = workloadFor(study);
  const { name = "", jobBudget, checkpointEveryS, hangTimeoutS, poolEnvironments, flashoptimCommit } = study;
  const empty: Plan = {
    ...{ format: FORMAT, workload: workload.name, numerics, name },
    ...{ metrics: metricsFrom(study, workload), accept: study.accept ?? [] },
    ...{ arms: [], corpus: null, ...workload.planned?.(study, valueFor), tasks: [] },
    ...{ jobBudget, checkpointEveryS, hangTimeoutS, poolEnvironments },
  };
  const history = finder.folders.flatMap(readHistory);
  const named = <T extends Draft>(draft: T) => {
    const id = identify(draft, { ...empty, flashoptimCommit });
    return { id, name: finder.stems.get(id) ?? nameTask(draft, id), ...draft };
  };
  const scales = listScales(study).map(({ scale: name, settings, only }) => {
    const label = name === undefined ? {} : { scale: name };
    const scale: Scale = {
      ...workload.drafter(settings, valueFor),
      settings,
      metric: empty.metrics[0],
      identify: (draft) => named({ ...draft, ...label }),
      read: (arms, tasks) => ({
        ...readResults({ ...empty, arms, tasks }, finder, workload.readOutput),
        history,
      }),
    };
    const designed = designScale(scale, only);
    const probesOf = (arms: WrittenArm[]): Task[] => scale.probes?.(arms).map(named) ?? [];
    const waiting = designed.flatMap(({ given, tuned }) =>
      tuned ? [] : probesAtAnyValue(scale, given, probesOf),
    );
    const ready = probesOf(designed.flatMap(({ tuned }) => tuned ?? []));
    const probes = [...ready, ...waiting.filter(({ id }) => finder.stems.has(id))];
    return { designed, probes, arms: designed.map(({ arm }) => ({ ...arm, ...label })) };
  });
  const arms = scales.flatMap((scale) => scale.arms);
  const isWhole = !arms.some(({ tuning, sequential }) => tuning || sequential);
  const trials = scales.flatMap(({ designed }) => interleave(designed));
  const all = [...scales.flatMap(({ probes }) => probes), ...inOrder(trials, study.order, isWhole)];
  const { tasks, notes } = withoutTwins(all, arms);
  const later = scales.flatMap(({ designed }) => designed.flatMap((arm) => arm.later));
  return { workload, plan: { ...empty, arms, tasks }, later, notes };
}
