/** The runs picked for a comparison, each with its chosen series and what was noted on the way. */

import { realpathSync } from "node:fs";
import { InputError } from "../../core/errors";
import type { Metric } from "../../core/metric";
import type { Run } from "../../core/results";
import { bothSides, mapSides } from "../../stats/sides";
import type { Sides } from "../../stats/types";
import { listedRun } from "../../verdict/compare";
import { lapseOf } from "../blanks";
import { listNames, quote } from "../messages";
import { toRun } from "../runs";
import type { Axis, LogSeries, ReadLogOptions } from "../types";
import { describe, labelRuns, type Picked, pickRuns } from "./pick-runs";
import { type Choice, metricOf, pickSeries } from "./pick-series";

export interface Entry extends Choice {
  picked: Picked;
  /** `val`, else `train`, and what it measures. */
  series: LogSeries;
  metric: Metric;
  run: Run;
  notes: string[];
}

export const COUNTS: Record<Axis, string> = {
  step: "steps",
  epoch: "epochs",
  entry: "log entries",
  final: "nothing",
};

export const isListed = ({ picked }: Entry) => picked.log.axis === "final";

export function readEntries(
  files: Sides<string[]>,
  options: Sides<ReadLogOptions>,
  better?: Metric["better"],
): Sides<Entry[]> {
  const picks = pickRuns(files, options);
  const labels = labelRuns(bothSides(picks));
  const entries = mapSides(picks, (side, name) =>
    side.map((picked): Entry => {
      const notes = [...picked.log.notes];
      const choice = pickSeries(picked, options[name].metric, notes);
      const series = (choice.val ?? choice.train) as LogSeries;
      const metric = metricOf(series, picked.log, better);
      const run = toRun(picked.run, labels.get(picked.run) as string, choice);
      // The last 100 epochs or entries are often the whole run.
      if (picked.log.axis !== "step") run.trainIsMean = true;
      if (picked.log.axis === "final")
        Object.assign(run, listedRun({ ...run, loss: series.values[0] as number }, run.arm));
      return { ...choice, picked, series, metric, notes, run };
    }),
  );
  refuseOnBothSides(entries);
  const ends = new Set(entries.reference.map(({ series }) => series.steps.at(-1)));
  const [closing] = ends.size === 1 ? ends : [];
  for (const { run, picked, train, val } of bothSides(entries))
    run.crash ??= lapseOf(picked.run, val, closing) ?? lapseOf(picked.run, train, closing);
  const unknown = bothSides(entries).find(({ metric }) => metric.assumed);
  if (unknown) {
    throw new InputError(
      `The name ${quote(unknown.series.metric)} does not say whether higher or lower is better. Give --better higher or --better lower.`,
    );
  }
  refuseMixed(
    bothSides(entries).filter((entry) => !isListed(entry)),
    ({ picked: { run, log } }) => run.x ?? log.axis,
    "The logs count different things, so they share no step. Name a column that all have with --x, or give lists of final losses.",
  );
  // A list of bare numbers does not say what they are.
  refuseMixed(
    bothSides(entries).filter((entry) => !(isListed(entry) && entry.series.metric === "final_loss")),
    ({ metric }) => `${metric.unit ?? "no unit"}, ${metric.better} is better`,
    "The logs measure different things. Name series that match with --metric and --candidate-metric, or convert one side.",
  );
  return entries;
}

function refuseMixed(entries: Entry[], what: (entry: Entry) => string, why: string): void {
  const kinds = new Map(entries.map((entry) => [what(entry), entry]));
  if (kinds.size < 2) return;
  const shown = [...kinds].map(([kind, { run, series }]) => `${run.label}, ${series.metric}: ${kind}`);
  throw new InputError(`${why}${listNames(shown)}`);
}

/** It would pull the gap towards zero. Two series of one run may be compared. */
function refuseOnBothSides(entries: Sides<Entry[]>): void {
  const keyOf = ({ picked: { log, run }, series }: Entry): string =>
    [realpathSync(log.file), run.name, series.metric].join("\n");
  const references = new Set(entries.reference.map(keyOf));
  const twice = entries.candidate.find((entry) => references.has(keyOf(entry)));
  if (twice) {
    throw new InputError(
      `${describe(twice.picked)} is on both sides. A pattern such as adamw* also matches adamw8bit: narrow it, or name the runs.`,
    );
  }
}

/** The arms' own names where the logs record them. */
export function nameSides(entries: Sides<Entry[]>): Sides<string> {
  const { reference, candidate } = mapSides(entries, (side) => {
    const arms = new Set(side.map(({ picked }) => picked.run.arm));
    return arms.size === 1 ? [...arms][0] : undefined;
  });
  if (reference && candidate && reference !== candidate) return { reference, candidate };
  return { reference: "reference", candidate: "candidate" };
}
