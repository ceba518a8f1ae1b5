/** The metrics that a user's command left behind. */

import { NO_POINTS, type Series } from "../core/results";
import { lapseOf, withoutFillers } from "./blanks";
import { findNamed, trainingLoss } from "./compare/pick-series";
import { quote } from "./messages";
import { about, generalKind, spoken } from "./names";
import type { Ending } from "./printed/crash";
import { commandLogs, endingOfFile } from "./read";
import { bare } from "./runs";
import { toSeries } from "./series";
import type { Log, LogRun, LogSeries } from "./types";

export interface CommandOutput extends Ending {
  /** The metric asked for; empty if it is nowhere. */
  val: Series;
  train: Series;
  lr: Series;
  /** The file or folder that `val` is from. */
  source: string | null;
  /** The name of every series seen. */
  found: string[];
  notes: string[];
}

/** Its own name, or `val_loss` for any validation loss. A longer name counts if it ends so and is not from training. */
function findMetric(run: LogRun, metric: string): LogSeries | undefined {
  const found = findNamed(run, metric).filter(
    (one) =>
      generalKind(metric) ||
      spoken(one.metric) === spoken(metric) ||
      (one.kind !== "train" && spoken(one.metric).endsWith(` ${spoken(metric)}`)),
  );
  return found.length === 1 ? found[0] : undefined;
}

function toOutput(log: Log, metric: string): Omit<CommandOutput, "found"> | undefined {
  const runs = log.runs.filter((run) => findMetric(run, metric));
  const run = runs.at(-1);
  const series = run && findMetric(run, metric);
  if (!run || !series) return undefined;
  const { notes } = log;
  if (runs.length > 1) notes.push(`It logged ${runs.length} runs, of which the last was read.`);
  if (spoken(series.metric) !== spoken(metric))
    notes.push(`${quote(series.metric)} was read as ${quote(metric)}.`);
  const validated = [...run.series.map((one) => one.metric), ...(log.others ?? [])].find(
    (name) => about(name).kind === "val" && spoken(name).endsWith(` ${spoken(series.metric)}`),
  );
  if (validated)
    notes.push(`${quote(series.metric)} is judged, not the ${quote(validated)} that it also gave.`);
  const isFinal = log.axis === "final";
  const val = withoutFillers(series, notes);
  const train = isFinal ? undefined : trainingLoss(run);
  return {
    val: isFinal ? toSeries([1], [...series.values]) : bare(val),
    train: bare(train),
    crash: lapseOf(run, val) ?? lapseOf(run, train),
    lr: run.lr,
    source: log.file,
    notes,
  };
}

/** Looks in metrics.jsonl, else in any log or store under the folder, else in what the command printed. */
export function readCommandOutput(folder: string, printedLog: string, metric: string): CommandOutput {
  const found = new Set<string>();
  const refusals: string[] = [];
  const ending = endingOfFile(printedLog);
  for (const log of commandLogs({ metric }, folder, printedLog, refusals)) {
    for (const name of [...log.series.map((one) => one.metric), ...(log.others ?? [])]) found.add(name);
    const output = toOutput(log, metric);
    // The file that was written for us is never passed over in silence.
    const passed = refusals.filter((why) => why.includes("metrics.jsonl: "));
    if (output) return { ...output, ...ending, found: [...found], notes: [...passed, ...output.notes] };
  }
  // Most files that cannot be read are no logs.
  const notes = refusals.filter((why) => /metrics\.jsonl: |\bline \d+|at step/.test(why));
  return {
    val: NO_POINTS,
    train: NO_POINTS,
    lr: NO_POINTS,
    source: null,
    ...ending,
    found: [...found],
    notes,
  };
}
