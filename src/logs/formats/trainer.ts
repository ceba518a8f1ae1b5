/** The Hugging Face Trainer: `trainer_state.json`, and the dictionaries that it prints. */

import { InputError } from "../../core/errors";
import type { JsonObject } from "../../files/read";
import { count } from "../../stats/words/numbers";
import { isLossName, stepRank } from "../names";
import { isNumber } from "../numbers";
import { readTable } from "../tables/curves";
import { TableBuilder } from "../tables/table";
import type { Reading, Source } from "../types";
import { fieldsOf } from "./json";

interface TrainerRow {
  row: JsonObject;
  place: number;
}

/** The closing row's `train_loss` is the mean over the whole run, not a point of its curve. */
export const isSummary = (row: JsonObject) =>
  "train_runtime" in row || ("total_flos" in row && "train_loss" in row);

export function readTrainerRows(source: Source, rows: TrainerRow[], format: string): Reading {
  const means = rows.filter(({ row }) => "train_loss" in row);
  const lone = means.length === 1 && rows.some(({ row }) => "loss" in row) ? means[0] : undefined;
  const points = rows.filter((entry) => entry !== lone && !isSummary(entry.row));
  if (!points.some(({ row }) => Object.keys(row).some(isLossName))) {
    throw new InputError(
      `${source.file}: the Trainer logged no loss along the way. Lower logging_steps or eval_steps.`,
    );
  }
  const table = new TableBuilder(format === "hf-trainer-state" ? "entry" : "line");
  for (const { row, place } of points) table.add(place, fieldsOf(row));
  const reading = readTable(source, table.build(), format);

  // With logging_nan_inf_filter, on by default, a stretch of NaN losses is logged as 0.
  const training = points.map(({ row }) => row).filter((row) => "loss" in row);
  const dead = training.slice(training.findLastIndex((row) => Number(row.loss) !== 0) + 1);
  const [run] = reading.runs;
  const steps = run?.series.find(({ metric }) => metric === "loss")?.steps;
  if (!run || !steps || dead.length === 0) return reading;
  const onset = steps.at(-dead.length) ?? 0;
  const broken = dead.some((row) => /nan|inf/i.test(String(row.grad_norm)));
  if (broken) run.divergence = { onset, stop: steps.at(-1) as number };
  const meaning = broken
    ? "The gradient norm is not finite, so the run counts as diverged."
    : "Check that the run was healthy.";
  source.notes.push(
    `The loss is exactly 0 from step ${onset}, which is how the Trainer logs NaN. ${meaning}`,
  );
  return reading;
}

const DICTIONARY = /\{['"][^{}]*\}/g;
const FIELD = /['"]([^'"]{1,100})['"]: *(?:'([^']*)'|"([^"]*)"|([\w.]{1,20}\([^()]*\)|[^,}]*))/g;

/** Null if no line has a printed dictionary with a loss. */
export function readPrintedDictionaries(source: Source, lines: string[]): Reading | null {
  const rows: TrainerRow[] = [];
  let cut = 0;
  lines.forEach((line, at) => {
    if (!/loss['"]:/.test(line)) return;
    const found = line.match(DICTIONARY) ?? [];
    if (found.length === 0 && /\{['"](eval_)?loss/.test(line)) cut++;
    for (const text of found) {
      const fields = [...text.matchAll(FIELD)].map(([, name, single, double, bare]) => [
        name,
        single ?? double ?? bare,
      ]);
      const row: JsonObject = Object.fromEntries(fields);
      if (fields.some(([name = "", cell = ""]) => isLossName(name) && isNumber(cell)))
        rows.push({ row, place: at + 1 });
    }
  });
  const hasStep = ({ row }: TrainerRow) => Object.keys(row).some((name) => stepRank(name) !== null);
  const logged = rows.filter((entry) => "epoch" in entry.row || ("loss" in entry.row && hasStep(entry)));
  if (logged.length === 0) return null;
  if (cut > 0) source.notes.push(`Left out ${count(cut, "cut line")}.`);
  if (logged.some(hasStep)) return readTrainerRows(source, rows, "hf-trainer-output");
  return { ...readTrainerRows(source, numberEntries(source, logged), "hf-trainer-output"), axis: "entry" };
}

/**
 * The Trainer prints no step. Its epoch is rounded, so rows share one, and its progress bar goes to
 * another stream, so that it is seldom in order with the rows. Training rows are counted instead.
 */
function numberEntries(source: Source, rows: TrainerRow[]): TrainerRow[] {
  source.notes.push(
    "The Trainer prints no steps, so its logged training losses were counted. trainer_state.json has the steps.",
  );
  const epochs: number[] = [];
  return rows.map(({ row: { epoch, ...row }, place }) => {
    if ("loss" in row) {
      const now = Number(epoch);
      // After a resume the epoch falls back, and so does the count.
      if (now < (epochs.at(-1) ?? now)) epochs.length = epochs.findIndex((earlier) => earlier >= now);
      epochs.push(now);
    }
    return { row: { ...row, step: epochs.length }, place };
  });
}
