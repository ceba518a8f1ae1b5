/** Tells a log's format by its content, never by its name. */

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { Plan } from "../core/plan";
import { isTrial, pairKeyOf } from "../core/tasks";
import { isFolder } from "../files/read";
import { count } from "../stats/words/numbers";
import { findBlowUp } from "../store/attempts";
import { readVital } from "../store/files";
import { finderOf } from "../store/store";
import { lapseOf, withoutFillers } from "./blanks";
import { readDelimited } from "./formats/delimited";
import { asJson, readJson, readJsonLines } from "./formats/json";
import { readFinalList } from "./formats/list";
import {
  groupBy,
  joinReadings,
  type Log,
  type LogRun,
  type LogSeries,
  type Reading,
  type ReadLogOptions,
  type Request,
  renamed,
} from "./log";
import { attempt, quote, refusal } from "./messages";
import { byName, generalKind, namedLike, seedInLabel } from "./names";
import { findRunLogs, placesToLook } from "./places";
import { type Ending, endingOf } from "./printed/crash";
import { findGeneralFormat } from "./printed/general";
import { compilePattern, unreadable } from "./printed/pattern";
import { readPrinted, readStepless } from "./printed/read";
import { findKnownFormat } from "./printed/trainers";
import { addSummary, addSummaryBeside, isDriverFile, isRunSummary, readRunFolder } from "./run-files";
import { checkLines, openSource, type Source } from "./source";
import { isStore, readTracked } from "./stores";

/**
 * The series in a training log, a tracker's store, a list of final values, or a folder of runs. Throws an
 * InputError that names the cause when the file cannot be read for certain.
 * @example readLog("out/trainer_state.json").series.map(({ name }) => name)
 */
export function readLog(file: string, { metric, x, pattern }: ReadLogOptions = {}): Log {
  const log = readRequested({ file, metric, x, pattern, notes: [] });
  const endsInNaN = ({ series }: LogRun) => series.some(({ values }) => Number.isNaN(values.at(-1)));
  for (const run of log.runs.filter((one) => !endsInNaN(one)))
    for (const lapse of run.series.flatMap((one) => lapseOf(run, one) ?? [])) log.notes.push(`${lapse}.`);
  if (log.others?.length)
    log.notes.push(`Also logged, and read when --metric names them: ${log.others.map(quote).join(", ")}.`);
  return log;
}

/** With only the notes that bear on a verdict. */
export function readRequested(request: Request): Log {
  const reading = readPath(request);
  const all = reading.runs.flatMap((run) => run.series);
  const series = reading.axis === "final" ? gatherFinals(all) : all;
  const notes = [...new Set(request.notes)];
  if (series.length === 0) throw refusal(request, ["it has no values to read.", ...notes].join(" "));
  return { ...reading, file: request.file, series, notes };
}

function readPath(request: Request): Reading {
  const { file, notes } = request;
  if (isFolder(join(file, "runs")) && existsSync(join(file, "plan.json"))) return readStudy(request);
  if (isFolder(file) && !request.oneRun) return readFolder(request, file);
  if (isFolder(file) || isStore(file)) return readTracked(request);
  const source = openSource(request);
  const document = request.pattern === undefined ? asJson(source) : undefined;
  if (document === undefined) return readText(source);
  if (isDriverFile(document)) return readFolder(request, dirname(file), document);
  if (!isRunSummary(document)) return readJson(source, document);
  // A summary alone has a loss at its own last step only, which other runs may not share.
  const curve = file.replace(/\.json$/, ".csv");
  if (curve !== file && existsSync(curve)) return readPath({ ...request, file: curve });
  const run = addSummary(file, { name: null, series: [] }, document, notes);
  return { format: "yardstick", axis: "step", runs: [run] };
}

/** A command's logs, best first. Why a file could not be read is added to `refusals`. */
export function* commandLogs(options: ReadLogOptions, out: string, printed: string, refusals: string[]) {
  for (const file of placesToLook(out, printed)) {
    const log = attempt(refusals, () => readRequested({ ...options, file, notes: [], oneRun: true }));
    if (log) yield log;
  }
}

const isNamed = (metric: string) => (one: LogSeries) =>
  namedLike([one.metric], metric)[0] || one.kind === generalKind(metric);

/** The last run in the first of a command's logs that has the metric. */
function readCommand(request: Request, metric: string, out: string, printed: string): Reading {
  for (const log of commandLogs({ ...request, metric }, out, printed, [])) {
    const run = log.runs.findLast(({ series }) => series.some(isNamed(metric)));
    if (!run) continue;
    request.notes.push(...log.notes);
    return { ...log, runs: [{ ...renamed(run, null), ...endingOfFile(printed) }] };
  }
  throw refusal({ file: printed }, `the command gave no ${quote(metric)}. Name another with --metric.`);
}

