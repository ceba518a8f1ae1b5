/**
 * Results as danfojs data frames, for exploring. Dtypes are always given: danfojs would take a column with a
 * `NaN` for text, and `[1e-7, 3e-8]` for integers. Its "float32" columns hold float64 values, but its
 * arithmetic (`sub`, `diff`) rounds to float32, so the statistics never pass through a frame.
 */

import { groups, sort, sum } from "d3-array";
import type * as Danfo from "../../dist/vendor/danfo";
import type { Cell, Table } from "../core/figure";
import type { Plan } from "../core/plan";
import { NO_POINTS, type Results, type Run, type Series } from "../core/results";
import { pastTheStop, seriesMetric } from "../plots/curves";
import { markDiverged } from "../stats/divergence";
import { lastStep, valueAt } from "../stats/series";
import { distinct } from "../stats/words/numbers";
import { compareStudy } from "../verdict/study";
import { danfo } from "./danfo";

export type DataFrame = Danfo.DataFrame;
export type FrameColumn = Danfo.Series;

/** The columns are named for Tab's sake. As in danfojs, they have no type, and a frame may have more or fewer. */
type With<Column extends string> = DataFrame & Record<Column, DataFrame[string]>;
type RunColumn = "run" | "arm" | "scale" | "role" | "past_stop";
type Seed = `${"" | "init_" | "data_"}seed`;
type Ending = "steps" | "train_loss" | "val_loss" | "diverged" | "divergence_step" | "gap";
type Cost = "tokens_per_s" | "wall_s" | `peak_${"gpu" | "host"}_bytes`;
type ProbeName = "variant" | "model" | "algorithm" | "implementation";
type ProbeFigure = "n_params" | `${"weight" | "gradient" | "optimizer" | "peak"}_bytes` | "batch" | "step_ms";

type Columns<Row> = Record<string, (row: Row) => Cell | undefined>;

/** Stands for a missing number, as in pandas: danfojs counts `null` as zero in a group's mean. */
const MISSING = Number.NaN;

function dtypeOf(cells: Cell[]): "string" | "boolean" | "int32" | "float32" {
  const present = cells.filter((cell) => cell !== null);
  if (present.every((cell) => typeof cell === "number"))
    return present.length > 0 && present.every((cell) => (cell | 0) === cell) ? "int32" : "float32";
  return present.every((cell) => typeof cell === "boolean") ? "boolean" : "string";
}

/** The numbers behind a figure or a table, as in `tableFrame(figure.table)`. */
export function tableFrame({ columns, rows }: Table): DataFrame {
  const dtypes = columns.map((_, column) => dtypeOf(rows.map((row) => row[column] ?? null)));
  const blanks = dtypes.map((dtype) => (dtype === "int32" || dtype === "float32" ? MISSING : null));
  const values = rows.map((row) => blanks.map((blank, column) => row[column] ?? blank));
  return new (danfo().DataFrame)(values, { columns, dtypes });
}

/** A column that has no value in any row, not even `MISSING`, does not apply to the study, and is left out. */
function frameOf<Row, Column extends string>(rows: Row[], columns: Columns<Row>): With<Column> {
  const applies = (name: string) => !rows[0] || rows.some((row) => columns[name]?.(row) != null);
  const kept = Object.keys(columns).filter(applies);
  const values = rows.map((row) => kept.map((name) => columns[name]?.(row) ?? null));
  return tableFrame({ columns: kept, rows: values }) as With<Column>;
}

const last = (series?: Series): number => series?.values.at(-1) ?? MISSING;

/** The judged metric's column: `val_loss` for our trainer and for logged losses, else its own name. */
function metricColumn(plan: Plan): string {
  const { name } = seriesMetric(plan, "val");
  return name === "final_loss" ? "val_loss" : name;
}

/** The study's further metrics, and any other that its runs were scored by. */
function otherMetrics({ plan, runs }: Results): string[] {
  const names = [...plan.metrics.map(({ name }) => name), ...runs.flatMap((run) => Object.keys(run.metrics))];
  return distinct(names).filter((name) => ![names[0], metricColumn(plan), "train_loss"].includes(name));
}

/**
 * One row per run: its arm, seeds, final values, divergence and costs. `gap` is the run's difference from the
 * reference's run on the same seed, where the verdict counts that pair; `gap_NAME` is that for a further metric.
 * @example runsFrame(results).groupby(["arm"]).col(["val_loss", "gap"]).mean()
 */
