/** From a log's runs to the shapes that statistics and plots take. */

import { type JudgedMetric, VALIDATION_LOSS } from "../core/metric";
import { type Arm, FORMAT } from "../core/plan";
import { emptyResults, fromRecord, newRun, type Results, type Run, type Series } from "../core/results";
import { bare, type LogRun } from "./log";

export function toRun(run: LogRun, label: string, train?: Series, val?: Series): Run {
  const { record, arm = label, role = "seed", pairKey = null, divergence = null, crash, stoppedEarly } = run;
  const known = { label, arm, role, pairKey, divergence, crash, stoppedEarly };
  const curves = { train: bare(train), val: bare(val), lr: bare(run.lr) };
  return newRun({ ...(record && fromRecord(record)), ...known, ...curves });
}

/** A finished study of runs made elsewhere. Its plan has nothing to run. */
export function toResults(name: string, arms: Arm[], runs: Run[], metric?: JudgedMetric): Results {
  const judged = metric ?? { ...VALIDATION_LOSS, margin: null };
  const nothingToRun = { corpus: null, tasks: [], jobBudget: null, checkpointEveryS: 0, hangTimeoutS: 0 };
  const plan = { format: FORMAT, workload: "logs", numerics: 1, name, arms, poolEnvironments: true };
  const results = emptyResults({ ...plan, ...nothingToRun, metrics: [judged], accept: [] });
  return { ...results, runs: runs.map((run) => ({ ...run, metrics: { [judged.name]: run.val } })) };
}
