import type { ModelName } from "../core/models";
import type { RunTask, Task } from "../core/plan";

/** GPT-2 124M on one H100 (docs/performance.md), rounded; other sizes are scaled by their parameter counts. */
export const H100_TOKENS_PER_S = 500_000;

const MILLION_PARAMETERS: Partial<Record<ModelName, number>> = {
  "gpt-7m": 7,
  "gpt-30m": 30,
  "gpt-82m": 82,
  "gpt-124m": 124,
  "gpt-355m": 355,
};

/** `gpt-tiny` on one CPU core. */
export const TINY_TOKENS_PER_S = 15_000;
const PROBE_SECONDS = 6;

export function tokensPerStep({ recipe }: RunTask): number {
  return recipe.batch * recipe.accumulate * recipe.context;
}

/** A user's model is taken for GPT-2 124M. */
export function assumedRate({ model }: RunTask): number {
  if (model === "gpt-tiny") return TINY_TOKENS_PER_S;
  return (H100_TOKENS_PER_S * 124) / ((typeof model === "string" && MILLION_PARAMETERS[model]) || 124);
}

/** A guess made before anything has run. Progress uses only its ratios between tasks. */
export function assumedSeconds(task: Task): number {
  if (task.kind !== "run") return PROBE_SECONDS;
  const seconds = (task.recipe.steps * tokensPerStep(task)) / assumedRate(task);
  return Math.min(seconds, task.timeBudgetS ?? Number.POSITIVE_INFINITY);
}
