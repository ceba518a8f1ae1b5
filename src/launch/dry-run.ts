import { hasGpu } from "../core/gpu";
import type { CommandTask, RunTask, Trial } from "../core/plan";
import { isTrial, labelTask } from "../core/tasks";
import { foldersOf, type RunnableStudy, requireRunnable, type Study } from "../design/study";
import { findWork, type Work } from "../design/work";
import { sum } from "../stats/moments";
import { count } from "../stats/words/numbers";
import { readRecord } from "../store/store";
import { quote } from "./backends/shell";
import { assumedTokensPerS, H100_TOKENS_PER_S, isTiny, TINY_TOKENS_PER_S, tokensPerStep } from "./cost";
import { formatCount, formatDuration } from "./progress";
import { fingerprint } from "./python/interpreter";
import type { RunOptions } from "./run";

/** What an arm's last finished run measured. */
interface Measured {
  device: string;
  seconds: number;
  tokensPerS: number | null;
}

function measureArms(study: RunnableStudy, { tasks }: Work): Map<string, Measured> {
  const measured = new Map<string, Measured>();
  for (const task of tasks.filter(isTrial)) {
    for (const record of foldersOf(study).map((folder) => readRecord(folder, task))) {
      if (!record || !("elapsed_s" in record)) continue;
      const tokensPerS = "tokens_per_s" in record ? record.tokens_per_s : null;
      if (task.kind === "run" && !tokensPerS) continue;
      measured.set(task.arm, { device: record.environment.device, seconds: record.elapsed_s, tokensPerS });
    }
  }
  return measured;
}

function byArm<T extends Trial>(trials: T[]): [T, ...T[]][] {
  const arms = [...new Set(trials.map(({ arm }) => arm))];
  return arms.map((name) => trials.filter(({ arm }) => arm === name) as [T, ...T[]]);
}

const hours = (seconds: number): number => Number((seconds / 3600).toPrecision(3));

function describeAssumption({ model }: RunTask, gpu: boolean): string {
  const onCpu = !gpu || isTiny(model);
  const basis = onCpu
    ? `${formatCount(TINY_TOKENS_PER_S)} tokens/s for gpt-tiny on one CPU core`
    : `${formatCount(H100_TOKENS_PER_S)} tokens/s for GPT-2 124M on one H100`;
  if (typeof model !== "string")
    return `${basis}, for a model of 124M parameters, which yours may be far from`;
  return model === (onCpu ? "gpt-tiny" : "gpt-124m") ? basis : `${basis}, scaled by parameter count`;
}

function describeTraining(runs: RunTask[], measured: Map<string, Measured>, gpu: boolean): string[] {
  const [first] = runs;
  if (!first) return [];
  const speedOf = ({ arm }: RunTask) => {
    const known = measured.get(arm);
    return known && (gpu || known.device === "cpu") ? known : undefined;
  };
  const total = (some: RunTask[], tokensPerS: (run: RunTask) => number) => {
    const times = some.map((run) =>
      Math.min((run.recipe.steps * tokensPerStep(run)) / tokensPerS(run), run.timeBudgetS ?? Infinity),
    );
    const tokens = sum(some.map((run, index) => (times[index] as number) * tokensPerS(run)));
    return { seconds: sum(times), text: `${formatCount(tokens)} tokens, ${formatDuration(sum(times))}` };
  };
  const here = (run: RunTask) => speedOf(run)?.tokensPerS ?? assumedTokensPerS(run, gpu);
  const armLines = byArm(runs).map((own) => {
    const known = speedOf(own[0]);
    const basis = known ? ` at the ${formatCount(here(own[0]))} tokens/s measured on ${known.device}` : "";
    return `  ${own[0].arm}: ${count(own.length, "run")}, ${total(own, here).text}${basis}`;
  });
  const all = total(runs, here);
  const large = runs.find(({ model }) => !isTiny(model));
  const assumed = runs.filter((run) => !speedOf(run)).map((run) => describeAssumption(run, gpu));
  const onH100 = total(runs, (run) => assumedTokensPerS(run, true));
  return [
    ...armLines,
    `Training: ${all.text} (${hours(all.seconds)} ${gpu && large ? "GPU-hours" : "core-hours"}).`,
    ...[...new Set(assumed)].map((basis) => `The assumed speed is ${basis}.`),
    ...(large && !gpu
      ? [
          `There is no GPU here. With one: ${onH100.text} (${hours(onH100.seconds)} GPU-hours), at ${describeAssumption(large, true)}.`,
        ]
      : []),
    "Start-up, evaluation and probes come on top; a run that diverges ends early.",
  ];
}

function describeCommands(runs: CommandTask[], measured: Map<string, Measured>): string[] {
  return byArm(runs).flatMap((own) => {
    const [{ arm, command, gpus }] = own;
    const known = measured.get(arm);
    const time = known
      ? `${formatDuration(known.seconds * own.length)} at the ${formatDuration(known.seconds)} a run measured on ${known.device}`
      : "time unknown until one has run";
    const words = command.map((word) => (/^[\w=./{}:,+-]+$/.test(word) ? word : quote(word)));
    return [
      `  ${arm}: ${count(own.length, "run")}${gpus ? ` on ${count(gpus, "GPU")} each` : ""}, ${time}`,
      `    ${words.join(" ")}`,
    ];
  });
}

/** What running the study would do and cost. It downloads nothing, and writes nothing into the study. */
export async function describeDryRun(given: Study, options: RunOptions = {}): Promise<string> {
  const study = requireRunnable(given);
  const work = await findWork(study, options, { fetch: false, everything: true, fingerprint });
  const { missing } = work;
  const { corpus, slurm } = study.settings;
  const { backend = "local" } = options;
  const gpu = backend === "local" ? hasGpu() : backend === "hf-jobs" || slurm?.gpus !== 0;
  const probes = missing.filter((task) => !isTrial(task));
  const runs = missing.filter((task) => task.kind === "run");
  const measured = measureArms(study, work);
  const download =
    !work.inputs.corpus && typeof corpus === "object" && "dataset" in corpus && runs.length > 0;
  return [
    `${study.name}: ${missing.length} of ${work.tasks.length} tasks to run, into ${study.out}`,
    ...work.notes,
    ...(probes.length > 0 ? [`  probes (${probes.length}): ${probes.map(labelTask).join(", ")}`] : []),
    ...describeTraining(runs, measured, gpu),
    ...describeCommands(
      missing.filter((task) => task.kind === "command"),
      measured,
    ),
    ...(download
      ? [`To download, unless cached: ${[corpus.train, corpus.val].flat().join(", ")} of ${corpus.dataset}.`]
      : []),
  ].join("\n");
}
