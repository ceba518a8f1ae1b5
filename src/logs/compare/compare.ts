import { InputError } from "../../core/errors";
import type { Metric } from "../../core/metric";
import type { Results } from "../../core/results";
import { type CompareOptions, compareRuns } from "../../stats/compare";
import { bothSides, mapSides } from "../../stats/sides";
import type { Comparison, Sides } from "../../stats/types";
import { quote } from "../messages";
import { toResults } from "../runs";
import { describeChoices, doubtLogs, withoutSharedSeeds } from "./doubts";
import { type Entry, isListed, nameSides, readEntries } from "./entries";

export interface CompareLogsOptions {
  /** The reference's logs. Each is a run, a list of final values, or `FILE#PATTERN` for runs within a file or folder. */
  ref: string[];
  candidate: string[];
  /** A series' name or a pattern for it; `val_loss` and `train_loss` work for every format. */
  metric?: string;
  /** The candidate's series, where it is not the reference's. */
  candidateMetric?: string;
  /** Which way the metric is better, where its name does not say. */
  better?: "higher" | "lower";
  /** The largest gap that you do not care about, in the metric's unit. Default 0.01, or 2% of the steps to a target. */
  margin?: number;
  /** The two sides' runs share their seeds, in the order given. Runs that record a seed pair by it anyway. */
  paired?: boolean;
  /** Compare at this step, not at the last common one. */
  step?: number;
  /** Compare the steps at which each side's mean curve reaches this value. */
  target?: number;
  /** A regular expression with named groups, for printed logs of no known format. */
  pattern?: string | RegExp;
  /** What to call the reference and the candidate. */
  names?: readonly string[] | Sides<string>;
}

export interface LogComparison {
  comparison: Comparison;
  /** The runs that have curves, as a study of two arms, for figures and frames. */
  results: Results;
}

/**
 * A verdict from logs made elsewhere, by default at the last step that they have in common. Needs no Python.
 * @example compareLogs({ ref: ["runs.csv#adamw*"], candidate: ["runs.csv#lion*"] }).comparison
 */
export function compareLogs(options: CompareLogsOptions): LogComparison {
  const {
    ref,
    candidate,
    metric,
    candidateMetric = metric,
    better,
    margin,
    paired,
    step,
    target,
    pattern,
  } = options;
  if (ref.length === 0 || candidate.length === 0)
    throw new InputError("Give at least one log for each side.");
  if (better !== undefined && better !== "higher" && better !== "lower") {
    throw new InputError(`better must be "higher" or "lower", not ${JSON.stringify(better)}.`);
  }
  const given = options.names && checkNames(options.names);
  const asked = { reference: { metric, pattern }, candidate: { metric: candidateMetric, pattern } };
  const entries = readEntries({ reference: ref, candidate }, asked, better);
  const names = given ?? nameSides(entries);
  mapSides(entries, (side, name) => side.map(({ run }) => Object.assign(run, { arm: names[name] })));
  const seedDoubts = withoutSharedSeeds(entries);

  const all = bothSides(entries);
  const curves = all.filter((entry) => !isListed(entry));
  const judged = (all.find((entry) => entry.series.metric !== "final_loss") ?? (all[0] as Entry)).metric;
  const sides = mapSides(entries, (side) =>
    side.map((entry) => {
      const { label, pairKey } = entry.run;
      return isListed(entry) ? { label, pairKey, loss: entry.series.values[0] as number } : entry.run;
    }),
  );
  const series = fixedSeries(curves, judged, candidateMetric);
  const comparison = compareRuns(sides.reference, sides.candidate, {
    judged,
    margin,
    names,
    paired: paired || undefined,
    metric: series,
    step,
    target,
  });
  comparison.details.push(...describeChoices(entries, comparison));
  comparison.warnings.push(...seedDoubts, ...doubtLogs(entries, comparison, candidateMetric !== undefined));
  keyPairs(all, comparison);

  const arms = [
    { name: names.reference, reference: null },
    { name: names.candidate, reference: names.reference },
  ];
  // The plan's margin is in the metric's unit, where that of a race to a target is in steps.
  const results = toResults(
    "logs",
    arms,
    curves.map(({ run }) => run),
    { ...judged, margin: (target === undefined && margin) || null },
  );
  return { comparison, results };
}

function checkNames(names: readonly string[] | Sides<string>): Sides<string> {
  const [reference, candidate, ...more] = "reference" in names ? [names.reference, names.candidate] : names;
  if (reference?.trim() && candidate?.trim() && reference !== candidate && more.length === 0)
    return { reference, candidate };
  throw new InputError("Give two different names: the reference's, then the candidate's.");
}

/** Figures pair runs by their keys, which runs that were paired in order lack. */
function keyPairs(entries: Entry[], { pairs }: Comparison): void {
  const runs = new Map(entries.map(({ run }) => [run.label, run]));
  for (const [at, { reference, candidate }] of pairs.entries()) {
    const partners = [reference, candidate].flatMap((label) => runs.get(label) ?? []);
    if (partners.some(({ pairKey }) => pairKey === null))
      for (const run of partners) run.pairKey = String(at);
  }
}

/** Undefined leaves the choice between validation and training loss to the rule. */
function fixedSeries(curves: Entry[], judged: Metric, asked: string | undefined): CompareOptions["metric"] {
  const [validation, training] = [curves.find(({ val }) => val), curves.find(({ val }) => !val)];
  if (asked === undefined && judged.name === "val_loss") {
    return curves.some(({ severalTrains }) => severalTrains) ? "val_loss" : undefined;
  }
  if (!validation || !training) return training ? "train_loss" : "val_loss";
  throw new InputError(
    `${quote(validation.series.metric)} is a validation series in ${validation.run.label}, but ${quote(training.series.metric)} is a training series in ${training.run.label}. Give val_loss or train_loss as the metric.`,
  );
}
