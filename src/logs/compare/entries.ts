/** The runs picked for a comparison, each with its chosen series and what was noted on the way. */

import { realpathSync } from "node:fs";
import { InputError } from "../../core/errors";
import type { Metric } from "../../core/metric";
import type { Run } from "../../core/results";
import { bothSides, mapSides } from "../../stats/sides";
import type { Sides } from "../../stats/types";
import { listedRun } from "../../verdict/compare";
import { lapseOf } from "../blanks";
import type { LogSeries, ReadLogOptions } from "../log";
import { listNames, quote } from "../messages";
import { toRun } from "../runs";
import { describe, labelRuns, type Picked, pickRuns } from "./pick-runs";
import { type Choice, metricOf, pickSeries } from "./pick-series";

export interface Entry extends Picked, Choice {
  /** `val`, else `train`, and what it measures. */
  series: LogSeries;
  metric: Metric;
  /** The run as the statistics take it. */
  result: Run;
  notes: string[];
}

type SideOptions = ReadLogOptions & { better?: Metric["better"] };

export const isCurve = ({ log }: Entry) => log.axis !== "final";

export function readEntries(files: Sides<string[]>, options: Sides<SideOptions>): Sides<Entry[]> {
  const picks = pickRuns(files, options);
  const labels = labelRuns(bothSides(picks));
  const entries = mapSides(picks, (side, name) =>
    side.map((picked): Entry => {
      const [{ log, run }, { metric, better }] = [picked, options[name]];
      const notes = [...log.notes];
      const { train, val } = pickSeries(picked, metric, notes);
      const series = (val ?? train) as LogSeries;
      const result = toRun(run, labels.get(run) as string, train, val);
      // The last 100 epochs or entries are often the whole run.
      if (log.axis !== "step") result.trainIsMean = true;
      if (log.axis === "final")
        Object.assign(result, listedRun({ ...result, loss: series.values[0] as number }, result.arm));
      return { ...picked, train, val, series, metric: metricOf(series, log, better), notes, result };
    }),
  );
  const all = bothSides(entries);
  const ends = new Set(entries.reference.map(({ series }) => series.steps.at(-1)));
  const usual = ends.size === 1 ? entries.reference[0]?.series.steps : undefined;
  for (const { run, result, train, val } of all)
    result.crash ??= lapseOf(run, val, usual) ?? lapseOf(run, train, usual);

  refuseOnBothSides(entries);
  const unknown = all.find(({ metric }) => metric.assumed)?.series.metric;
  const why = "does not say whether higher or lower is better. Give --better higher or --better lower.";
  if (unknown !== undefined) throw new InputError(`The name ${quote(unknown)} ${why}`);
  refuseMixed(
    all.filter(isCurve),
    ({ run, log }) => run.x ?? log.axis,
    "The logs count different things, so they share no step. Name a column that all have with --x, or give lists of final losses.",
  );
  // A list of bare numbers does not say what they are.
  refuseMixed(
    all.filter((entry) => isCurve(entry) || entry.series.metric !== "final_loss"),
    ({ metric }) => `${metric.unit ?? "no unit"}, ${metric.better} is better`,
    "The logs measure different things. Name series that match with --metric and --candidate-metric, or convert one side.",
  );
  return entries;
}

function refuseMixed(entries: Entry[], what: (entry: Entry) => string, why: string): void {
  const kinds = new Map(entries.map((entry) => [what(entry), entry]));
  const shown = [...kinds].map(([kind, { result, series }]) => `${result.label}, ${series.metric}: ${kind}`);
  if (shown.length > 1) throw new InputError(`${why}${listNames(shown)}`);
}

/** It would pull the gap towards zero. Two series of one run may be compared. */
function refuseOnBothSides({ reference, candidate }: Sides<Entry[]>): void {
  const keyOf = ({ log, run, series }: Entry) => [realpathSync(log.file), run.name, series.metric].join("\n");
  const references = new Set(reference.map(keyOf));
  const twice = candidate.find((entry) => references.has(keyOf(entry)));
  const cure = "A pattern such as adamw* also matches adamw8bit: narrow it, or name the runs.";
  if (twice) throw new InputError(`${describe(twice)} is on both sides. ${cure}`);
}
