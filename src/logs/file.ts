/** Tells a log's format by its content, never by its name. */

import { InputError } from "../core/errors";
import { withoutCutNumber } from "./cut";
import { readDelimited } from "./formats/delimited";
import { readFinalList } from "./formats/final-list";
import { findLossHeader, findStepHeader } from "./formats/header";
import { damagedJson, parseJson } from "./formats/json";
import { readPrinted } from "./formats/printed";
import { readJson, readJsonLines } from "./formats/records";
import { addSummary, addSummaryBeside, isRunSummary } from "./formats/run-files";
import { readPrintedDictionaries } from "./formats/trainer";
import { checkLines } from "./limits";
import { quote } from "./messages";
import { NO_POINTS } from "./series";
import type { Reading, Source } from "./types";

/** Without the comment lines above, or the Markdown fence around, JSON that was pasted from elsewhere. */
const jsonBody = ({ text }: Source) =>
  text.replace(/^(?:[ \t\n]|(?:\/\/|#|```).*\n){1,1000}/, "").replace(/\n```\s*$/, "");

/** The text as one JSON document, or undefined. */
export function asJson(source: Source): unknown {
  const body = jsonBody(source);
  return /^[[{]/.test(body) ? parseJson(body) : undefined;
}

/** Text logs can open with a printed configuration, but they go on to name a loss outside quotes. */
function isDamagedJson(source: Source): boolean {
  const body = jsonBody(source);
  const opensAsJson = /^(\{ *\n\s*"|\[\s*([[{"]|[\d.]+,)|\{.*"log_history")/.test(body.slice(0, 10_000));
  return opensAsJson && (body.includes('"log_history"') || !/loss(?!\w*")/i.test(body));
}

export function readSource(source: Source, document: unknown): Reading {
  if (isRunSummary(document)) {
    const run = addSummary(source.file, { name: null, series: [], lr: NO_POINTS }, document, source.notes);
    return { format: "yardstick", axis: "step", runs: [run] };
  }
  if (document !== undefined) return readJson(source, document);
  if (isDamagedJson(source)) throw damagedJson(source.file);
  checkLines(source.file, source.text);
  const reading =
    readJsonLines(source) ?? readWithStepColumn(source) ?? readLines(source) ?? readWithoutSteps(source);
  if (reading) return reading;
  const first = /\S.*/.exec(source.text)?.[0] ?? "";
  throw new InputError(
    `${source.file}: no losses were found. It starts with ${quote(first)}. Give a table with a header that names a step and a loss, a training log with both on a line, or one final loss a line.`,
  );
}

function readWithStepColumn(source: Source): Reading | null {
  const header = findStepHeader(source.text);
  if (!header) return null;
  const reading = readDelimited(source, header);
  const [run, ...others] = reading.runs;
  if (reading.format !== "yardstick" || !run || others.length > 0) return reading;
  return { ...reading, runs: [addSummaryBeside(source, run)] };
}

/** A stray line can look like either kind of printed log, so the reading with more points wins. */
function readLines(source: Source): Reading | null {
  const whole = withoutCutNumber({ ...source, notes: [] });
  const lines = whole.text.split("\n");
  const attempts = [readPrinted, readPrintedDictionaries].flatMap((read) => {
    const notes = [...whole.notes];
    const reading = read({ ...whole, notes }, lines);
    const series = reading?.runs.flatMap((run) => run.series) ?? [];
    return reading
      ? [{ reading, notes, points: series.reduce((sum, { steps }) => sum + steps.length, 0) }]
      : [];
  });
  const [best] = attempts.sort((a, b) => b.points - a.points);
  for (const note of best?.notes ?? []) source.notes.push(note);
  return best?.reading ?? null;
}

function readWithoutSteps(source: Source): Reading | null {
  const header = findLossHeader(source.text);
  return header ? readDelimited(source, header) : readFinalList(source);
}
