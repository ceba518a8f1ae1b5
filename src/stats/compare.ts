import { InputError } from "../core/errors";
import { type Metric, VALIDATION_LOSS } from "../core/metric";
import type { Run } from "../core/results";
import { divergenceOf } from "./divergence";
import { warnOfTwins } from "./guards/twins";
import { isRun, judge } from "./judge";
import { bothSides, mapSides } from "./sides";
import type { Comparison, FinalLoss, Sides } from "./types";
import { putIntoWords } from "./words/verdict";

export interface CompareOptions {
  /** The largest gap that you do not care about, in the metric's unit. Default 0.01, or 2% of the steps to a target. */
  margin?: number;
  /** Runs pair by their seeds. True also pairs those that record none, in the order given; false never pairs. */
  paired?: boolean;
  /** The series to read: each run's `val` or `train`. By default `val`, unless training losses reach further. */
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

/** A provisional verdict on any runs, by default at the last step that the healthy ones have in common. */
export function compareRuns(
  reference: (Run | FinalLoss)[],
  candidate: (Run | FinalLoss)[],
  options: CompareOptions = {},
): Comparison {
  const { margin, paired, metric, step, target, judged = VALIDATION_LOSS } = options;
  const sources = { reference, candidate };
  check(options, bothSides(sources));
  const runs = mapSides(sources, (side) => side.filter(isRun));
  const names = options.names ?? mapSides(runs, (side, name) => side[0]?.arm ?? name);
  const series = metric && (metric === "train_loss" ? "train" : "val");
  const findings = judge(sources, { names, judged, margin, paired, series, step, target });
  const marked = mapSides(runs, (side) =>
    side.map((run) => ({ ...run, divergence: divergenceOf(run, judged) })),
  );
  findings.warnings.push(...warnOfTwins(marked.candidate, marked.reference));
  return putIntoWords(findings);
}

function check({ margin, step, target }: CompareOptions, sources: (Run | FinalLoss)[]): void {
  if (margin !== undefined && !(Number.isFinite(margin) && margin > 0)) {
    throw new InputError(`The margin must be a positive number, such as 0.01, not ${margin}.`);
  }
  if (step !== undefined && !(Number.isFinite(step) && step > 0)) {
    throw new InputError(`The step must be a positive number, such as 1000, not ${step}.`);
  }
  if (target !== undefined && !Number.isFinite(target)) {
    throw new InputError(`The target must be a number, such as 3.28, not ${target}.`);
  }
  if (step !== undefined && target !== undefined) throw new InputError("Give a step or a target, not both.");
  const bare = sources.find((source) => !isRun(source));
  if (bare && (target !== undefined || (step !== undefined && !sources.some(isRun)))) {
    throw new InputError(
      `A step or a target needs curves, but ${bare.label} is only a final value. Give the logs.`,
    );
  }
}
