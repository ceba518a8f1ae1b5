/** Tells a log's format by its content, never by its name. */

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { isFolder } from "../files/places";
import { type FolderOptions, isStudyFolder, listStudyRuns, readRunFolder } from "./folder";
import { findMetricHeader, findStepHeader, readDelimited } from "./formats/delimited";
import { isDriverFile } from "./formats/driver";
import { asJson, readJson, readJsonLines } from "./formats/json";
import { addSummary, addSummaryBeside, isRunSummary, withExtension } from "./formats/run-files";
import { readTracked } from "./formats/store";
import { readPrintedDictionaries } from "./formats/trainer";
import { checkLines } from "./limits";
import { quote, refusal } from "./messages";
import { crashIn } from "./printed/crash";
import { findBareFormat, findGeneralFormat, findKnownFormat } from "./printed/detect";
import { compilePattern, unreadable } from "./printed/pattern";
import { readPrinted, readStepless } from "./printed/read";
import { NO_POINTS, nameSeries, toSeries } from "./series";
import { openSource, type Source, tailOf } from "./source";
import { isStore } from "./stores";
import { readFinalList } from "./tables/finals";
import type { Log, LogSeries, Reading, ReadLogOptions, Request } from "./types";

/** How the note that names the other metrics starts. */
const ALSO_LOGGED = "Also logged, and read when --metric names them: ";

/** The notes that bear on a verdict. */
export const doubtsOf = ({ notes }: Log) => notes.filter((note) => !note.startsWith(ALSO_LOGGED));

/**
 * The series in a training log, a tracker's store, a list of final values, or a folder of runs. Throws an
 * InputError that names the cause when the file cannot be read for certain.
 * @example readLog("out/trainer_state.json").series.map(({ name }) => name)
 */
export function readLog(file: string, { metric, x, pattern }: ReadLogOptions = {}): Log {
  return readRequested({ file, metric, x, pattern, notes: [] });
}

export function readRequested(request: Request): Log {
  const reading = readPath(request);
  const series = reading.runs.flatMap((run) => run.series);
  const notes = [...new Set(request.notes)];
  if (series.length === 0) throw refusal(request, ["it has no values to read.", ...notes].join(" "));
  if (reading.others?.length) notes.push(`${ALSO_LOGGED}${reading.others.map(quote).join(", ")}.`);
  return {
    file: request.file,
    ...reading,
    series: reading.axis === "final" ? gatherFinals(series) : series,
    notes,
  };
}

function readPath(request: Request): Reading {
  const { file, notes } = request;
  if (isStudyFolder(file))
    return readFolder(request, join(file, "runs"), { only: listStudyRuns(file, notes) });
  if (isFolder(file) && !request.oneRun) return readFolder(request, file);
  if (isFolder(file) || isStore(file)) return readTracked(request);
  const source = openSource(request);
  const document = request.pattern === undefined ? asJson(source) : undefined;
  if (document === undefined) return readText(source);
  if (isDriverFile(document)) return readFolder(request, dirname(file), { given: document });
  if (!isRunSummary(document)) return readJson(source, document);
  // A summary alone has a loss at its own last step only, which other runs may not share.
  const curve = withExtension(file, ".csv");
  if (curve !== file && withExtension(curve, ".json") === file && existsSync(curve))
    return readPath({ ...request, file: curve });
  return {
    format: "yardstick",
    axis: "step",
    runs: [addSummary(file, { name: null, series: [], lr: NO_POINTS }, document, notes)],
  };
}

function readFolder(request: Request, dir: string, options?: FolderOptions): Reading {
  const { runs, imported } = readRunFolder(dir, options);
  if (runs.length === 0 && !options && isStore(dir)) return readTracked(request);
  const failures = imported.failures.map(({ name, status, message }) => `${name} ${status}: ${message}`);
  request.notes.push(...imported.notes, ...failures);
  if (runs.length > 0) return { format: "run-folder", axis: "step", runs };
  const cure = "Name a log file, a tracker's folder, or a folder of NAME.csv and NAME.json.";
  throw refusal(request, [`no run in this folder has losses. ${cure}`, ...failures].join("\n  "));
}

function readText(source: Source): Reading {
  checkLines(source.file, source.blocks());
  const reading =
    source.pattern === undefined
      ? (readJsonLines(source) ?? readWithStepColumn(source) ?? readLines(source) ?? readWithoutSteps(source))
      : readPrinted(source, compilePattern(source.pattern));
  if (!reading) throw unreadable(source);
  const crash = crashIn(tailOf(source));
  if (crash) Object.assign(reading.runs.at(-1) ?? {}, { crash });
  return reading;
}

function readWithStepColumn(source: Source): Reading | null {
  const header = findStepHeader(source);
  const reading = header && readDelimited(source, header);
  if (reading?.format !== "yardstick" || reading.runs.length !== 1) return reading;
  return { ...reading, runs: reading.runs.map((run) => addSummaryBeside(source, run)) };
}

function readLines(source: Source): Reading | null {
  const known = findKnownFormat(source);
  const reading = known && readPrinted(source, known);
  if (reading) return reading;
  // A stray line can look like either, so the Trainer's dictionaries must be most of the lines with a step.
  const { format = findBareFormat(source), lines } = findGeneralFormat(source);
  return readPrintedDictionaries(source, lines / 2) ?? (format ? readPrinted(source, format) : null);
}

function readWithoutSteps(source: Source): Reading | null {
  const header = findMetricHeader(source);
  if (header) return readDelimited(source, header);
  return (source.oneRun ? null : readFinalList(source)) ?? readStepless(source);
}

function gatherFinals(finals: LogSeries[]): LogSeries[] {
  return [...new Set(finals.map(({ metric }) => metric))].map((metric) => {
    const own = finals.filter((series) => series.metric === metric);
    const series = toSeries(
      own.map((_, at) => at + 1),
      own.map(({ values }) => values[0] as number),
    );
    return { ...nameSeries(null, metric, series), kind: own[0]?.kind ?? "val" };
  });
}
