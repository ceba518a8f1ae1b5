import { z } from "zod";
import { InputError } from "./errors";
import type { TextTable } from "./figure";
import { defaultMargin, metricWithValues } from "./metric";
import type { Plan, Task, Trial } from "./plan";
import type { CommandRecord, FailureRecord, ProbeRecord, RunRecord, SplitErrorRecord } from "./records";
import { labelTask, pairKeyOf, plannedSteps } from "./tasks";

/** Values over rising steps. A value may be `NaN` or infinite; a step never is. */
export interface Series {
  steps: Float64Array;
  values: Float64Array;
}

/** What a run cost. A figure that was not measured is absent. */
export interface Costs {
  tokens?: number;
  /** Over training steps only. */
  tokensPerSecond?: number;
  /** From its process's start to its exit. */
  wallSeconds?: number;
  /** Sampled from outside, over its whole process tree. */
  peakGpuBytes?: number;
  peakHostBytes?: number;
}

export const NO_POINTS: Series = { steps: new Float64Array(), values: new Float64Array() };

export const toSeries = (steps: Iterable<number>, values: Iterable<number>): Series => ({
  steps: Float64Array.from(steps),
  values: Float64Array.from(values),
});

/** What every run has, as it stands while nothing is known. */
class BlankRun {
  /** Its trial's identity; null for a log. */
  id: string | null = null;
  role: Trial["role"] = "seed";
  /** Runs of two arms with the same key share initial weights and data order. Null when unknown. */
  pairKey: string | null = null;
  /** What it is scored by, under each metric's name. */
  metrics: Record<string, Series> = {};
  /** The metric that is being judged: the plan's first. Like the training loss and the learning rate, it may be empty. */
  val = NO_POINTS;
  train = NO_POINTS;
  lr = NO_POINTS;
  /** The step that the run was to reach; null for time-budgeted and imported runs. */
  plannedSteps: number | null = null;
  divergence: RunRecord["divergence"] = null;
  /** The failed attempts before the one that gave this result. */
  attempts: NonNullable<RunRecord["attempts"]> = [];
  costs: Costs = {};
  /** The `device`, and the version of each library that could move the result, as far as they are known. */
  environment: Record<string, string> = {};
  /** A hash of each input that it was seen to read, by name. */
  inputs: Record<string, string> = {};
  /** What was unclear in its logs, and how they were read. */
  notes: string[] = [];
  /** As our own trainer recorded it. */
  record: RunRecord | null = null;
}

/** The result of one trial, whether our trainer made it, the user's command did, or it was read from a log. */
export interface Run extends BlankRun {
  /** For people: `flash_s3`, or a log's file name. */
  label: string;
  arm: string;
  /** In a study that has scales. */
  scale?: string;
  /** Each training loss is a mean already, as in a log that counts epochs, and is not averaged again. */
  trainIsMean?: boolean;
  /** Only its final value is known, which is the one point of `val`. */
  listed?: boolean;
  /** The last line of a fatal error that its output ends in. */
  crash?: string;
  /** Its output ends by saying that it stopped early, by design. */
  stoppedEarly?: true;
  /** The same for runs that took turns on one machine. Unknown for logs and for the first releases' records. */
  launch?: string;
  /** A hash of its command and of all that it read. */
  fingerprint?: string;
  /** As it was recorded for the user's command. */
  command?: CommandRecord;
}

/** A run of which nothing more is known than what is `given`. */
export function newRun(given: Pick<Run, "label" | "arm"> & Partial<Run>): Run {
  return { ...new BlankRun(), ...given };
}

/** The run of a trial, with what is `known` of it. */
export function runOfTrial(trial: Trial, known: Partial<Run>): Run {
  const { id, arm, scale, role } = trial;
  const labels = { id, arm, role, label: labelTask(trial), ...(scale !== undefined && { scale }) };
  return newRun({ ...labels, pairKey: pairKeyOf(trial), plannedSteps: plannedSteps(trial), ...known });
}

