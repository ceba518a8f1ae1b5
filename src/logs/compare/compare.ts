import { InputError } from "../../core/errors";
import type { Results } from "../../core/results";
import { type CompareOptions, compareRuns } from "../../stats/compare";
import { bothSides, mapSides } from "../../stats/entries";
import type { Comparison, FinalLoss, Sides } from "../../stats/types";
import { quote } from "../messages";
import { toResults } from "../runs";
import { doubtSides, doubtSteps, warnOfNoCommonStep, warnOfNotes } from "./doubts";
import { type Entry, isListed, nameSides, readEntries } from "./entries";

export interface CompareLogsOptions {
  /** The reference's logs. Each is a run, a list of final losses, or `FILE#PATTERN` for runs within a file. */
  ref: string[];
  candidate: string[];
  /** A series' name or a pattern for it; `val_loss` and `train_loss` work for every format. */
  metric?: string;
  /** The largest gap that you do not care about, in nats. Default 0.01. */
  margin?: number;
  /** The two sides' runs share their seeds, in the order given. Runs that record a seed pair by it anyway. */
  paired?: boolean;
}

export interface LogComparison {
  comparison: Comparison;
  /** The runs that have curves, as a study of two arms, for figures and frames. */
  results: Results;
}

/**
 * A verdict from logs made elsewhere, at the last step that they have in common. Needs no Python.
 * @example compareLogs({ ref: ["runs.csv#adamw*"], candidate: ["runs.csv#lion*"] }).comparison
 */
export function compareLogs({ ref, candidate, metric, margin, paired }: CompareLogsOptions): LogComparison {
  if (ref.length === 0 || candidate.length === 0)
    throw new InputError("Give at least one log for each side.");
  const entries = readEntries({ reference: ref, candidate }, metric);
  const names = nameSides(entries);
  for (const { run } of entries.reference) run.arm = names.reference;
  for (const { run } of entries.candidate) run.arm = names.candidate;
  const curves = bothSides(entries).filter((entry) => !isListed(entry));
  const inOrder = paired === true && !shareSeeds(entries);
  const options = { margin, names, paired: inOrder || undefined, metric: fixedMetric(curves, metric) };
  const comparison = compareEntries(entries, options);

  comparison.details.push(...describeChoices(curves, comparison, inOrder));
  comparison.warnings.push(...doubtSides(entries), ...warnOfNotes(bothSides(entries)));

  if (inOrder) mapSides(entries, keyByOrder);
  const arms = [
    { name: names.reference, reference: null },
    { name: names.candidate, reference: names.reference },
  ];
  return {
    comparison,
    results: toResults(
      "logs",
      arms,
      curves.map(({ run }) => run),
      comparison.margin,
    ),
  };
}

/** Figures pair runs by their keys. */
function keyByOrder(side: Entry[]): void {
  for (const [at, { run }] of side.entries()) run.pairKey = String(at);
}

/** Undefined leaves the choice to the rule. */
function fixedMetric(curves: Entry[], metric: string | undefined): CompareOptions["metric"] {
  if (metric === undefined) return curves.some(({ choice }) => choice.severalTrains) ? "val_loss" : undefined;
  const heldOut = curves.find(({ choice }) => choice.val);
  const training = curves.find(({ choice }) => !choice.val);
  if (!heldOut || !training) return heldOut ? "val_loss" : "train_loss";
  throw new InputError(
    `${quote(metric)} is a held-out loss in ${heldOut.run.label}, but a training loss in ${training.run.label}. Give val_loss or train_loss as the metric.`,
  );
}

/** Recorded seeds outrank the order of the files, which a shell sorts as text. */
function shareSeeds(entries: Sides<Entry[]>): boolean {
  const { reference, candidate } = mapSides(entries, (side) => new Set(side.map(({ run }) => run.pairKey)));
  return !reference.has(null) && !candidate.has(null) && [...reference].some((key) => candidate.has(key));
}

function compareEntries(entries: Sides<Entry[]>, options: CompareOptions): Comparison {
  const sides = mapSides(entries, (side) =>
    side.map((entry) => (isListed(entry) ? finalLoss(entry) : entry.run)),
  );
  const comparison = compareRuns(sides.reference, sides.candidate, options);
  const { metric, step, verdict, warnings } = comparison;
  const axis = entries.reference[0]?.picked.log.axis;
  if (step !== null && axis) warnings.push(...doubtSteps(comparison, axis));
  if (step === null && metric !== "final_loss" && verdict !== "diverged") {
    warnings.push(warnOfNoCommonStep(bothSides(entries)));
  }
  return comparison;
}

function finalLoss({ run, choice }: Entry): FinalLoss {
  return { label: run.label, loss: (choice.val ?? choice.train)?.values[0] as number };
}

/** Which series were read and who was paired with whom, so that the user can check both. */
function describeChoices(curves: Entry[], { metric, step, pairs }: Comparison, inOrder: boolean): string[] {
  const read = new Set(
    curves.flatMap(({ choice }) => choice[metric === "train_loss" ? "train" : "val"]?.metric ?? []),
  );
  const partners = pairs.slice(0, 10).map(({ reference, candidate }) => `${candidate} with ${reference}`);
  return [
    ...(step !== null ? [`Series compared: ${[...read].map(quote).join(", ")}.`] : []),
    ...(inOrder && pairs.length > 0 && curves.length > 0
      ? [`Paired in order: ${partners.join(", ")}${pairs.length > 10 ? ", and so on" : ""}.`]
      : []),
  ];
}
