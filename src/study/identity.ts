import { createHash } from "node:crypto";
import { posix } from "node:path";
import { isObject } from "../files/read";
import type { Corpus, ModelSpec, OptimizerSpec, ProbeTask, RunTask, SplitErrorTask } from "./plan";

/** A task before it has an identity. */
export type Draft =
  Omit<RunTask, "id" | "name"> | Omit<ProbeTask, "id" | "name"> | Omit<SplitErrorTask, "id" | "name">;

/** What decides a result, beside the task's own settings. */
export interface Circumstances {
  numerics: number;
  corpus: Corpus | null;
  flashoptimCommit: string | null;
}

function sortKeys(_key: string, value: unknown): unknown {
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Sixteen hexadecimal digits that stand for a JSON value, whatever the order of its keys. */
export function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value, sortKeys)).digest("hex").slice(0, 16);
}

/** A user's file counts by its stored copy's folder, which is named for the content of it and its imports. */
function byContent(spec: ModelSpec | OptimizerSpec): unknown {
  return typeof spec === "object" && "file" in spec ? { ...spec, file: posix.dirname(spec.file) } : spec;
}

/** The settings that decide a task's result: not its names, its role or its time-out. */
export function decisiveSettings(task: Draft): object {
  if (task.kind === "split-error") return { kind: task.kind };
  const common = { kind: task.kind, model: byContent(task.model), optimizer: byContent(task.optimizer) };
  if (task.kind === "probe") {
    const { batch, context, fullPrecisionHead } = task;
    return { ...common, batch, context, fullPrecisionHead };
  }
  const { initSeed, dataSeed, repeat, recipe, timeBudgetS } = task;
  return { ...common, initSeed, dataSeed, repeat, recipe, timeBudgetS };
}

/** Whether the task runs the flashoptim library where there is CUDA. */
export function mayUseFlashoptim(task: Draft): boolean {
  return "optimizer" in task && task.optimizer.kind === "flash" && task.optimizer.implementation === "auto";
}

/** Runs do, and so does a probe of a user's model, which is built for the corpus's vocabulary. */
export function dependsOnCorpus(task: Draft): boolean {
  return task.kind === "run" || (task.kind === "probe" && typeof task.model !== "string");
}

function digestCorpus({ vocab, train, val }: Corpus): string {
  return digest({ vocab, train: train.map(({ sha256 }) => sha256), val: val.sha256 });
}

/** Gives each task's `id`. */
export function identifier({ numerics, corpus, flashoptimCommit }: Circumstances): (task: Draft) => string {
  const tokens = corpus && digestCorpus(corpus);
  return (task) =>
    digest({
      ...decisiveSettings(task),
      numerics,
      corpus: dependsOnCorpus(task) ? tokens : null,
      flashoptim: mayUseFlashoptim(task) ? flashoptimCommit : null,
    });
}
