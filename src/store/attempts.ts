/** `runs/NAME.attempts/` has a folder for each try that failed or was stopped, so that a luckier one hides nothing. */

import { join } from "node:path";
import { z } from "zod";
import { orNull } from "../core/errors";
import type { Metric } from "../core/metric";
import { FailureRecord, Observed } from "../core/records";
import { NO_POINTS, newRun, type Series } from "../core/results";
import { divergenceOf } from "../stats/divergence";
import { disagreements } from "../stats/environments";
import { listFiles, readStored } from "./files";

const Tried = z.looseObject({ inputs: z.array(Observed).catch([]) });

const hashesIn = ({ inputs }: z.infer<typeof Tried>) =>
  Object.fromEntries(inputs.flatMap(({ name, hash, made }) => (made ? [] : [[name, `${hash}`]])));

/** Those that read what the `latest` record's did. After a change, such as to a config file, a retry is no luck. */
export function attemptsIn(folder: string, latest: object) {
  const tried = listFiles(folder).flatMap((name) => {
    const path = join(folder, name);
    const record = orNull(() => readStored(join(path, "record.json"), Tried));
    return record && disagreements([record, Tried.parse(latest)].map(hashesIn))[0] ? [] : { path, record };
  });
  const records = tried.flatMap(({ record }) => FailureRecord.safeParse(record).data ?? []);
  return {
    paths: tried.map(({ path }) => path),
    failures: records.filter(({ status }) => status === "failed"),
  };
}

type ReadSeries = (outFolder: string, log: string, metric: string) => Series | undefined;

/** Also one that stayed finite, and that the script never noticed. */
export function findBlowUp(attempts: string[], metric: Metric, read: ReadSeries): string | undefined {
  const found = attempts.find((path) => {
    const series = (name: string) => read(join(path, "out"), join(path, "output.log"), name) ?? NO_POINTS;
    const run = newRun({ label: path, arm: "", train: series("train_loss"), val: series(metric.name) });
    return divergenceOf(run, metric);
  });
  return found && `blew up in an earlier attempt, which is in ${found.split("/").slice(-3).join("/")}`;
}
