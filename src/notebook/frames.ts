/**
 * Results as danfojs data frames, for exploring. Dtypes are always given: danfojs would take a column with a
 * `NaN` for text, and `[1e-7, 3e-8]` for integers. Its "float32" columns hold float64 values, but its
 * arithmetic (`sub`, `diff`) rounds to float32, so the statistics never pass through a frame.
 */

import { sort } from "d3-array";
import type * as Danfo from "../../dist/vendor/danfo";
import type { Cell, Table } from "../core/figure";
import type { Plan } from "../core/plan";
import type { BytesByDtype } from "../core/records";
import { NO_POINTS, type Results, type Run } from "../core/results";
import { scalesOf } from "../core/scales";
import { pastTheStop, seriesMetric } from "../plots/curves";
import { namedAt } from "../plots/text";
import { markDiverged } from "../stats/divergence";
import { valueAt } from "../stats/series";
import { distinct } from "../stats/words/numbers";
import { compareStudy } from "../verdict/study";
import { danfo } from "./danfo";

export type DataFrame = Danfo.DataFrame;
export type FrameColumn = Danfo.Series;

/** The columns are named for Tab's sake. As in danfojs, they have no type, and a frame may have more or fewer. */
type With<Column extends string> = DataFrame & Record<Column, DataFrame[string]>;
type RunColumn = "run" | "arm" | "scale" | "role" | "past_stop";
type Ending = "steps" | "train_loss" | "val_loss" | "diverged" | "divergence_step" | "gap";
type Cost = "tokens_per_s" | "wall_s" | `peak_${"gpu" | "host"}_bytes`;
type ProbeFigure = "n_params" | `${"weight" | "gradient" | "optimizer" | "peak"}_bytes` | "batch" | "step_ms";

type Dtype = "string" | "boolean" | "int32" | "float32";
type Columns<Row> = Record<string, [Dtype, (row: Row) => Cell | undefined]>;

function frameOf<Row, Column extends string>(rows: Row[], columns: Columns<Row>): With<Column> {
  const fields = Object.values(columns);
  const values = rows.map((row) => fields.map(([, read]) => read(row) ?? null));
  const dtypes = fields.map(([dtype]) => dtype);
  return buildFrame({ columns: Object.keys(columns), rows: values }, dtypes) as With<Column>;
}

/** A missing number becomes `NaN`, as in pandas: danfojs counts `null` as zero in a group's mean. */
function buildFrame({ columns, rows }: Table, dtypes: Dtype[]): DataFrame {
  const missing = dtypes.map((dtype) => (dtype === "int32" || dtype === "float32" ? Number.NaN : null));
  const values = rows.map((row) => missing.map((blank, column) => row[column] ?? blank));
  return new (danfo().DataFrame)(values, { columns, dtypes });
}

/** These columns, unless the rows have no value in any of them. */
function ifKnown<Row>(rows: Row[], columns: Columns<Row>): Columns<Row> {
  return Object.values(columns).some(([, read]) => rows.some((row) => read(row) != null)) ? columns : {};
}

function variableColumns({ arms }: Plan): Columns<Run> {
  const vars = distinct(arms.flatMap((arm) => Object.keys(arm.vars ?? {}))).map((name) => {
    const values = new Map(arms.map((arm) => [namedAt(arm.name, arm), arm.vars?.[name] ?? null]));
    const dtype = dtypeOf([...values.values()]);
    const read = (run: Run) =>
      dtype === "string" ? values.get(namedAt(run.arm, run))?.toString() : values.get(namedAt(run.arm, run));
    return [`var_${name}`, [dtype, read]];
  });
  return Object.fromEntries(vars);
}

/** The judged metric's column: `val_loss` for our trainer and for logged losses, else its own name. */
function metricColumn(plan: Plan): string {
  const { name } = seriesMetric(plan, "val");
  return name === "final_loss" ? "val_loss" : name;
}

/** The study's further metrics, and any other that its runs were scored by. */
function otherMetrics({ plan, runs }: Results): string[] {
  const names = [
    ...plan.metrics.map(({ name }) => name),
    ...runs.flatMap(({ metrics }) => Object.keys(metrics)),
  ];
  return distinct(names).filter((name) => ![names[0], metricColumn(plan), "train_loss"].includes(name));
}

/**
 * One row per run: its arm, seeds, final values, divergence and costs. `gap` is the run's difference from the
 * reference's run on the same seed, where the verdict counts that pair; `gap_NAME` is that for a further metric.
 * @example runsFrame(results).groupby(["arm"]).col(["val_loss", "gap"]).mean()
 */
