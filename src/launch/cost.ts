/** Guesses at a task's time, made before anything has run. */

import type { ModelName } from "../core/models";
import type { ProbeTask, RunTask, Task } from "../core/plan";

/** GPT-2 124M on one H100 (docs/performance.md), rounded. */
export const H100_TOKENS_PER_S = 500_000;

/** `gpt-tiny` on one CPU core. */
export const TINY_TOKENS_PER_S = 15_000;

/** Both speeds are scaled by these. Any other model is taken for GPT-2 124M. */
const MILLION_PARAMETERS: Partial<Record<ModelName, number>> = {
  "gpt-7m": 7,
  "gpt-30m": 30,
  "gpt-82m": 82,
  "gpt-355m": 355,
  "llama-30m": 30,
  "llama-355m": 355,
};
const TINY_MILLION_PARAMETERS = 0.23;

const PROBE_SECONDS = 6;

/** These are made for a CPU, and are assumed to be no faster on a GPU. */
export function isTiny(model: RunTask["model"]): boolean {
  return typeof model === "string" && model.endsWith("-tiny");
}

export function tokensPerStep({ recipe }: RunTask): number {
  return recipe.batch * recipe.accumulate * recipe.context;
}

export function assumedTokensPerS({ model }: RunTask | ProbeTask, gpu: boolean): number {
  if (isTiny(model)) return TINY_TOKENS_PER_S;
  const size = (typeof model === "string" && MILLION_PARAMETERS[model]) || 124;
  return (gpu ? H100_TOKENS_PER_S * 124 : TINY_TOKENS_PER_S * TINY_MILLION_PARAMETERS) / size;
}

/** On one GPU or one CPU core. Nothing is known of a user's command, so all of its runs count alike. */
export function assumedSeconds(task: Task, gpu: boolean): number {
  if (task.kind === "run") {
    const seconds = (task.recipe.steps * tokensPerStep(task)) / assumedTokensPerS(task, gpu);
    return Math.min(seconds, task.timeBudgetS ?? Infinity);
  }
  if (task.kind !== "probe") return PROBE_SECONDS;
  return Math.min(PROBE_SECONDS + (task.batch * task.context) / assumedTokensPerS(task, gpu), task.timeoutS);
}

/** Whether the built-in models among these tasks would keep a CPU core for hours. */
export function isSlowOnCpu(tasks: Task[]): boolean {
  const large = tasks.filter(
    (task) => "model" in task && typeof task.model === "string" && !isTiny(task.model),
  );
  return large.reduce((sum, task) => sum + assumedSeconds(task, false), 0) > 2 * 3600;
}
