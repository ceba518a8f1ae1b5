import { InputError } from "../core/errors";
import type { Metric } from "../core/metric";
import type { Run } from "../core/results";
import { isRun, mapSides } from "./entries";
import { warnOfTwins } from "./guards/twins";
import { judge } from "./judge";
import type { Comparison, FinalLoss, Sides } from "./types";
import { putIntoWords } from "./words/verdict";

/** In nats: about 1% of perplexity. */
export const DEFAULT_MARGIN = 0.01;

export interface CompareOptions {
  /** The largest gap that you do not care about, in nats. Default 0.01. */
  margin?: number;
  /** True pairs the runs in the order given, and false never pairs. By default, runs pair by seed. */
  paired?: boolean;
  /** By default held-out loss, if all runs have it at their last common step; else training loss. */
  metric?: "val_loss" | "train_loss";
  /** What the values are, with their direction and unit. By default a loss in nats. */
  judged?: Metric;
  /** Compare at this step, not at the last common one. */
  step?: number;
  /** Compare the steps at which each side's mean curve reaches this value. The margin is then in steps. */
  target?: number;
  /** What to call the sides. By default, their runs' arms. */
  names?: Sides<string>;
}

/** A provisional verdict on any runs, at the last step that the healthy ones have in common. */
export function compareRuns(
  reference: (Run | FinalLoss)[],
  candidate: (Run | FinalLoss)[],
  { margin = DEFAULT_MARGIN, paired, metric, names }: CompareOptions = {},
): Comparison {
  if (!(Number.isFinite(margin) && margin > 0)) {
    throw new InputError(`The margin must be a positive number of nats, such as 0.01, not ${margin}.`);
  }
  const runs = mapSides({ reference, candidate }, (side) => side.filter(isRun));
  names ??= {
    reference: runs.reference[0]?.arm ?? "reference",
    candidate: runs.candidate[0]?.arm ?? "candidate",
  };
  const findings = judge({ reference, candidate }, { names, margin, paired, metric });
  const warnings = [...findings.warnings, ...warnOfTwins(runs.candidate, runs.reference)];
  return putIntoWords({ ...findings, warnings });
}