export function runsFrame(
  results: Results,
): With<RunColumn | `${"" | "init_" | "data_"}seed` | Ending | Cost> {
  const { plan, runs } = markDiverged(results);
  const past = pastTheStop(results);
  const comparisons = compareStudy(results);
  const gaps = distinct(comparisons.map(({ metric }) => metric)).map((metric, at) => {
    const ofArm = (arm: string) =>
      comparisons.filter((one) => one.candidate === arm && one.metric === metric);
    const read = ({ arm, label }: Run) =>
      ofArm(arm)
        .flatMap(({ pairs }) => pairs)
        .find(({ candidate }) => candidate === label)?.gap;
    return [at === 0 ? "gap" : `gap_${metric}`, ["float32", read]];
  });
  const finals = otherMetrics(results).map((name) => [
    name,
    ["float32", (run: Run) => run.metrics[name]?.values.at(-1)],
  ]);
  const lastStep = ({ train, val }: Run) => Math.max(train.steps.at(-1) ?? 0, val.steps.at(-1) ?? 0);
  return frameOf(runs, {
    run: ["string", (run) => run.label],
    arm: ["string", (run) => run.arm],
    ...(scalesOf(plan).length > 0 && { scale: ["string", (run) => run.scale] }),
    role: ["string", (run) => run.role],
    ...ifKnown(runs, { seed: ["int32", (run) => run.command?.task.seed] }),
    ...ifKnown(runs, {
      init_seed: ["int32", (run) => run.record?.task.initSeed],
      data_seed: ["int32", (run) => run.record?.task.dataSeed],
    }),
    steps: ["int32", (run) => run.record?.steps ?? lastStep(run)],
    ...ifKnown(runs, { train_loss: ["float32", (run) => run.train.values.at(-1)] }),
    [metricColumn(plan)]: ["float32", (run) => run.val.values.at(-1)],
    ...Object.fromEntries(finals),
    diverged: ["boolean", (run) => run.divergence !== null],
    divergence_step: ["int32", (run) => run.divergence?.onset],
    ...(plan.arms.some(({ sequential }) => sequential) && {
      past_stop: ["boolean", (run) => past.has(run.label)],
    }),
    ...ifKnown(runs, {
      tokens_per_s: ["float32", (run) => run.costs.tokensPerSecond],
      implementation: ["string", (run) => run.record?.implementation],
    }),
    ...ifKnown(runs, {
      wall_s: ["float32", (run) => run.costs.wallSeconds],
      peak_gpu_bytes: ["float32", (run) => run.costs.peakGpuBytes],
      peak_host_bytes: ["float32", (run) => run.costs.peakHostBytes],
    }),
    ...variableColumns(plan),
    gap: ["float32", () => null],
    ...Object.fromEntries(gaps),
  });
}

/** One row per run and step, of every metric (`val`, the default), the training loss or the learning rate. */
export function curvesFrame(
  results: Results,
  series: "val" | "train" | "lr" = "val",
): With<RunColumn | "step" | "loss"> {
  const scaled = scalesOf(results.plan).length > 0;
  const judged = metricColumn(results.plan);
  const name = { lr: "lr", train: "loss", val: judged === "val_loss" ? "loss" : judged }[series];
  const past = pastTheStop(results);
  const others = series === "val" ? otherMetrics(results) : [];
  const seriesOf = (run: Run, metric?: string) => (metric ? (run.metrics[metric] ?? NO_POINTS) : run[series]);
  const points = results.runs.flatMap((run) => {
    const steps = [undefined, ...others].flatMap((metric) => [...seriesOf(run, metric).steps]);
    return sort(new Set(steps)).map((step) => ({ run, step }));
  });
  const column = (metric?: string): Columns<(typeof points)[number]>[string] => [
    "float32",
    ({ run, step }) => valueAt(seriesOf(run, metric), step),
  ];
  return frameOf(points, {
    run: ["string", ({ run }) => run.label],
    arm: ["string", ({ run }) => run.arm],
    ...(scaled && { scale: ["string", ({ run }) => run.scale] }),
    step: ["int32", ({ step }) => step],
    [name]: column(),
    ...Object.fromEntries(others.map((metric) => [metric, column(metric)])),
    ...(results.runs.some(({ role }) => role !== "seed") && { role: ["string", ({ run }) => run.role] }),
    ...(past.size > 0 && { past_stop: ["boolean", ({ run }) => past.has(run.label)] }),
  });
}

/** One row per memory probe. Byte counts are typed as floats, since they outgrow int32. */
export function probesFrame(
  results: Results,
): With<"variant" | "model" | "algorithm" | "implementation" | ProbeFigure> {
  const total = (bytes: BytesByDtype): number => Object.values(bytes).reduce((sum, n) => sum + n, 0);
  return frameOf(results.probes, {
    variant: ["string", (probe) => probe.variant],
    model: ["string", (probe) => probe.model],
    fp32_head: ["boolean", (probe) => probe.task.fullPrecisionHead],
    algorithm: ["string", ({ task }) => ("algorithm" in task.optimizer ? task.optimizer.algorithm : null)],
    implementation: ["string", (probe) => probe.implementation],
    n_params: ["float32", (probe) => probe.n_params],
    weight_bytes: ["float32", (probe) => total(probe.storage.weights)],
    gradient_bytes: ["float32", (probe) => total(probe.storage.gradients)],
    optimizer_bytes: ["float32", (probe) => total(probe.storage.optimizer)],
    peak_bytes: ["float32", (probe) => probe.peak_bytes],
    batch: ["int32", (probe) => probe.task.batch],
    step_ms: ["float32", (probe) => probe.step_ms],
    ...(results.probes.some(({ task }) => task.parallel) && {
      gpus: ["int32", ({ task }) => task.gpus ?? 1],
      parallel: ["string", ({ task }) => task.parallel],
    }),
  });
}

function dtypeOf(cells: Cell[]): Dtype {
  const present = cells.filter((cell) => cell !== null);
  if (present.every((cell) => typeof cell === "number")) {
    return present.length > 0 && present.every((cell) => (cell | 0) === cell) ? "int32" : "float32";
  }
  return present.every((cell) => typeof cell === "boolean") ? "boolean" : "string";
}

/** The numbers behind a figure or a table, as in `tableFrame(figure.table)`. */
export function tableFrame(table: Table): DataFrame {
  const dtypes = table.columns.map((_, column) => dtypeOf(table.rows.map((row) => row[column] ?? null)));
  return buildFrame(table, dtypes);
}
