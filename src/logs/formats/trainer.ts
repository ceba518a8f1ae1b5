/** The Hugging Face Trainer: `trainer_state.json`, and the dictionaries that it prints. */

import type { JsonObject } from "../../files/read";
import { count } from "../../stats/words/numbers";
import { refusal } from "../messages";
import { isLossName, isMetricName, stepRank } from "../names";
import { isNumber } from "../numbers";
import { linesOf, type Source } from "../source";
import { readTable } from "../tables/read";
import { toRow } from "../tables/table";
import type { Reading } from "../types";

interface TrainerRow {
  row: JsonObject;
  line: number;
}

/** The closing row's `train_loss` is the mean over the whole run, not a point of its curve. */
export const isSummary = (row: JsonObject) =>
  "train_runtime" in row || ("total_flos" in row && "train_loss" in row);

export function readTrainerRows(source: Source, rows: TrainerRow[], format: string): Reading {
  const means = rows.filter(({ row }) => "train_loss" in row);
  const lone = means.length === 1 && rows.some(({ row }) => "loss" in row) ? means[0] : undefined;
  const points = rows.filter((entry) => entry !== lone && !isSummary(entry.row));
  if (!points.some(({ row }) => Object.keys(row).some(isMetricName))) {
    throw refusal(source, "the Trainer logged no loss along the way. Lower logging_steps or eval_steps.");
  }
  const table = points.map(({ row, line }) => toRow(row, line));
  const placeName = format === "hf-trainer-state" ? "entry" : "line";
  const reading = readTable(source, { format, placeName, rows: () => table });

  // With logging_nan_inf_filter, on by default, a stretch of NaN losses is logged as 0.
  const training = points.map(({ row }) => row).filter((row) => "loss" in row);
  const dead = training.slice(training.findLastIndex((row) => Number(row.loss) !== 0) + 1);
  const run = reading.runs.at(-1);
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

/** A line of the block under `***** eval metrics *****`, the only place where a closing evaluation is printed. */
const CLOSING = /(?:^|\s)(epoch|eval_\w+) += +(\S+) *$/;

/** Null unless at least `fewest` lines have a printed dictionary with a loss. */
export function readPrintedDictionaries(source: Source, fewest: number): Reading | null {
  const rows: TrainerRow[] = [];
  let [line, cut] = [0, 0];
  let closing: JsonObject | undefined;
  for (const printed of linesOf(source)) {
    line++;
    if (printed.includes("*****")) {
      closing = /\* eval metrics \*/.test(printed) ? {} : undefined;
      if (closing) rows.push({ row: closing, line });
    }
    const [, name, value] = (closing && CLOSING.exec(printed)) ?? [];
    if (closing && name) closing[name] = value;
    if (!/loss['"]:/.test(printed)) continue;
    const found = printed.match(DICTIONARY) ?? [];
    if (found.length === 0 && /\{['"](eval_)?loss/.test(printed)) cut++;
    for (const text of found) {
      const fields = [...text.matchAll(FIELD)].map(([, name, single, double, bare]) => [
        name,
        single ?? double ?? bare,
      ]);
      const row: JsonObject = Object.fromEntries(fields);
      if (fields.some(([name = "", cell = ""]) => isLossName(name) && isNumber(cell)))
        rows.push({ row, line });
    }
  }
  const hasStep = ({ row }: TrainerRow) => Object.keys(row).some((name) => stepRank(name) !== null);
  const logged = rows.filter((entry) => "epoch" in entry.row || ("loss" in entry.row && hasStep(entry)));
  if (logged.length < Math.max(fewest, 1)) return null;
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
  return rows.map(({ row: { epoch, ...row }, line }) => {
    if ("loss" in row) {
      const now = Number(epoch);
      // After a resume the epoch falls back, and so does the count.
      if (now < (epochs.at(-1) ?? now)) epochs.length = epochs.findIndex((earlier) => earlier >= now);
      epochs.push(now);
    }
    return { row: { ...row, step: epochs.length }, line };
  });
}
