/** The metrics that a user's command left behind. */

import { readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import type { Series } from "../core/results";
import { isFolder } from "../files/places";
import { findNamed, trainingLoss, withoutFillers } from "./compare/pick-series";
import { attempt, quote } from "./messages";
import { generalKind, kindOf, spoken } from "./names";
import { crashIn } from "./printed/crash";
import { doubtsOf, readRequested } from "./read";
import { NO_POINTS, toSeries } from "./series";
import { openSource, tailOf } from "./source";
import { isStore } from "./stores";
import type { Log, LogRun, LogSeries } from "./types";

export interface CommandOutput {
  /** The metric asked for; empty if it is nowhere. */
  val: Series;
  train: Series;
  lr: Series;
  /** The file or folder that `val` is from. */
  source: string | null;
  /** The name of every series seen. */
  found: string[];
  notes: string[];
  /** The fatal error in which its printed output ends. */
  crash?: string;
}

const LOG_FILE = /\.(jsonl?|ndjson|csv|tsv|log|txt|out)(\.gz)?$/i;
/** What libraries save beside a model, where a number is a setting and a word may be `loss`. */
const NO_LOG = /config|tokenizer|vocab|merges|tokens|args|params|requirements|metadata|\.index\.json$/i;

/** Tables before printed text. Of several checkpoints' `trainer_state.json`, the final one, else the latest. */
function* placesToLook(folder: string, printedLog: string): Generator<string> {
  const names = isFolder(folder) ? (readdirSync(folder, { recursive: true }) as string[]) : [];
  if (names.includes("metrics.jsonl")) yield join(folder, "metrics.jsonl");
  const checkpointOf = (name: string) =>
    Number(/checkpoint-(\d+)/.exec(name)?.[1] ?? Number.MAX_SAFE_INTEGER);
  const logs = names.filter(
    (name) => name !== "metrics.jsonl" && LOG_FILE.test(name) && !NO_LOG.test(basename(name)),
  );
  const states = logs.filter((name) => basename(name) === "trainer_state.json");
  const [state] = states.sort((a, b) => checkpointOf(b) - checkpointOf(a));
  // A checkpoint's state lacks what was logged after it, which a store has.
  const isFinal = state !== undefined && !/checkpoint-\d/.test(state);
  if (isFinal) yield join(folder, state);
  if (names.length > 0 && isStore(folder)) yield folder;
  if (state && !isFinal) yield join(folder, state);
  const order = (name: string) =>
    [/\.(jsonl|ndjson|csv|tsv)/i, /\.json/i, /./].findIndex((kind) => kind.test(name));
  for (const name of logs
    .filter((one) => !states.includes(one))
    .sort()
    .sort((a, b) => order(a) - order(b))) {
    if (statSync(join(folder, name), { throwIfNoEntry: false })?.isFile()) yield join(folder, name);
  }
  yield printedLog;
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
  const notes = doubtsOf(log);
  if (runs.length > 1) notes.push(`It logged ${runs.length} runs, of which the last was read.`);
  if (spoken(series.metric) !== spoken(metric))
    notes.push(`${quote(series.metric)} was read as ${quote(metric)}.`);
  const validated = [...run.series.map((one) => one.metric), ...(log.others ?? [])].find(
    (name) => kindOf(name) === "val" && spoken(name).endsWith(` ${spoken(series.metric)}`),
  );
  if (validated)
    notes.push(`${quote(series.metric)} is judged, not the ${quote(validated)} that it also gave.`);
  const isFinal = log.axis === "final";
  const { steps, values } = isFinal ? toSeries([1], [...series.values]) : withoutFillers(series, notes);
  const train = (isFinal ? undefined : trainingLoss(run)) ?? NO_POINTS;
  return {
    val: { steps, values },
    train: { steps: train.steps, values: train.values },
    lr: run.lr,
    source: log.file,
    notes,
  };
}

/** Looks in metrics.jsonl, else in any log or store under the folder, else in what the command printed. */
export function readCommandOutput(folder: string, printedLog: string, metric: string): CommandOutput {
  const found = new Set<string>();
  const refusals: string[] = [];
  const crash = attempt([], () => crashIn(tailOf(openSource({ file: printedLog, notes: [] }))));
  for (const file of placesToLook(folder, printedLog)) {
    const log = attempt(refusals, () => readRequested({ file, metric, notes: [], oneRun: true }));
    for (const name of [...(log?.series.map((one) => one.metric) ?? []), ...(log?.others ?? [])])
      found.add(name);
    const output = log && toOutput(log, metric);
    // The file that was written for us is never passed over in silence.
    const passed = refusals.filter((why) => why.includes("metrics.jsonl: "));
    if (output) return { ...output, crash, found: [...found], notes: [...passed, ...output.notes] };
  }
  // Most files that cannot be read are no logs.
  const notes = refusals.filter((why) => /metrics\.jsonl: |\bline \d+|at step/.test(why));
  return { val: NO_POINTS, train: NO_POINTS, lr: NO_POINTS, source: null, crash, found: [...found], notes };
}
