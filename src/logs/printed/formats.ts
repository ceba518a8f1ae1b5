/** How a printed format is declared, and the general formats, which suit any script. */

import { about } from "../names";
import type { Field } from "./fields";

export type Groups = Record<string, string | undefined>;

/** One value on its line. */
export interface Sighting extends Field {
  /** The groups that this line's parts matched, and the latest of each on earlier lines. */
  own: Groups;
  before: Groups;
  /** The step of the last value that had one, and the groups of its line. */
  last: number | undefined;
  placed: Groups;
  /** A validation metric, or the one asked for. */
  isResult: boolean;
}

/**
 * A value's step. `skip` is for what is no measurement, and null for what is left out with a note. A function
 * waits for the step of the next value.
 */
export type Step = number | null | "skip" | ((next: number | undefined) => number);

export interface Format {
  name: string;
  /** Matches a line that only this trainer prints. */
  mark?: RegExp;
  /**
   * Each is cut from the line where it matches, and the labelled numbers in the rest are the line's values. Groups
   * called `name` and `value` give its one value instead, and `step`, `epoch` and `total` are counters.
   */
  parts: RegExp[];
  /** Puts a line in the usual form, before its parts are cut. */
  rewrite?(line: string): string;
  /** By default the line's own. */
  step?(seen: Sighting): Step;
  rename?(name: string, own: Groups): string;
  /** Series to list beside those that every format gives. */
  listed?: RegExp;
  /** The line that gives the run's seed, where other seeds are printed too. */
  seed?: RegExp;
  /** What its steps count, if not steps. */
  x?: string;
  /** In a user's pattern, the groups that are metrics. */
  metrics?: string[];
  lossUnit?: string;
  /** Lines are drawn over each other, as a progress bar's are in any format: the last drawing at a step counts. */
  redrawn?: boolean;
  /** A loss that stands for none, and what to do if there is no other. */
  placeholder?: [text: RegExp, cure: string];
  /** The first line of a block that is not output, and the line that ends it. */
  listing?: [from: RegExp, until: RegExp];
}

export const pattern = (source: string) => new RegExp(source, "i");
/** `1,000` is a thousand, and `1e+06` a million. */
export const COUNT = String.raw`\d{1,3}(?:,\d{3})+(?![\d.])|\d(?:\.\d+)?e\+?\d+|\d+`;
const counter = (names: string) =>
  pattern(
    String.raw`(?<![\w/])(?<counter>${names})['"]?\s{0,20}[:=#]?\s{0,20}\[?\s{0,20}(?<step>${COUNT})(?![\w%]|\.\d)(?:\s{0,20}/\s{0,20}(?<total>\d+))?`,
  );