export const endingOfFile = (file: string): Ending =>
  attempt([], () => endingOf(openSource({ file, notes: [], oneRun: true }).tail)) ?? {};

/** A study's finished runs. Its `runs/` also keeps those of earlier settings, and unfinished ones. */
function readStudy(request: Request): Reading {
  const plan = readVital(join(request.file, "plan.json"), Plan, "Restore it, or name the runs/ folder.");
  const [{ tasks, metrics }, { find }] = [plan as Plan, finderOf([request.file])];
  const trials = tasks.filter(isTrial).sort((a, b) => byName(a.name, b.name));
  const lost: LogRun[] = [];
  const earlier = (out: string, printed: string, name: string) => {
    const log = attempt([], () => readCommand({ ...request, notes: [] }, name, out, printed));
    const series = log?.runs[0]?.series.find(isNamed(name));
    return series && withoutFillers(series, []);
  };
  const parts = trials.flatMap((task) => {
    const { record, damage, file, attempts = [] } = find(task) ?? {};
    if (damage) request.notes.push(`${task.name} is damaged, and was left out: ${damage}.`);
    const failure = record?.status === "failed" ? record : record?.attempts?.find(({ diverged }) => diverged);
    const blowUp = findBlowUp(attempts, metrics[0], earlier);
    const crash =
      damage ?? (failure && (failure.diverged ? "diverged" : `failed: ${failure.cause}`)) ?? blowUp;
    if (crash) lost.push({ name: task.name, arm: task.arm, role: task.role, series: [], crash });
    if (!file || record?.status !== "ok") return [];
    const read = (notes: string[]) =>
      task.kind === "run"
        ? readPath({ ...request, file: file("csv"), notes })
        : readCommand({ ...request, notes }, request.metric ?? metrics[0].name, file("out"), file("log"));
    return { name: task.name, read, arm: task.arm, role: task.role, pairKey: pairKeyOf(task) };
  });
  const lacking = trials.length - parts.length;
  if (lacking > 0)
    request.notes.push(`${count(lacking, "planned run")} ${lacking === 1 ? "has" : "have"} no result.`);
  return { ...joinReadings(request, parts), format: "run-folder", lost };
}

function readFolder(request: Request, dir: string, given?: unknown): Reading {
  const { runs, ...folder } = readRunFolder(dir, given);
  const isOther = runs.length === 0 && !given;
  if (isOther && isStore(dir)) return readTracked(request);
  const parts = (isOther ? findRunLogs(dir) : []).map(({ name, file }) => {
    const read = (notes: string[]) => readPath({ ...request, file, notes });
    return { name, read, pairKey: seedInLabel(name) };
  });
  if (parts.length > 0) return { ...joinReadings(request, parts), format: "run-folder" };
  const failures = folder.failures.map(({ name, status, message }) => `${name} ${status}: ${message}`);
  request.notes.push(...folder.notes, ...failures);
  if (runs.length > 0) return { format: "run-folder", axis: "step", runs };
  const cure = "Name the log files, a tracker's folder, or a folder with a metrics.jsonl for each run.";
  throw refusal(request, [`no run in this folder has losses. ${cure}`, ...failures].join("\n  "));
}

/** A table is never read as a printed log. */
function readAnyText(source: Source): Reading | null {
  const table = readJsonLines(source) ?? readDelimited(source);
  if (table?.format === "yardstick" && table.runs.length === 1)
    table.runs = table.runs.map((run) => addSummaryBeside(source, run));
  if (table) return table;
  for (const find of source.x === "row" ? [] : [findKnownFormat, findGeneralFormat]) {
    const format = find(source);
    const reading = format && readPrinted(source, format);
    if (reading) return reading;
  }
  return (source.oneRun ? null : readFinalList(source)) ?? readStepless(source);
}

function readText(source: Source): Reading {
  if (!source.oneRun) checkLines(source);
  const { pattern } = source;
  const reading = pattern === undefined ? readAnyText(source) : readPrinted(source, compilePattern(pattern));
  if (!reading) throw unreadable(source);
  if (reading.axis !== "final" || reading.runs.length === 1)
    Object.assign(reading.runs.at(-1) ?? {}, endingOf(source.tail));
  return reading;
}

function gatherFinals(finals: LogSeries[]): LogSeries[] {
  return [...groupBy(finals, ({ metric }) => metric)].map(([metric, own]) => {
    const values = Float64Array.from(own, (one) => one.values[0] as number);
    return { name: metric, metric, kind: own[0].kind, steps: values.map((_, at) => at + 1), values };
  });
}
