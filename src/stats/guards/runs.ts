import type { Run, Series } from "../../core/results";
import { detectSpikes } from "../divergence";
import { type Endpoint, lastHeldOutStep } from "../endpoint";
import { bothSides, type Entry, healthyRuns } from "../entries";
import { between, lastStep, TRAIN_WINDOW, valueAt } from "../series";
import type { Sides, Warning } from "../types";
import { figure, list, whole } from "../words/numbers";

/** Learning rates within this share of each other are the same rate, printed with few digits. */
const RATE_TOLERANCE = 0.01;

/** Doubts that the healthy runs' curves raise. */
export function warnOfRuns(entries: Sides<Entry[]>, endpoint: Endpoint | null): Warning[] {
  const runs = healthyRuns(bothSides(entries));
  const placed = endpoint ? [warnOfLengths, warnOfSchedules, warnOfLogging] : [];
  return [
    ...placed.flatMap((warn) => warn(runs, endpoint as Endpoint)),
    ...warnOfMixedSources(bothSides(entries), endpoint),
    ...warnOfDuplicates(healthyRuns(entries.reference)),
    ...warnOfDuplicates(healthyRuns(entries.candidate)),
    ...warnOfSpikes(runs),
  ];
}

function warnOfLengths(runs: Run[], { step }: Endpoint): Warning[] {
  const ends = runs.map(lastStep);
  if (new Set(ends).size < 2) return [];
  const message =
    `The runs have unequal lengths, from ${whole(Math.min(...ends))} to ${whole(Math.max(...ends))} steps, ` +
    `so their final losses cannot be compared. They are compared at step ${whole(step)}.` +
    (runs.every(({ lr }) => lr.steps.length > 0)
      ? ""
      : " Not all log a learning rate: if it decays towards each run's end, that favours the shorter runs.");
  return [{ code: "unequal-lengths", message }];
}

function warnOfSchedules(runs: Run[], { step: end }: Endpoint): Warning[] {
  const [first, ...others] = runs.filter(({ lr }) => lr.steps.length > 0);
  if (!first) return [];
  for (const other of others) {
    const { steps, values } = between(other.lr, Number.NEGATIVE_INFINITY, end);
    for (let index = 0; index < steps.length; index++) {
      const [step, rate] = [steps[index] as number, values[index] as number];
      const expected = first.lr.steps[index] === step ? first.lr.values[index] : valueAt(first.lr, step);
      if (expected == null || !(Math.abs(rate - expected) > RATE_TOLERANCE * Math.max(rate, expected)))
        continue;
      const message =
        `The learning-rate schedules differ: at step ${whole(step)}, ${first.label} has ${figure(expected)} ` +
        `and ${other.label} has ${figure(rate)}. The gap may come from that.`;
      return [{ code: "different-schedules", message }];
    }
  }
  return [];
}

function warnOfLogging(runs: Run[], { metric, step }: Endpoint): Warning[] {
  if (metric !== "train_loss") return [];
  const windows = runs.map(({ train }) => between(train, step - TRAIN_WINDOW, step).steps.join());
  const heldOut = lastHeldOutStep(runs);
  const doubts = [
    new Set(windows).size > 1 &&
      "The runs logged training loss at different steps, so their means cover different batches.",
    heldOut !== null &&
      `Training loss was compared, not held-out loss, which the runs last share at step ${whole(heldOut)}.`,
  ];
  return doubts.flatMap((message) => (message ? [{ code: "different-logging", message }] : []));
}

function warnOfMixedSources(entries: Entry[], endpoint: Endpoint | null): Warning[] {
  if (!endpoint || entries.every(({ run }) => run)) return [];
  const kind = endpoint.metric === "val_loss" ? "held-out" : "training";
  const message =
    `Listed losses are compared with the logs' ${kind} loss at step ${whole(endpoint.step)}. ` +
    "Check that the list holds the same loss at the same step.";
  return [{ code: "different-logging", message }];
}

function warnOfDuplicates(runs: Run[]): Warning[] {
  const copies = runs.flatMap((run, index) => {
    const original = runs.slice(0, index).find((other) => isSameSeed(run, other));
    return original ? [`${run.label} repeats ${original.label}`] : [];
  });
  if (copies.length === 0) return [];
  const message = `Not every run is a new seed: ${list(copies)}. That makes the noise look smaller than it is.`;
  return [{ code: "duplicate-runs", message }];
}

function isSameSeed(a: Run, b: Run): boolean {
  if (a.pairKey !== null && a.pairKey === b.pairKey) return true;
  return a.train.steps.length + a.val.steps.length > 2 && isSame(a.train, b.train) && isSame(a.val, b.val);
}

function isSame(a: Series, b: Series): boolean {
  return a.values.length === b.values.length && a.values.every((value, index) => value === b.values[index]);
}

function warnOfSpikes(runs: Run[]): Warning[] {
  const spiked = runs.flatMap(({ label, train }) => {
    const onsets = detectSpikes(train).map(whole);
    return onsets.length > 0 ? [`${label} (step${onsets.length > 1 ? "s" : ""} ${list(onsets)})`] : [];
  });
  if (spiked.length === 0) return [];
  return [{ code: "spike", message: `The training loss spiked and recovered in ${list(spiked)}.` }];
}