export function runsFrame(results: Results): With<RunColumn | Seed | Ending | Cost> {
  const { plan, runs } = markDiverged(results);
  const past = pastTheStop(results);
  const finals = otherMetrics(results).map((name) => [name, (run: Run) => last(run.metrics[name])]);
  const variables = distinct(plan.arms.flatMap(({ vars = {} }) => Object.keys(vars))).map((name) => {
    const isText = dtypeOf(plan.arms.map(({ vars }) => vars?.[name] ?? null)) === "string";
    const read = ({ arm, scale }: Run) =>
      plan.arms.find((one) => one.name === arm && one.scale === scale)?.vars?.[name];
    return [`var_${name}`, isText ? (run: Run) => read(run)?.toString() : read];
  });
  const gaps = groups(compareStudy(results), ({ metric }) => metric).map(([metric, comparisons], at) => {
    const pairsOf = (arm: string) => comparisons.flatMap((one) => (one.candidate === arm ? one.pairs : []));
    const read = (run: Run) => pairsOf(run.arm).find((pair) => pair.candidate === run.label)?.gap ?? MISSING;
    return [at === 0 ? "gap" : `gap_${metric}`, read];
  });
  return frameOf(runs, {
    run: (run) => run.label,
    arm: (run) => run.arm,
    scale: (run) => run.scale,
    role: (run) => run.role,
    seed: (run) => run.command?.task.seed,
    init_seed: (run) => run.record?.task.initSeed,
    data_seed: (run) => run.record?.task.dataSeed,
    steps: (run) => run.record?.steps ?? lastStep(run),
    train_loss: (run) => run.train.values.at(-1),
    [metricColumn(plan)]: (run: Run) => last(run.val),
    ...Object.fromEntries(finals),
    diverged: (run) => run.divergence !== null,
    divergence_step: (run) => run.divergence?.onset ?? MISSING,
    past_stop: (run) => (plan.arms.some(({ sequential }) => sequential) ? past.has(run.label) : null),
    tokens_per_s: (run) => run.costs.tokensPerSecond ?? (run.record && MISSING),
    implementation: (run) => run.record?.implementation,
    launch: (run) => run.launch?.slice(0, 8),
    wall_s: (run) => run.costs.wallSeconds,
    peak_gpu_bytes: (run) => run.costs.peakGpuBytes ?? (run.command && MISSING),
    peak_host_bytes: (run) => run.costs.peakHostBytes ?? (run.command && MISSING),
    ...Object.fromEntries(variables),
    gap: () => MISSING,
    ...Object.fromEntries(gaps),
  });
}

/** One row per run and step, of every metric (`val`, the default), the training loss or the learning rate. */
export function curvesFrame(
  results: Results,
  series: "val" | "train" | "lr" = "val",
): With<RunColumn | "step" | "loss"> {
  const judged = metricColumn(results.plan);
  const name = { lr: "lr", train: "loss", val: judged === "val_loss" ? "loss" : judged }[series];
  const past = pastTheStop(results);
  const others = series === "val" ? otherMetrics(results) : [];
  const seriesOf = (run: Run, metric?: string) => (metric ? (run.metrics[metric] ?? NO_POINTS) : run[series]);
  const points = results.runs.flatMap((run) => {
    const steps = [undefined, ...others].flatMap((metric) => [...seriesOf(run, metric).steps]);
    return sort(new Set(steps)).map((step) => ({ run, step }));
  });
  const column = (metric?: string) => (point: (typeof points)[number]) =>
    valueAt(seriesOf(point.run, metric), point.step) ?? MISSING;
  const hasRoles = results.runs.some(({ role }) => role !== "seed");
  return frameOf(points, {
    run: ({ run }) => run.label,
    arm: ({ run }) => run.arm,
    scale: ({ run }) => run.scale,
    step: ({ step }) => step,
    [name]: column(),
    ...Object.fromEntries(others.map((metric) => [metric, column(metric)])),
    role: ({ run }) => (hasRoles ? run.role : null),
    past_stop: ({ run }) => (past.size > 0 ? past.has(run.label) : null),
  });
}

/** One row per memory probe. */
export function probesFrame({ probes }: Results): With<ProbeName | ProbeFigure> {
  return frameOf(probes, {
    variant: (probe) => probe.variant,
    model: (probe) => probe.model,
    fp32_head: (probe) => probe.task.fullPrecisionHead,
    algorithm: ({ task }) => ("algorithm" in task.optimizer ? task.optimizer.algorithm : null),
    implementation: (probe) => probe.implementation,
    n_params: (probe) => probe.n_params,
    weight_bytes: ({ storage }) => sum(Object.values(storage.weights)),
    gradient_bytes: ({ storage }) => sum(Object.values(storage.gradients)),
    optimizer_bytes: ({ storage }) => sum(Object.values(storage.optimizer)),
    peak_bytes: (probe) => probe.peak_bytes,
    batch: (probe) => probe.task.batch,
    step_ms: (probe) => probe.step_ms ?? MISSING,
    gpus: ({ task }) => (probes.some((probe) => probe.task.parallel) ? (task.gpus ?? 1) : null),
    parallel: ({ task }) => task.parallel,
  });
}
