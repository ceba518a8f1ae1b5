/** Tells a log's format by its content, never by its name. */

import { existsSync } from "node:fs";
import { InputError } from "../errors";
import { readFinalList } from "./finals";
import { readDelimited } from "./formats/delimited";
import { findLossHeader, findStepHeader } from "./formats/header";
import { damagedJson, parseJson } from "./formats/json";
import { readPrinted } from "./formats/printed";
import { readJson, readJsonLines } from "./formats/records";
import { addSummary, addSummaryBeside, isRunSummary, withExtension } from "./formats/run-files";
import { readPrintedDictionaries } from "./formats/trainer";
import { checkLines } from "./limits";
import { quote } from "./messages";
import { NO_POINTS } from "./series";
import { withoutCutNumber } from "./source";
import type { Reading, Source } from "./types";

/** The text as one JSON document, or undefined. */
export function asJson(source: Source): unknown {
  return /^\s*[[{]/.test(source.text) ? parseJson(source.text) : undefined;
}

export function readSource(source: Source, document: unknown): Reading {
  if (isRunSummary(document)) {
    const run = addSummary(source.file, { name: null, series: [], lr: NO_POINTS }, document);
    const curve = withExtension(source.file, ".csv");
    if (existsSync(curve)) source.notes.push(`This is a run's summary: its training loss is in ${curve}.`);
    return { format: "yardstick", axis: "step", runs: [run] };
  }
  if (document !== undefined) return readJson(source, document);
  if (/^\s*(\{\s*\n\s*"|\[\s*[[{]|\{[^\n]*"log_history")/.test(source.text.slice(0, 10_000))) {
    // A header such as `[[rank 0]]` or a printed configuration can open a text log in the same way.
    if (/"(log_history|stages|global_step)"/.test(source.text) || !/loss(?!")/.test(source.text))
      throw damagedJson(source.file);
  }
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

function readLines(source: Source): Reading | null {
  // Notes count only if the file turns out to be such a log.
  const attempt = withoutCutNumber({ ...source, notes: [] });
  const lines = attempt.text.split("\n");
  const reading = readPrinted(attempt, lines) ?? readPrintedDictionaries(attempt, lines);
  if (reading) source.notes.push(...attempt.notes);
  return reading;
}

function readWithoutSteps(source: Source): Reading | null {
  const header = findLossHeader(source.text);
  return header ? readDelimited(source, header) : readFinalList(source);
}
