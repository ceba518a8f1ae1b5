/** Doubts that the healthy runs' curves raise. */

import type { Metric } from "../../core/metric";
import type { Run, Series } from "../../core/results";
import { hasLearned, scanExcursions } from "../divergence";
import { between, lastCommonStep, lastStep, type SeriesName, TRAIN_WINDOW, valueAt } from "../series";
import { bothSides } from "../sides";
import type { Doubt, Sides, Warning } from "../types";
import { metricLabel } from "../words/metric";
import { figure, list, whole } from "../words/numbers";

/** Learning rates within this share of each other are the same, printed with few digits. */
const RATE_TOLERANCE = 0.01;

/** How the runs were read. */
interface Reading {
  /** What the runs' `val` and `train` hold. */
  judged: Metric;
  trained: Metric;
  series: SeriesName;
  step: number | null;
  planned?: Sides<number> | "last";
  deliberate?: boolean;
  /** Some of the values come from a list. */
  mixed: boolean;
}

export function warnOfRuns(sides: Sides<Run[]>, reading: Reading): Doubt[] {
  const { step, planned, deliberate, trained } = reading;
  const runs = bothSides(sides);
  return [
    ...(planned === "last" ? [sides.reference, sides.candidate].flatMap(warnOfEarlyEnds) : []),
    ...(step === null || planned ? [] : warnOfLengths(runs, step)),
    ...(step === null || deliberate ? [] : warnOfSchedules(runs, step)),
    ...(step === null ? [] : warnOfLogging(runs, step, reading)),
    ...[sides.reference, sides.candidate].flatMap(warnOfDuplicates),
    ...(trained.better === "lower" && !trained.assumed ? warnOfSpikes(runs) : []),
    ...warnOfNoLearning(runs, reading),
  ];
}

/** A script may stop early by design, so such a run still counts. */
function warnOfEarlyEnds(runs: Run[]): Warning[] {
  const end = ({ val }: Run): number => val.steps.at(-1) ?? 0;
  const longest = Math.max(...runs.map(end));
  const early = runs
    .filter((run) => end(run) < longest)
    .map((run) => `${run.label} (step ${whole(end(run))})`);
  if (early.length === 0) return [];
  const message =
    `Ended early, as another run of the arm goes on to step ${whole(longest)}: ${list(early)}. ` +
    "Each run is judged at its last value. If the script does not stop early by design, read the run's log.";
  return [{ code: "unequal-lengths", message }];
}

function warnOfLengths(runs: Run[], step: number): Warning[] {
  const ends = runs.map(lastStep);
  if (new Set(ends).size < 2) return [];
  const message =
    `The runs have unequal lengths, from ${whole(Math.min(...ends))} to ${whole(Math.max(...ends))} steps, ` +
    `so their final values cannot be compared. They are compared at step ${whole(step)}.` +
    (runs.every(({ lr }) => lr.steps.length > 0)
      ? ""
      : " Not all log a learning rate: if it decays towards each run's end, that favours the shorter runs.");
  return [{ code: "unequal-lengths", message }];
}

function warnOfSchedules(runs: Run[], end: number): Warning[] {
  const [first, ...others] = runs.filter(({ lr }) => lr.steps.length > 0);
  if (!first) return [];
  for (const other of others) {
    const { steps, values } = between(other.lr, Number.NEGATIVE_INFINITY, end);
    for (let index = 0; index < steps.length; index++) {
      const [step, lr] = [steps[index] as number, values[index] as number];
      const expected = first.lr.steps[index] === step ? first.lr.values[index] : valueAt(first.lr, step);
      if (expected == null || !(Math.abs(lr - expected) > RATE_TOLERANCE * Math.max(lr, expected))) continue;
      const message =
        `The learning-rate schedules differ: at step ${whole(step)}, ${first.label} has ${figure(expected)} ` +
        `and ${other.label} has ${figure(lr)}. The gap may come from that.`;
      return [{ code: "different-schedules", message }];
    }
  }
  return [];
}

function warnOfLogging(runs: Run[], step: number, { series, judged, mixed }: Reading): Warning[] {
  const averaged = series === "train" ? runs : [];
  const windows = averaged.map(({ train }) => between(train, step - TRAIN_WINDOW, step).steps.join());
  const validated = lastCommonStep(averaged, "val");
  const doubts = [
    new Set(windows).size > 1 &&
      "The runs logged training loss at different steps, so their means cover different batches.",
    validated !== null &&
      `Training loss was compared, not validation loss, which the runs last share at step ${whole(validated)}.`,
    mixed &&
      runs.length > 0 &&
      `Listed values are compared with the logs' ${series === "train" ? "training loss" : metricLabel(judged.name)} at ` +
        `step ${whole(step)}. Check that the list holds the same metric at the same step.`,
  ];
  return doubts.flatMap((message) => (message ? [{ code: "different-logging", message }] : []));
}

function warnOfDuplicates(runs: Run[]): Doubt[] {
  const seen = new Map<string, Run>();
  const copies = runs.flatMap((run) => {
    const { label, pairKey, train, val } = run;
    const curves = JSON.stringify(
      [train, val].map(({ values }) => [values.length, values.reduce((a, b) => a + b, 0)]),
    );
    const alike = train.steps.length + val.steps.length > 2 ? seen.get(curves) : undefined;
    const original =
      seen.get(`seed ${pairKey}`) ?? (alike && isSame(train, alike.train) && isSame(val, alike.val) && alike);
    if (original) return [`${label} repeats ${original.label}`];
    if (pairKey !== null) seen.set(`seed ${pairKey}`, run);
    seen.set(curves, run);
    return [];
  });
  const allSame = copies.length === runs.length - 1;
  // For a command, that has its own warning.
  if (copies.length === 0 || (allSame && runs[0]?.command)) return [];
  const message = `Not every run is a new seed: ${list(copies)}. That makes the noise look smaller than it is.`;
  const veto = allSame ? `all runs of ${runs[0]?.arm} are the same run` : undefined;
  return [{ code: "duplicate-runs", message, veto }];
}

function isSame(a: Series, b: Series): boolean {
  return a.values.length === b.values.length && a.values.every((value, index) => value === b.values[index]);
}

function warnOfSpikes(runs: Run[]): Warning[] {
  const spiked = runs.flatMap(({ label, train }) => {
    const onsets = scanExcursions(train).spikes.map(whole);
    return onsets.length > 0 ? [`${label} (step${onsets.length > 1 ? "s" : ""} ${list(onsets)})`] : [];
  });
  if (spiked.length === 0) return [];
  return [{ code: "spike", message: `The training loss spiked and recovered in ${list(spiked)}.` }];
}

function warnOfNoLearning(runs: Run[], { judged, trained }: Reading): Warning[] {
  const flat = runs.filter(({ train, val }) => {
    const signs = [hasLearned(train, trained, 10), hasLearned(val, judged, 3)];
    return signs.includes(false) && !signs.includes(true);
  });
  if (flat.length === 0) return [];
  const message =
    `Never learned: ${list(flat.map(({ label }) => label))}. Such a run ends no better than its first logged steps, ` +
    "and still counts. Check the learning rate and the data: two arms that learn nothing look equivalent.";
  return [{ code: "never-learned", message }];
}
