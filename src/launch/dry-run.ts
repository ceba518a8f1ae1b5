import type { RunTask, Task } from "../core/plan";
import { labelTask } from "../core/tasks";
import { foldersOf, type RunnableStudy, requireRunnable, type Study } from "../design/study";
import { findWork, type Selection, type Work } from "../design/work";
import { sum } from "../stats/moments";
import { count } from "../stats/words/numbers";
import { readRecord } from "../store/store";
import { assumedRate, H100_TOKENS_PER_S, TINY_TOKENS_PER_S, tokensPerStep } from "./cost";
import { formatCount, formatDuration } from "./progress";

const isRun = (task: Task): task is RunTask => task.kind === "run";

/** The speed of each arm in the runs that it has finished. */
function measuredRates(study: RunnableStudy, { tasks }: Work): Map<string, { rate: number; device: string }> {
  const rates = tasks.filter(isRun).flatMap((task) =>
    foldersOf(study).flatMap((folder) => {
      const record = readRecord(folder, task);
      if (!record || !("tokens_per_s" in record) || !record.tokens_per_s) return [];
      return [[task.arm, { rate: record.tokens_per_s, device: record.environment.device }] as const];
    }),
  );
  return new Map(rates);
}

function describeAssumption({ model }: RunTask): string {
  if (model === "gpt-tiny") return `${formatCount(TINY_TOKENS_PER_S)} tokens/s on one CPU core`;
  const basis = `${formatCount(H100_TOKENS_PER_S)} tokens/s for GPT-2 124M on one H100`;
  if (typeof model !== "string") return `${basis}, which your model may be far from`;
  return model === "gpt-124m" ? basis : `${basis}, scaled by parameter count`;
}

function describeCost(study: RunnableStudy, work: Work): string[] {
  const runs = work.missing.filter(isRun);
  const [first] = runs;
  if (!first) return [];
  const measured = measuredRates(study, work);
  const costs = runs.map((run) => {
    const rate = measured.get(run.arm)?.rate ?? assumedRate(run);
    const seconds = Math.min((run.recipe.steps * tokensPerStep(run)) / rate, run.timeBudgetS ?? Infinity);
    return { arm: run.arm, seconds, tokens: seconds * rate };
  });
  const total = (some: typeof costs) => {
    const [tokens, seconds] = [sum(some.map((cost) => cost.tokens)), sum(some.map((cost) => cost.seconds))];
    return { seconds, text: `${formatCount(tokens)} tokens, ${formatDuration(seconds)}` };
  };
  const arms = [...new Set(runs.map(({ arm }) => arm))];
  const armLines = arms.map((arm) => {
    const own = costs.filter((cost) => cost.arm === arm);
    const known = measured.get(arm);
    const rate = known ? ` at the ${formatCount(known.rate)} tokens/s measured on ${known.device}` : "";
    return `  ${arm}: ${count(own.length, "run")}, ${total(own).text}${rate}`;
  });
  const { seconds, text } = total(costs);
  const unit = first.model === "gpt-tiny" ? "worker-hours" : "GPU-hours";
  return [
    ...armLines,
    `Training: ${text} (${Number((seconds / 3600).toPrecision(3))} ${unit}).`,
    ...(arms.every((arm) => measured.has(arm)) ? [] : [`The assumed rate is ${describeAssumption(first)}.`]),
    "Start-up, evaluation and probes come on top; a run that diverges ends early.",
  ];
}

/** What running the study would do and cost. It downloads nothing, and writes nothing into the study. */
export async function describeDryRun(given: Study, selection: Selection = {}): Promise<string> {
  const study = requireRunnable(given);
  const work = await findWork(study, selection, { fetch: false });
  const probes = work.missing.filter((task) => !isRun(task));
  const { corpus } = study.settings;
  const download = !work.inputs.corpus && typeof corpus === "object" && work.missing.some(isRun);
  return [
    `${study.name}: ${work.missing.length} of ${work.tasks.length} tasks to run, into ${study.out}`,
    ...work.notes,
    ...(probes.length > 0 ? [`  probes (${probes.length}): ${probes.map(labelTask).join(", ")}`] : []),
    ...describeCost(study, work),
    ...(download
      ? [`To download, unless cached: ${[corpus.train, corpus.val].flat().join(", ")} of ${corpus.dataset}.`]
      : []),
  ].join("\n");
}
