import type { ProbeTask, RunTask, Task } from "../../core/plan";
import type { TaskRecord } from "../../core/records";
import { formatCount } from "../../core/units";
import type { Cost } from "../workload";

/** Speeds that others are scaled from by parameter count. The H100's is from docs/performance.md, rounded. */
const ON_H100 = { model: "gpt-124m", millions: 124, tokensPerS: 500_000, what: "GPT-2 124M on one H100" };
const ON_CORE = { model: "gpt-tiny", millions: 0.23, tokensPerS: 15_000, what: "gpt-tiny on one CPU core" };

const PROBE_SECONDS = 6;

/** Tiny models are made for a CPU, and are assumed to be no faster on a GPU. */
function assumeSpeed({ model }: RunTask | ProbeTask, gpu: boolean) {
  const size = typeof model === "string" ? /-(tiny|\d+)m?$/.exec(model)?.[1] : undefined;
  const isTiny = size === "tiny";
  const basis = gpu && !isTiny ? ON_H100 : ON_CORE;
  let scaled = model === basis.model ? "" : ", scaled by parameter count";
  if (typeof model !== "string") scaled = ", for a model of 124M parameters, which yours may be far from";
  const millions = isTiny ? ON_CORE.millions : Number(size ?? 124);
  const assumed = `The assumed speed is ${formatCount(basis.tokensPerS)} tokens/s for ${basis.what}${scaled}.`;
  return { isTiny, usual: (basis.tokensPerS * basis.millions) / millions, assumed };
}

export function trainerCost(task: Task, gpu: boolean, like?: TaskRecord): Cost {
  if (!("model" in task)) return { seconds: PROBE_SECONDS, tokens: 0, gpus: Number(gpu) };
  const { isTiny, usual, assumed } = assumeSpeed(task, gpu);
  const { gpus: ranks = 1 } = task;
  const place = { gpus: gpu && !isTiny ? ranks : 0, wantsGpu: !isTiny && typeof task.model === "string" };
  if (task.kind === "probe") {
    const seconds = Math.min(PROBE_SECONDS + (task.batch * task.context) / usual, task.timeoutS);
    return { seconds, tokens: 0, ...place };
  }
  // A time from a GPU says nothing of a machine without one.
  const measured =
    like && "tokens_per_s" in like && (gpu || like.environment.device === "cpu") && like.tokens_per_s;
  const tokensPerS = measured || usual * ranks;
  const { steps, batch, accumulate, context } = task.recipe;
  const seconds = Math.min((steps * batch * accumulate * context) / tokensPerS, task.timeBudgetS ?? Infinity);
  const cost = { seconds, tokens: seconds * tokensPerS, ...place };
  if (measured) return { ...cost, pace: `${formatCount(measured)} tokens/s` };
  const several =
    "Several GPUs are assumed to be that many times as fast. They train in eager mode, so expect less.";
  return { ...cost, assumptions: ranks > 1 ? [assumed, several] : [assumed] };
}
