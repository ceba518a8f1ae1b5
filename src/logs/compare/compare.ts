import { InputError } from "../../core/errors";
import type { Metric } from "../../core/metric";
import type { Results } from "../../core/results";
import type { SeriesName } from "../../stats/series";
import { bothSides, mapSides, SIDES } from "../../stats/sides";
import type { Comparison, Sides } from "../../stats/types";
import { distinct } from "../../stats/words/numbers";
import { type CompareOptions, compareSides } from "../../verdict/compare";
import type { ReadLogOptions } from "../log";
import { quote } from "../messages";
import { toResults, toRun } from "../runs";
import { type Entry, isCurve, readEntries } from "./entries";
import { armsOf, describeChoices, notesOn, withoutSharedSeeds } from "./notes";

export interface CompareLogsOptions extends Omit<CompareOptions, "judged">, ReadLogOptions {
  /** The reference's logs. Each is a run, a list of final values, or `FILE#PATTERN` for runs within a file or folder. */
  ref: string[];
  candidate: string[];
  /** The candidate's series, where it is not the reference's. */
  candidateMetric?: string;
  /** Which way the metric is better, where its name does not say. */
  better?: "higher" | "lower";
  /** What to call the reference and the candidate. */
  names?: readonly string[];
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
  const { ref, candidate, metric, candidateMetric = metric, better, margin, target } = options;
  if (ref.length === 0 || candidate.length === 0)
    throw new InputError("Give at least one log for each side.");
  if (better !== undefined && better !== "higher" && better !== "lower")
    throw new InputError(`better must be "higher" or "lower", not ${JSON.stringify(better)}.`);
  const asked = { reference: options, candidate: { ...options, metric: candidateMetric } };
  const entries = readEntries({ reference: ref, candidate }, asked);
  const names = nameSides(entries, options.names);
  const notes = [...withoutSharedSeeds(entries), ...notesOn(entries, candidateMetric !== undefined)];

  const all = bothSides(entries);
  const curves = all.filter(isCurve);
  const judged = (all.find((entry) => entry.series.metric !== "final_loss") ?? (all[0] as Entry)).metric;
  const runs = mapSides(entries, (side) => {
    const lost = distinct(side.flatMap(({ lost = [] }) => lost)).map((run) => toRun(run, run.name ?? ""));
    return [...side.map(({ result }) => result), ...lost];
  });
  for (const side of SIDES) for (const run of runs[side]) run.arm = names[side];
  const series = fixedSeries(curves, judged, candidateMetric);
  const comparison = compareSides(runs, { names, series, notes }, { ...options, judged });
  comparison.details.push(...describeChoices(all, comparison));
  keyPairs(all, comparison);

  const arms = [
    { name: names.reference, reference: null },
    { name: names.candidate, reference: names.reference },
  ];
  // The plan's margin is in the metric's unit, where that of a race to a target is in steps.
  const planned = { ...judged, margin: (target === undefined && margin) || null };
  const drawn = curves.map(({ result }) => result);
  return { comparison, results: toResults("logs", arms, drawn, planned) };
}

/** As given, else the arms' own names where the logs record them. */
function nameSides(entries: Sides<Entry[]>, given?: readonly string[]): Sides<string> {
  const own = SIDES.map((side) => armsOf(entries[side])).map((arms) => (arms.length > 1 ? "" : arms[0]));
  const [reference, candidate, ...more] = given ?? own;
  if (reference?.trim() && candidate?.trim() && reference !== candidate && more.length === 0)
    return { reference, candidate };
  if (given) throw new InputError("Give two different names: the reference's, then the candidate's.");
  return { reference: "reference", candidate: "candidate" };
}

/** Figures pair runs by their keys, which runs that were paired in order lack. */
function keyPairs(entries: Entry[], { pairs }: Comparison): void {
  const runs = new Map(entries.map(({ result }) => [result.label, result]));
  for (const [at, { reference, candidate }] of pairs.entries()) {
    const partners = [reference, candidate].flatMap((label) => runs.get(label) ?? []);
    if (partners.some(({ pairKey }) => pairKey === null))
      for (const run of partners) run.pairKey = String(at);
  }
}

/** Undefined leaves it to the statistics, which take the validation loss if any run has one. */
function fixedSeries(curves: Entry[], judged: Metric, asked: string | undefined): SeriesName | undefined {
  const [validation, training] = [curves.find(({ val }) => val), curves.find(({ val }) => !val)];
  if (asked === undefined && judged.name === "val_loss") return undefined;
  if (!validation || !training) return training ? "train" : "val";
  throw new InputError(
    `${quote(validation.series.metric)} is a validation series in ${validation.result.label}, but ${quote(training.series.metric)} is a training series in ${training.result.label}. Give val_loss or train_loss as the metric.`,
  );
}
