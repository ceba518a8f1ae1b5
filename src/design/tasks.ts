/** From settings to every task that a study needs so far, with its identity and its place in the order. */

import { InputError } from "../core/errors";
import { digest, type IdentityContext, identify } from "../core/identity";
import { metricNamed } from "../core/metric";
import type { Arm, Plan, Task, Trial } from "../core/plan";
import { emptyResults, type Results } from "../core/results";
import { corpusOf, countWindows, type Draft, isPretrained, isTrial, labelTask } from "../core/tasks";
import { sum } from "../stats/moments";
import { commandDrafter } from "./command";
import { type DesignedArm, designScale, type Means, type Outlook } from "./design";
import { pretrainingDrafter, type Surroundings } from "./pretraining";
import { listArms, listScales } from "./settings/arms";
import type { Settings } from "./settings/schema";
import type { FileRequest } from "./sources";

const MAX_RUNS = 10_000;

export interface Context extends IdentityContext, Omit<Surroundings, "locate"> {
  /** The folder with the stored copies of a command's files. */
  files?(request: FileRequest): string | null;
  /** What the study has of these trials. Default: nothing. */
  read?: Means["read"];
}

export interface Listed {
  arms: Arm[];
  tasks: Task[];
  outlook: Outlook[];
  notes: string[];
}

export function metricsFrom({ metric = "val_loss", margin, metrics }: Settings): Plan["metrics"] {
  const given = metrics ?? [{ ...(typeof metric === "string" ? { name: metric } : metric), margin }];
  const judged = given.map((one) => ({ ...metricNamed(one.name, one), margin: one.margin ?? null }));
  return judged as Plan["metrics"];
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
    .flatMap((scale) => listArms(scale.settings))
    .map(({ seeds, repeats = 0, weightsOnly = 0 }) => seeds.length + repeats + weightsOnly);
  const count = sum(counts);
  if (count > MAX_RUNS)
    throw new InputError(`${count} runs are over the limit of ${MAX_RUNS}. Use fewer seeds or arms.`);
}

function refuseSharedValidation(task: Task, context: Context): void {
  if (task.kind !== "run" || !task.validation?.skip) return;
  const { skip, sampling, context: length } = task.validation;
  const { tokens = Number.POSITIVE_INFINITY, rows = Number.POSITIVE_INFINITY } =
    corpusOf(context, task)?.val ?? {};
  if (isPretrained(task.model)) {
    if (rows > skip) return;
    throw new InputError(
      `tune: the verdict takes ${skip} validation rows (batch × evalBatches) and there are ${rows}, so none is left to tune on. Lower "evalBatches" in the recipe.`,
    );
  }
  if (sampling === "shuffle" && countWindows(tokens, length) > skip) return;
  const cure =
    sampling === "shuffle"
      ? 'Lower "evalBatches", or use a larger validation shard'
      : 'Set "sampling": "shuffle"';
  throw new InputError(`tune: no validation tokens are left that the verdict does not use. ${cure}.`);
}

/** Tasks that measure the same thing become one, and a run for a verdict keeps its role. Two of those cannot. */
function withoutTwins(tasks: Task[], arms: Arm[]): Pick<Listed, "tasks" | "notes"> {
  const isSeed = (task: Task): task is Trial => isTrial(task) && task.role === "seed";
  const isTuned = (trial: Trial) => arms.some(({ name, tuning }) => name === trial.arm && tuning);
  const [kept, notes] = [new Map<string, Task>(), new Set<string>()];
  for (const task of [...tasks.filter(isSeed), ...tasks.filter((one) => !isSeed(one))]) {
    const twin = kept.get(task.id);
    if (!twin) kept.set(task.id, task);
    if (!twin || !isSeed(twin) || !isSeed(task)) continue;
    const [both, first, second] =
      twin.scale === task.scale ? ["arms", twin.arm, task.arm] : ["scales", twin.scale, task.scale];
    const same =
      task.kind === "command" ? "the same command on the same files" : "the same setup on the same seed";
    const fault = `${both} "${first}" and "${second}" are ${same}`;
    if (isTuned(twin) || isTuned(task)) notes.add(`After tuning, the ${fault}, so only the first is run.`);
    else
      throw new InputError(
        `${fault}, so there is nothing to compare. Change or remove one, or give it other seeds.`,
      );
  }
  return { tasks: tasks.filter((task) => kept.get(task.id) === task), notes: [...notes] };
}

function nothingYet(arms: Arm[], tasks: Task[]): Results {
  const plan = { arms, tasks, metrics: metricsFrom({} as Settings) } as Plan;
  return { ...emptyResults(plan), pending: tasks };
}

/** Every task that a study needs so far, in the order to run them. */
export function listTasks(study: Settings, locate: Surroundings["locate"], context: Context): Listed {
  refuseTooMany(study);
  const named = <T extends Draft>(draft: T) => {
    const id = identify(draft, context);
    return { id, name: nameTask(draft, id), ...draft };
  };
  const scales = listScales(study).map(({ scale, settings, only }) => {
    const drafter = settings.command
      ? commandDrafter(settings, context.files ?? digest)
      : pretrainingDrafter(settings, { ...context, locate });
    const label = scale === undefined ? {} : { scale };
    const designed = designScale(
      settings,
      {
        ...drafter,
        metric: metricsFrom(settings)[0],
        identify: (draft) => named({ ...draft, ...label }),
        read: context.read ?? nothingYet,
      },
      only,
    );
    const probes = drafter.probes(designed.flatMap(({ tuned }) => tuned ?? [])).map(named);
    return { designed, probes, arms: designed.map(({ arm }) => ({ ...arm, ...label })) };
  });
  const arms = scales.flatMap((scale) => scale.arms);
  const isWhole = !arms.some(({ tuning, sequential }) => tuning || sequential);
  const trials = inOrder(
    scales.flatMap(({ designed }) => interleave(designed)),
    study.order,
    isWhole,
  );
  for (const trial of trials) refuseSharedValidation(trial, context);
  const outlook = scales.flatMap(({ designed }) => designed.flatMap((arm) => arm.outlook));
  return { arms, outlook, ...withoutTwins([...scales.flatMap(({ probes }) => probes), ...trials], arms) };
}

/** Throws an InputError if the settings contradict each other. Reads no file. */
export function checkDesign(settings: Settings): void {
  const standIn = (file: string) => ({ file, sha256: file });
  listTasks(settings, standIn, { numerics: 0, corpus: null, flashoptimCommit: null });
}