/** What our trainer's record says of its run. An evaluation's `loss` is the metric `val_loss`. */
export function fromRecord(record: RunRecord): Partial<Run> & Pick<Run, "metrics"> {
  const { evals, divergence, attempts = [], tokens, tokens_per_s, engine } = record;
  const { device, torch, cuda, packages } = record.environment;
  const seriesOf = (key: string): Series => {
    const points = evals.filter((point) => key in point);
    const valueAt = new Map(points.map((point) => [point.step, point[key] ?? Number.NaN]));
    return toSeries(valueAt.keys(), valueAt.values());
  };
  // The first numerics version of each is not recorded.
  const parts = [engine, record.implementation, ...(record.examples ? ["targets"] : [])];
  const firstVersions = Object.fromEntries(parts.map((part) => [`yardstick ${part}`, "1"]));
  const keys = [...new Set(evals.flatMap(Object.keys))].filter((key) => key !== "step");
  const metrics = Object.fromEntries(keys.map((key) => [key === "loss" ? "val_loss" : key, seriesOf(key)]));
  const environment = { ...firstVersions, ...packages, device, torch, CUDA: cuda ?? "none" };
  const costs = { tokens, tokensPerSecond: tokens_per_s ?? undefined };
  return { metrics, divergence, attempts, costs, environment, record };
}

/** One look at a study's verdicts, kept in `history.json` to tell when a design changed after it. */
export const VerdictSeen = z.object({
  at: z.string(),
  metric: z.string(),
  margin: z.number(),
  comparisons: z.array(
    z.object({
      candidate: z.string(),
      reference: z.string(),
      verdict: z.string(),
      runIds: z.array(z.string()),
      setups: z.string().optional(),
      seeds: z.string().optional(),
    }),
  ),
});
export type VerdictSeen = z.infer<typeof VerdictSeen>;

/** All that a study folder holds for its current plan. Arms go by the plan's names. */
export interface Results {
  plan: Plan;
  runs: Run[];
  /** The runs for tuning and of other lengths, which no verdict rests on. The plan's arms list them by id. */
  auxiliary?: Run[];
  /** The metric that the searches went by, where another is now being judged. */
  tunedBy?: string;
  probes: ProbeRecord[];
  splitError: SplitErrorRecord | null;
  failures: FailureRecord[];
  /** Planned, and neither done nor failed. */
  pending: Task[];
  history: VerdictSeen[];
  /** What to know of all of the results, in whole sentences. */
  notes?: string[];
  /** Runs that the results' source names and does not hold, where there is no task to stand for them. */
  absent?: { label: string; arm: string; reason: string }[];
  /** What the source holds beside its runs, for the report's appendix. */
  tables?: TextTable[];
  /** They are from a folder of the original driver, which has no tasks and no records. */
  imported?: true;
}

export function emptyResults(plan: Plan): Results {
  return { plan, runs: [], probes: [], splitError: null, failures: [], pending: [], history: [] };
}

/** Several metrics are judged one at a time: the results with this one as the plan's first, and as each run's `val`. */
export function atMetric(results: Results, name?: string): Results {
  const { plan, runs, auxiliary } = results;
  if (name === undefined || name === plan.metrics[0].name) return results;
  const metric = plan.metrics.find((one) => one.name === name);
  if (!metric) {
    const names = plan.metrics.map((one) => one.name).join(", ");
    throw new InputError(`The study has no metric "${name}". Choose from ${names}.`);
  }
  const turn = (run: Run): Run => ({ ...run, val: run.metrics[name] ?? NO_POINTS });
  return {
    ...results,
    plan: { ...plan, metrics: [metric, ...plan.metrics.filter((one) => one !== metric)] },
    tunedBy: results.tunedBy ?? plan.metrics[0].name,
    runs: runs.map(turn),
    auxiliary: auxiliary?.map(turn),
  };
}

/** The first metric's margin: the user's, or the default for where the first arm's runs end. */
export function marginOf({ plan, runs, auxiliary = [] }: Results): number {
  const [metric] = plan.metrics;
  const ends = (runs.length > 0 ? runs : auxiliary)
    .flatMap(({ arm, val }) => (arm === plan.arms[0]?.name ? (val.values.at(-1) ?? []) : []))
    .filter(Number.isFinite)
    .sort((a, b) => a - b);
  return metric.margin ?? defaultMargin(metricWithValues(metric, ends), ends[ends.length >> 1] ?? 1);
}
