/** From a log's runs to the shapes that statistics and plots take. */

import { type JudgedMetric, VALIDATION_LOSS } from "../core/metric";
import { type Arm, FORMAT } from "../core/plan";
import {
  emptyResults,
  fromRecord,
  NO_POINTS,
  newRun,
  type Results,
  type Run,
  type Series,
} from "../core/results";

import type { LogRun } from "./types";

export const bare = ({ steps, values }: Series = NO_POINTS): Series => ({ steps, values });

export function toRun(run: LogRun, label: string, train?: Series, val?: Series): Run {
  return newRun({
    ...(run.record && fromRecord(run.record)),
    label,
    arm: run.arm ?? label,
    role: run.role ?? "seed",
    pairKey: run.pairKey ?? null,
    train: bare(train),
    val: bare(val),
    lr: bare(run.lr),
    divergence: run.divergence ?? null,
    crash: run.crash,
    stoppedEarly: run.stoppedEarly,
  });
}

/** A finished study of runs made elsewhere. Its plan has nothing to run. */
export function toResults(name: string, arms: Arm[], runs: Run[], metric?: JudgedMetric): Results {
  const judged = metric ?? { ...VALIDATION_LOSS, margin: null };
  const nothingToRun = { corpus: null, tasks: [], jobBudget: null, checkpointEveryS: 0, hangTimeoutS: 0 };
  const plan = { format: FORMAT, workload: "logs", numerics: 1, name, arms, poolEnvironments: true };
  return {
    ...emptyResults({ ...plan, ...nothingToRun, metrics: [judged], accept: [] }),
    runs: runs.map((run) => ({ ...run, metrics: { [judged.name]: run.val } })),
  };
}
