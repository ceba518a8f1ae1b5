/** `runs/NAME.attempts/` has a folder for each try that failed or was stopped, so that a luckier one hides nothing. */

import { basename, join } from "node:path";
import { orNull } from "../core/errors";
import type { Metric } from "../core/metric";
import { FailureRecord } from "../core/records";
import { NO_POINTS, newRun, type Series } from "../core/results";
import { divergenceOf } from "../stats/divergence";
import { listFiles, readStored } from "./files";

export const failedAttempts = (folder: string) =>
  listFiles(folder)
    .flatMap((name) => orNull(() => readStored(join(folder, name, "record.json"), FailureRecord)) ?? [])
    .filter(({ status }) => status === "failed");

type ReadSeries = (outFolder: string, log: string, metric: string) => Series | undefined;

/** Also one that stayed finite, and that the script never noticed. */
export function findBlowUp(folder: string, metric: Metric, read: ReadSeries): string | undefined {
  const found = listFiles(folder).find((label) => {
    const series = (name: string) =>
      read(join(folder, label, "out"), join(folder, label, "output.log"), name) ?? NO_POINTS;
    return divergenceOf(
      newRun({ label, arm: "", train: series("train_loss"), val: series(metric.name) }),
      metric,
    );
  });
  return found && `blew up in an earlier attempt, which is in ${join("runs", basename(folder), found)}`;
}
