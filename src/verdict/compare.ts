import { difference } from "d3-array";
import { WAIVABLE } from "../core/checks";
import { InputError } from "../core/errors";
import { type Metric, VALIDATION_LOSS } from "../core/metric";
import { newRun, type Run } from "../core/results";
import { divergenceOf } from "../stats/divergence";
import { measure } from "../stats/measure";
import type { Design } from "../stats/reading";
import { bothSides, mapSides, type Sides } from "../stats/sides";
import type { Comparison, FinalLoss } from "../stats/types";
import { whole } from "../stats/words/numbers";
import { comparisonOf } from "./comparison";
import { judge } from "./judge";

const NO_STUDY = { study: null, trials: { reference: [], candidate: [] }, searches: [], looks: [], past: [] };

export interface CompareOptions {
  /** The largest gap that you do not care about, in the metric's unit. By default it suits the metric. */
  margin?: number;
  /** Runs pair by their seeds. True also pairs those that record none, in the order given; false never pairs. */
  paired?: boolean;
  /** What the values are, with their direction and unit. By default a loss in nats. */
  judged?: Metric;
  /** Compare at this step, not at the last common one. */
  step?: number;
  /** Compare each run's last value, whatever its step. */
  at?: "end";
  /** Compare the steps at which each side's mean curve reaches this value. The margin is then in steps. */
  target?: number;
  /** The codes of checks that are not to block the answer. */
  accept?: string[];
}

/** A provisional verdict on any runs, by default at the last step that the healthy ones have in common. */
export function compareRuns(
  reference: (Run | FinalLoss)[],
  candidate: (Run | FinalLoss)[],
  options: CompareOptions = {},
): Comparison {
  const runs = mapSides({ reference, candidate }, (side, arm) =>
    side.map((source) => ("train" in source ? newRun(source) : listedRun(source, arm))),
  );
  return compareSides(runs, { names: mapSides(runs, (side, name) => side[0]?.arm ?? name) }, options);
}

export function listedRun({ label, loss, pairKey = null }: FinalLoss, arm: string): Run {
  const val = { steps: Float64Array.of(0), values: Float64Array.of(loss) };
  return newRun({ label, arm, pairKey, val, listed: true });
}

/** The same, with what the reader of the logs knows: the sides' names, the series to read, and its notes. */
export function compareSides(
  given: Sides<Run[]>,
  { names, series, notes = [] }: Pick<Design, "names" | "series"> & { notes?: string[] },
  options: CompareOptions,
): Comparison {
  const fault = findFault(options, bothSides(given));
  if (fault) throw new InputError(fault);
  const { margin = null, paired, step, at, target, judged = VALIDATION_LOSS, accept = [] } = options;
  const finished = mapSides(given, (side) =>
    side.map((run) => {
      const divergence = divergenceOf(run, judged, series === "train" ? judged : VALIDATION_LOSS);
      if (!divergence || divergence.onset <= (step ?? Infinity)) return { ...run, divergence };
      return { ...run, divergence: null, crash: `diverged later, at step ${whole(divergence.onset)}` };
    }),
  );
  const measured = measure(finished, { names, judged, margin, paired, series, at: step ?? at, target });
  return comparisonOf(judge({ ...measured, ...NO_STUDY, names, finished, notes }, accept));
}

function findFault({ margin, step, at, target, accept = [] }: CompareOptions, runs: Run[]) {
  if (margin !== undefined && !(Number.isFinite(margin) && margin > 0))
    return `The margin must be a positive number, such as 0.01, not ${margin}.`;
  if (step !== undefined && !(Number.isFinite(step) && step > 0))
    return `The step must be a positive number, such as 1000, not ${step}.`;
  if (target !== undefined && !Number.isFinite(target))
    return `The target must be a number, such as 3.28, not ${target}.`;
  if (at !== undefined && at !== "end") return `at must be "end", not ${at}. For a step, give step.`;
  if ([step, at, target].filter((one) => one !== undefined).length > 1)
    return "Give a step, a target or the end: only one of them.";
  const [unknown] = difference(accept, WAIVABLE);
  if (unknown !== undefined)
    return `"${unknown}" is no check that can be accepted. Choose from ${WAIVABLE.join(", ")}.`;
  const bare = runs.find((run) => run.listed);
  if (bare && (target !== undefined || (step !== undefined && runs.every((run) => run.listed))))
    return `A step or a target needs curves, but ${bare.label} is only a final value. Give the logs.`;
}
