import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { InputError } from "../core/errors";
import { isFolder } from "../files/places";
import { asJson, readSource } from "./file";
import { type FolderOptions, readRunFolder } from "./folder";
import { isDriverFile } from "./formats/driver";
import { isRunSummary, withExtension } from "./formats/run-files";
import { nameSeries, toSeries } from "./series";
import { openSource } from "./source";
import { isStudyFolder, listStudyRuns } from "./study-runs";
import type { Log, LogSeries, Reading } from "./types";

export interface ReadLogOptions {
  /** A column to read too, although its name is not that of a loss. */
  metric?: string;
}

/**
 * The loss series in a training log, a list of final losses, or a folder of runs. The format is told
 * by the content. Throws an InputError that names the cause when the file cannot be read for certain.
 * @example readLog("out/trainer_state.json").series.map(({ name }) => name)
 */
export function readLog(file: string, options: ReadLogOptions = {}): Log {
  if (isStudyFolder(file)) return readStudy(file);
  if (isFolder(file)) return readFolder(file, file);
  const source = openSource(file, options.metric);
  const document = asJson(source);
  if (isDriverFile(document)) return readFolder(file, dirname(file), { given: document });
  const curve = withExtension(file, ".csv");
  // A summary alone has a loss at its own last step only, which other runs may not share.
  if (
    isRunSummary(document) &&
    curve !== file &&
    withExtension(curve, ".json") === file &&
    existsSync(curve)
  ) {
    return readLog(curve, options);
  }
  return toLog(file, readSource(source, document), source.notes);
}

function readStudy(dir: string): Log {
  const { names, notes } = listStudyRuns(dir);
  const log = readFolder(dir, join(dir, "runs"), { only: names });
  return { ...log, notes: [...notes, ...log.notes] };
}

function readFolder(file: string, dir: string, options?: FolderOptions): Log {
  const { runs, imported } = readRunFolder(dir, options);
  const failures = imported.failures.map(({ name, status, message }) => `${name} ${status}: ${message}`);
  if (runs.length === 0) {
    const why = failures.map((failure) => `\n  ${failure}`).join("");
    throw new InputError(
      `${file}: no run in this folder has losses. Name a log file, or a folder of NAME.csv and NAME.json.${why}`,
    );
  }
  return toLog(file, { format: "run-folder", axis: "step", runs }, [...imported.notes, ...failures]);
}

function toLog(file: string, reading: Reading, notes: string[]): Log {
  const series = reading.runs.flatMap((run) => run.series);
  return { file, ...reading, series: reading.axis === "final" ? gatherFinals(series) : series, notes };
}

function gatherFinals(finals: LogSeries[]): LogSeries[] {
  return [...new Set(finals.map(({ metric }) => metric))].map((metric) => {
    const own = finals.filter((series) => series.metric === metric);
    const points = {
      steps: own.map((_, at) => at + 1),
      values: own.map(({ values }) => values[0] as number),
    };
    return { ...nameSeries(null, metric, toSeries(points)), kind: own[0]?.kind ?? "val" };
  });
}
