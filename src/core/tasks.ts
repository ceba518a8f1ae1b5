/** Questions about a plan's tasks. */

import type { Corpus, ModelSpec, Plan, Ranks, RunTask, Search, Task, Trial, Windows } from "./plan";
import type { Recipe } from "./recipe";

/** Seeds stay below this, and weights-only runs count up from it, so the two never meet. */
export const SEED_LIMIT = 2 ** 31;

type Unnamed<T> = T extends Task ? Omit<T, "id" | "name"> : never;

/** A task before it has an identity. */
export type Draft = Unnamed<Task>;

export function isTrial<T extends Pick<Task, "kind">>(task: T): task is T & Pick<Trial, "kind"> {
  return task.kind === "run" || task.kind === "command";
}

/** The trials of an arm that verdicts rest on, done or not. */
export function seedTrials(plan: Plan, arm: string): Trial[] {
  return plan.tasks.filter(isTrial).filter((trial) => trial.arm === arm && trial.role === "seed");
}

/** Those of them that our own trainer runs. */
export function seedTasks(plan: Plan, arm: string): RunTask[] {
  return seedTrials(plan, arm).filter((task) => task.kind === "run");
}

/** The searches for an arm's tuned settings. */
export function searchesOf({ arms }: Plan, arm: string): Search[] {
  return arms.find(({ name }) => name === arm)?.tuning ?? [];
}

/** The values of a search that have a result, or diverged. */
export function endedValues({ tried }: Search): Search["tried"] {
  return tried.filter(({ result, diverged }) => result !== null || diverged);
}

/** The ids that an arm's verdict was planned on. Seeds that a sequential design adds are no change to them. */
export function plannedIds(plan: Plan, arm: string): string[] {
  const { sequential } = plan.arms.find(({ name }) => name === arm) ?? {};
  return sequential?.ids ?? seedTrials(plan, arm).map(({ id }) => id);
}

/** Runs of two arms with the same key share their initial weights and data order. */
export function pairKey(initSeed: number | string, dataSeed: number | string = initSeed): string {
  return `${initSeed}:${dataSeed}`;
}

/** The seed of its initial weights. */
export function seedOf(trial: Unnamed<Trial>): number {
  return "seed" in trial ? trial.seed : trial.initSeed;
}

export function pairKeyOf(trial: Trial): string {
  return pairKey(seedOf(trial), "dataSeed" in trial ? trial.dataSeed : undefined);
}

/** The step that a task is to reach; null where the plan does not say. */
export function plannedSteps(task: Task): number | null {
  return "recipe" in task && task.timeBudgetS === null ? task.recipe.steps : null;
}

/** Takes a plan's model or a study's. */
export function isPretrained<T>(model: T): model is Extract<T, { hf: string }> {
  return typeof model === "object" && model !== null && "hf" in model;
}

/** A built-in or pretrained model's name, or the name of the user's factory. */
export function modelName(model: ModelSpec): string {
  return typeof model === "string" ? model : isPretrained(model) ? model.hf : model.factory;
}

/** What people call a task: `flash_s3`, `ref_s0_r1` (a repeat), `ref_w1` (new weights), `flash_gpt-124m`. */
export function labelTask(task: Draft): string {
  if (task.kind === "split-error") return "split-error";
  if (task.kind === "probe") {
    return `${task.variant}_${modelName(task.model)}${task.fullPrecisionHead ? "_fp32-head" : ""}`;
  }
  const seed = seedOf(task);
  const stem = [task.scale, task.arm, task.variant].filter((part) => part !== undefined).join("_");
  if (task.role === "weights") return `${stem}_w${seed - SEED_LIMIT}`;
  return `${stem}_s${seed}${task.role === "repeat" ? `_r${task.repeat}` : ""}`;
}

/** Such as `4 GPUs under FSDP2`, or `2 CPU processes under DDP` where a task was done without GPUs. */
export function describeRanks({ gpus = 1, parallel }: Ranks, device?: string): string {
  const [one, several] = device === "cpu" ? ["CPU process", "CPU processes"] : ["GPU", "GPUs"];
  return `${gpus} ${gpus === 1 ? one : several}${parallel ? ` under ${parallel.toUpperCase()}` : ""}`;
}

/** Whether the task runs the flashoptim library where there is CUDA. */
export function mayUseFlashoptim(task: Draft): boolean {
  return "optimizer" in task && task.optimizer.kind === "flash" && task.optimizer.implementation === "auto";
}

/** Runs do, and so does a probe of a user's or a pretrained model, for the corpus's vocabulary or rows. */
export function dependsOnCorpus(task: Draft): boolean {
  return task.kind === "run" || (task.kind === "probe" && typeof task.model !== "string");
}

type Corpora = Pick<Plan, "corpus" | "corpora">;

export function corpusOf({ corpus, corpora }: Corpora, task: Draft): Corpus | null {
  return "corpus" in task && task.corpus !== undefined ? (corpora?.[task.corpus] ?? null) : corpus;
}

/** The study's corpus and its arms' own. */
export function corporaOf({ corpus, corpora = {} }: Corpora): Corpus[] {
  return [...(corpus ? [corpus] : []), ...Object.values(corpora)];
}

export function windowsOf({ batch, evalBatches, context, sampling }: Recipe): Windows {
  return { rows: batch * evalBatches, context, sampling };
}

/** How many disjoint windows a shard has. Each needs one more token, as its last target. */
export function countWindows(tokens: number, context: number): number {
  return Math.floor((tokens - 1) / context);
}

export const ON_OTHER_SAMPLES = "on different samples of the validation shard";

/** Why two runs' validation losses cannot be compared, to follow "they are scored"; null if they can. */
export function findIncomparable(plan: Corpora, a: RunTask, b: RunTask) {
  const [ours, theirs] = [corpusOf(plan, a), corpusOf(plan, b)];
  if (ours?.vocab !== theirs?.vocab) return "over different vocabularies";
  if (ours?.val.sha256 !== theirs?.val.sha256) return "on different validation shards";
  const sampleOf = (task: RunTask): string => {
    const { rows, context, sampling } = task.validation ?? windowsOf(task.recipe);
    if (ours?.val.rows) return [Math.min(rows, ours.val.rows), context].join();
    const isWhole = sampling === "shuffle" && ours && rows >= countWindows(ours.val.tokens, context);
    return isWhole ? "the whole shard" : [rows, context, sampling].join();
  };
  return sampleOf(a) === sampleOf(b) ? null : ON_OTHER_SAMPLES;
}

/** Each candidate with its reference. */
export function armPairs({ arms }: Plan): { reference: string; candidate: string }[] {
  return arms.flatMap(({ name, reference }) => (reference === null ? [] : [{ reference, candidate: name }]));
}
