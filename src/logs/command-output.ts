/** The metrics that a user's command left behind. */

import { type Run, toSeries } from "../core/results";
import { lapseOf, withoutFillers } from "./blanks";
import { findNamed, loggedIn, trainingLoss } from "./compare/pick-series";
import { bare, type LogRun, type LogSeries } from "./log";
import { quote } from "./messages";
import { about, generalKind, spoken } from "./names";
import type { Ending } from "./printed/crash";
import { commandLogs, endingOfFile } from "./read";

/** `val` is the metric asked for, and empty if that is nowhere. */
export interface CommandOutput extends Ending, Pick<Run, "val" | "train" | "lr" | "notes"> {
  /** The name of every series seen. */
  found: string[];
}

const endsWith = (name: string, end: string) => spoken(name).endsWith(` ${spoken(end)}`);

/** Its own name, or `val_loss` for any validation loss. A longer name counts if it ends so and is not from training. */
function findMetric(run: LogRun, metric: string): LogSeries | undefined {
  const fits = ({ metric: name, kind }: LogSeries) =>
    generalKind(metric) || spoken(name) === spoken(metric) || (kind !== "train" && endsWith(name, metric));
  const found = findNamed(run, metric).filter(fits);
  return found.length === 1 ? found[0] : undefined;
}

/** Looks in metrics.jsonl, else in any log or store under the folder, else in what the command printed. */
export function readCommandOutput(folder: string, printedLog: string, metric: string): CommandOutput {
  const found = new Set<string>();
  const refusals: string[] = [];
  const ending = endingOfFile(printedLog);
  for (const log of commandLogs({ metric }, folder, printedLog, refusals)) {
    for (const name of log.runs.flatMap((run) => loggedIn({ log, run }))) found.add(name);
    const runs = log.runs.filter((run) => findMetric(run, metric));
    const run = runs.at(-1);
    const series = run && findMetric(run, metric);
    if (!run || !series) continue;
    // The file that was written for us is never passed over in silence.
    const notes = [...refusals.filter((why) => why.includes("metrics.jsonl: ")), ...log.notes];
    const [name, logged] = [quote(series.metric), loggedIn({ log, run })];
    if (runs.length > 1) notes.push(`It logged ${runs.length} runs, of which the last was read.`);
    if (spoken(series.metric) !== spoken(metric)) notes.push(`${name} was read as ${quote(metric)}.`);
    const rival = logged.find((one) => about(one).kind === "val" && endsWith(one, series.metric));
    if (rival) notes.push(`${name} is judged, not the ${quote(rival)} that it also gave.`);
    const judged = withoutFillers(series, notes);
    const train = log.axis === "final" ? undefined : trainingLoss(run);
    const val = log.axis === "final" ? toSeries([1], judged.values) : bare(judged);
    const crash = lapseOf(run, judged) ?? lapseOf(run, train);
    return { val, train: bare(train), lr: bare(run.lr), crash, ...ending, found: [...found], notes };
  }
  // Most files that cannot be read are no logs.
  const notes = refusals.filter((why) => /metrics\.jsonl: |\bline \d+|at step/.test(why));
  return { val: bare(), train: bare(), lr: bare(), ...ending, found: [...found], notes };
}