export const STEP = counter(
  String.raw`global[ _]step|(?!.{0,500}global[ _]step\W{1,9}\d)(?:step|iter(?:ation)?|itr)`,
);
const EPOCH =
  /\b(?:epoch|Train(?=: \d+ \[))['"]?\s{0,20}[:=#]?\s{0,20}[[(]?\s{0,9}(?<epoch>(?<zero>0+(?![\d.]))|\d+(?:\.\d+)?)(?![\d%])(?:\s?\/\s?(?<epochs>\d+))?/i;
/** A tqdm bar, up to its postfix. */
export const BAR =
  /(?:\d{1,3}%\|[^|]{0,300}\| *(?<batch>\d+)\/(?<batches>\d+)|\b(?<count>\d+)it) \[[\d:]+(?:<[^,\]]{0,20})?, +[^,\]]{0,20}/;
const BATCH =
  /(?:\[|\bbatch:? ?\[?|\|(?=[ \d/]{3,30}batches))\s{0,9}(?<batch>\d+)\s{0,9}\/\s{0,9}(?<batches>\d+)/i;

export const toCount = (text: string | undefined) =>
  text ? Number(text) || Number(text.replaceAll(",", "")) : undefined;
export const ownStep = ({ own }: Sighting): Step => toCount(own.step) ?? null;
export const ownOrLast = (seen: Sighting): Step => ownStep(seen) ?? (seen.isResult ? (seen.last ?? 0) : null);

/** Numbers each metric's values, where there is no step. */
export function counting(): (seen: Sighting) => number {
  const counts = new Map<string, number>();
  return ({ name, own }) => {
    const key = `${own.run} ${own.rank} ${own.split} ${name}`;
    return counts.set(key, (counts.get(key) ?? 0) + 1).get(key) as number;
  };
}

/** Beside a batch's loss, that on a line which sums up its epoch is another series. */
const summing = (isBatch: (own: Groups) => unknown) => (name: string, own: Groups) =>
  !isBatch(own) && about(name).kind === "train" && about(name).isMetric ? `${name} (epoch mean)` : name;

export const inBatches = summing((own) => own.batch);

/** `Epoch 2 [400/1200]` is at 1.33 epochs completed. */
export const BY_BATCH: Format = {
  name: "text",
  parts: [/^(?=.*\bepoch\W{1,9}\d)(?=(?<summary>.*(?:loss|acc)|))/i, EPOCH, BAR, BATCH],
  step({ name, own, before, placed, last = 0, isResult }) {
    const epoch = toCount(own.epoch ?? before.epoch);
    if (epoch === undefined) return isResult && !own.batch ? 0 : null;
    const end = epoch + ((own.zero ?? before.zero) ? 1 : 0);
    const isVal = about(name).kind === "val";
    if (!own.batch)
      return isVal ? (next) => (next !== undefined && next > last && next < end ? last : end) : end;
    const step = end - 1 + Number(own.batch) / Number(own.batches);
    // A count of its own shows the progress of an evaluation, not its result.
    if (own.epoch) return isVal && (step < last || /^(val|test) /.test(name)) ? null : step;
    const isSecondCount = last > end - 1 && (placed.batches ?? own.batches) !== own.batches;
    // An epoch that has been summed up is no heading for the count below it.
    return isVal || isSecondCount || before.summary ? null : step;
  },
  rename: inBatches,
  x: "epoch",
};

export const BY_STEP: Format = {
  name: "text",
  parts: [STEP, EPOCH, BAR],
  step(seen) {
    const { own, last, isResult } = seen;
    if (own.step) return ownStep(seen);
    return !own.batch && (isResult || own.epoch) ? (last ?? 0) : null;
  },
  rename: summing((own) => own.step),
};

/** For a counter that the user names, as in `samples=4096 loss=2.5`. */
export const byCounter = (x: string): Format => ({
  name: "text",
  parts: [counter(x.replace(/\W/g, "."))],
  step: ownOrLast,
  x,
});

export const BY_EPOCH: Format = {
  name: "text",
  parts: [EPOCH],
  step: ({ own, before, isResult }) => toCount(own.epoch ?? before.epoch) ?? (isResult ? 0 : null),
  x: "epoch",
};

export const BY_BAR: Format = {
  name: "tqdm",
  parts: [BAR],
  step(seen) {
    const { own, name, last = 0 } = seen;
    const step = toCount(own.batch ?? own.count);
    // Validation has a bar of its own, which shows its progress and not its result.
    if (step !== undefined) return /^(val|test) /.test(name) || (seen.isResult && step < last) ? null : step;
    return ownOrLast(seen);
  },
};

/** `10 | loss 4.5`, `[10/500] loss 4.5`, or with the epoch first, `[2, 500] loss 4.5`. */
export const BY_LEADING_COUNT: Format = {
  name: "text",
  parts: [
    /^\[?(?:(?<epoch>\d+), )?\s{0,9}(?<step>\d{1,9})(?:\s?\/\s?(?<total>\d+)\]?:?|\])?(?=\s{0,9}\|\s{0,9}[a-z]|\s{1,9}[a-z])/i,
  ],
  step: ownOrLast,
};
