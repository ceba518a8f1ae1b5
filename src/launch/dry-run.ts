import { hasGpu } from "../core/gpu";
import type { Trial } from "../core/plan";
import type { TaskRecord } from "../core/records";
import { dependsOnCorpus, isTrial, labelTask } from "../core/tasks";
import { formatCount, formatDuration } from "../core/units";
import type { LaterRuns } from "../design/design";
import { foldersOf, requireRunnable, type Study } from "../design/study";
import { findWork, type Work } from "../design/work";
import { sum } from "../stats/moments";
import { count } from "../stats/words/numbers";
import { type Finder, finderOf } from "../store/store";
import type { Cost } from "../workloads/workload";
import { fingerprint } from "./python/interpreter";
import type { RunOptions } from "./run";

type CostOf = (trial: Trial) => Cost;

/** An arm goes at another pace at each scale. */
const armOf = ({ scale, arm }: Trial): string => (scale === undefined ? arm : `${scale}, ${arm}`);

const once = (trials: Trial[]): LaterRuns[] => trials.map((trial) => ({ trial, expected: 1, greatest: 1 }));

/** Such as `3 runs, 128B tokens, 71.0 h (71 GPU-hours)`, as far as it is known. */
function describeRuns(runs: LaterRuns[], costOf: CostOf, { atMost = false, withHours = true } = {}): string {
  const bound = atMost ? "greatest" : "expected";
  const total = (part: (cost: Cost, trial: Trial) => number): number =>
    sum(runs.map((some) => some[bound] && some[bound] * part(costOf(some.trial), some.trial)));
  const [seconds, tokens] = [total((cost) => cost.seconds), total((cost) => cost.tokens)];
  const number = count(Math.round(total(() => 1)), "run");
  if (Number.isNaN(seconds)) return number;
  const text = `${number}, ${tokens > 0 ? `${formatCount(tokens)} tokens, ` : ""}${formatDuration(seconds)}`;
  const gpuSeconds = total((cost) => cost.seconds * cost.gpus);
  if (!withHours || gpuSeconds + tokens === 0) return text;
  const hours = (gpuSeconds || total((cost, trial) => cost.seconds * (trial.gpus || 1))) / 3600;
  return `${text} (${Number(hours.toPrecision(3))} ${gpuSeconds ? "GPU" : "core"}-hours)`;
}

function describeCost({ workload, tasks, missing, later }: Work, gpu: boolean, { find }: Finder): string[] {
  const trials = missing.filter(isTrial);
  const all = [...once(trials), ...later];
  if (all.length === 0) return [];
  const measured = new Map<string, TaskRecord>();
  for (const trial of tasks.filter(isTrial)) {
    const record = find(trial)?.record;
    if (record?.status === "ok" && workload.cost(trial, gpu, record).pace) measured.set(armOf(trial), record);
  }
  const here: CostOf = (trial) => workload.cost(trial, gpu, measured.get(armOf(trial)));
  const onGpu: CostOf = (trial) => workload.cost(trial, true);
  const totals = (costOf: CostOf): string =>
    later.length === 0
      ? describeRuns(all, costOf)
      : `expected, about ${describeRuns(all, costOf)}; at most ${describeRuns(all, costOf, { atMost: true })}`;
  const arms = [...new Set(trials.map(armOf))].flatMap((arm) => {
    const own = trials.filter((trial) => armOf(trial) === arm) as [Trial];
    const [{ pace }, shown] = [here(own[0]), workload.describe?.(own[0])];
    const basis = pace ? ` at the ${pace} measured on ${Object(measured.get(arm)).environment.device}` : "";
    return [
      `  ${arm}: ${describeRuns(once(own), here, { withHours: false })}${basis}`,
      shown && `    ${shown}`,
    ];
  });
  const costs = all.map(({ trial }) => here(trial));
  const large = !gpu && all.map(({ trial }) => onGpu(trial)).find(({ gpus, seconds }) => gpus && seconds);
  return [
    ...arms,
    `Training${later.length > 0 ? ", with later rounds" : ""}: ${totals(here)}.`,
    costs.some(({ seconds }) => Number.isNaN(seconds)) && "The time is unknown until each arm has run.",
    ...new Set(costs.flatMap(({ assumptions = [] }) => assumptions)),
    large && `There is no GPU here. With one: ${totals(onGpu)}. ${large.assumptions?.[0] ?? ""}`,
    later.length > 0 &&
      'The expectation takes 6 values for an "auto" search, and gaps with a standard deviation of one margin.',
    costs.some(({ tokens }) => tokens > 0) &&
      "Start-up, evaluation and probes come on top; a run that diverges ends early.",
  ].filter((line) => typeof line === "string");
}

/** What running the study would do and cost. It downloads nothing, and writes nothing into the study. */
export async function describeDryRun(given: Study, options: RunOptions = {}): Promise<string> {
  const study = requireRunnable(given);
  const { only, arms, maxGpuHours, backend = "local" } = options;
  const work = await findWork(study, { only, arms }, { fetch: false, everything: true, fingerprint });
  const { missing } = work;
  const { corpus, slurm } = study.settings;
  const gpu = backend === "local" ? hasGpu() : backend === "hf-jobs" || slurm?.gpus !== 0;
  const probes = missing.filter((task) => !isTrial(task));
  const later = work.later.filter(({ trial }) => only !== "probes" && (arms?.includes(trial.arm) ?? true));
  const download =
    !work.plan.corpus && missing.some(dependsOnCorpus) && typeof corpus === "object" && corpus.dataset;
  return [
    `${study.name}: ${missing.length} of ${work.tasks.length} tasks to run, into ${study.out}`,
    ...work.notes,
    probes.length > 0 && `  probes (${probes.length}): ${probes.map(labelTask).join(", ")}`,
    ...describeCost({ ...work, later }, gpu, finderOf(foldersOf(study))),
    maxGpuHours && `No run would start that takes the study past ${maxGpuHours} GPU-hours in all.`,
    download && `To download, unless cached: ${[corpus.train, corpus.val].flat().join(", ")} of ${download}.`,
  ]
    .filter(Boolean)
    .join("\n");
}
