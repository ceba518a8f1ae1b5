/**
 * Results as danfojs data frames, for exploring. Dtypes are always given: danfojs would take a column with a
 * `NaN` for text, and `[1e-7, 3e-8]` for integers. Its "float32" columns hold float64 values, but its
 * arithmetic (`sub`, `diff`) rounds to float32, so the statistics never pass through a frame.
 */

import type * as Danfo from "../../dist/vendor/danfo";
import type { Cell, Table } from "../core/figure";
import type { BytesByDtype } from "../core/records";
import type { Results, Run } from "../core/results";

export type DataFrame = Danfo.DataFrame;

type Dtype = "string" | "boolean" | "int32" | "float32";
type Columns<Row> = Record<string, [Dtype, (row: Row) => Cell | undefined]>;

/** The danfojs module, loaded on first use. This build reads no Excel files or URLs, and does not plot. */
export function danfo(): typeof Danfo {
  return require("../../dist/vendor/danfo");
}

function frameOf<Row>(rows: Row[], columns: Columns<Row>): DataFrame {
  const fields = Object.values(columns);
  const values = rows.map((row) => fields.map(([, read]) => read(row) ?? null));
  return buildFrame(
    { columns: Object.keys(columns), rows: values },
    fields.map(([dtype]) => dtype),
  );
}

/** A missing number becomes `NaN`, as in pandas: danfojs counts `null` as zero in a group's mean. */
function buildFrame({ columns, rows }: Table, dtypes: Dtype[]): DataFrame {
  const missing = dtypes.map((dtype) => (dtype === "int32" || dtype === "float32" ? Number.NaN : null));
  const values = rows.map((row) => missing.map((blank, column) => row[column] ?? blank));
  return new (danfo().DataFrame)(values, { columns, dtypes });
}

/** One row per run: its arm, seeds, final losses, divergence and speed. */
export function runsFrame(results: Results): DataFrame {
  return frameOf(results.runs, {
    run: ["string", (run) => run.label],
    arm: ["string", (run) => run.arm],
    role: ["string", (run) => run.role],
    init_seed: ["int32", (run) => run.record?.task.initSeed],
    data_seed: ["int32", (run) => run.record?.task.dataSeed],
    steps: ["int32", (run) => run.record?.steps ?? run.train.steps.length],
    train_loss: ["float32", (run) => run.train.values.at(-1)],
    val_loss: ["float32", (run) => run.val.values.at(-1)],
    diverged: ["boolean", (run) => run.divergence !== null],
    divergence_step: ["int32", (run) => run.divergence?.onset],
    tokens_per_s: ["float32", (run) => run.record?.tokens_per_s],
    implementation: ["string", (run) => run.record?.implementation],
  });
}

/** One row per run and step, of held-out loss (`val`, the default), training loss or learning rate. */
export function curvesFrame(results: Results, series: "val" | "train" | "lr" = "val"): DataFrame {
  const rowsOf = (run: Run): Cell[][] =>
    Array.from(run[series].steps, (step, i) => [run.label, run.arm, step, run[series].values[i] ?? null]);
  const columns = ["run", "arm", "step", series === "lr" ? "lr" : "loss"];
  return buildFrame({ columns, rows: results.runs.flatMap(rowsOf) }, [
    "string",
    "string",
    "int32",
    "float32",
  ]);
}

/** One row per memory probe. Byte counts are typed as floats, since they outgrow int32. */
export function probesFrame(results: Results): DataFrame {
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
