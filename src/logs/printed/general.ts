/** The general formats, which suit any script, and the choice between them. */

import { about, isAsked } from "../names";
import type { Line, Source } from "../source";
import { BAR, type Field, isMeasured } from "./fields";
import { counting, type Format, outputOf, ownOrLast, ownStep, parseLine, toCount } from "./format";

type Parsed = ReturnType<typeof parseLine>;

const LINES_SAMPLED = 2000;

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
const BATCH =
  /(?:\[|\bbatch:? ?\[?|\|(?=[ \d/]{3,30}batches))\s{0,9}(?<batch>\d+)\s{0,9}\/\s{0,9}(?<batches>\d+)/i;

/** Beside a batch's loss, that on a line which sums up its epoch is another series. */
const summing = (counter: "batch" | "step") => (name: string, own: Parsed["own"]) =>
  !own[counter] && about(name).kind === "train" && about(name).isMetric ? `${name} (epoch mean)` : name;

export const inBatches = summing("batch");

/** `Epoch 2 [400/1200]` is at 1.33 epochs completed. */
export const BY_BATCH: Format = {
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
  parts: [STEP, EPOCH, BAR],
  step(seen) {
    const { own, last, isResult } = seen;
    if (own.step) return ownStep(seen);
    return !own.batch && (isResult || own.epoch) ? (last ?? 0) : null;
  },
  rename: summing("step"),
};

/** For a counter that the user names, as in `samples=4096 loss=2.5`. */
const byCounter = (x = ""): Format => ({ parts: [counter(x.replace(/\W/g, "."))], step: ownOrLast, x });

const BY_EPOCH: Format = {
  parts: [EPOCH],
  step: ({ own, before, isResult }) => toCount(own.epoch ?? before.epoch) ?? (isResult ? 0 : null),
  x: "epoch",
};

const BY_BAR: Format = {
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
const LEADING_COUNT =
  /^\[?(?:(?<epoch>\d+), )?\s{0,9}(?<step>\d{1,9})(?:\s?\/\s?(?<total>\d+)\]?:?|\])?(?=\s{0,9}\|\s{0,9}[a-z]|\s{1,9}[a-z])/i;
const BY_LEADING_COUNT: Format = { parts: [LEADING_COUNT], step: ownOrLast };

export function withoutCounter(): Format {
  const next = counting();
  const step: Format["step"] = (seen) => (seen.isResult || isMeasured(seen.text) ? next(seen) : null);
  return { parts: [], step, x: "entry" };
}

const DICTIONARY = /\{(?=[^{}]*['"](eval_)?loss['"]:)(?=[^{}]*['"](epoch|(global_)?step)['"]:)/;

/**
 * The Hugging Face Trainer prints no step. Its epoch is rounded, so lines share one, and its progress bar goes to
 * another stream, so that it is seldom in order with them. Its training losses are counted instead.
 */
function trainerOutput(): Format {
  const epochs: number[] = [];
  const format: Format = {
    name: "hf-trainer-output",
    parts: [/^[^{]*(?<open>\{)(?=['"].*\})/, STEP, /['"]epoch['"]: ['"]?(?<epoch>[\d.e+-]+)/],
    x: "entry",
    step(seen) {
      const { name, own, last } = seen;
      // The closing `train_loss` is the whole run's mean. A closing evaluation is in a block of its own.
      if (name === "train_loss" && !own.step) return "skip";
      if (!own.open) return name.startsWith("eval_") ? (last ?? 0) : null;
      if (own.step) format.x = "step";
      if (own.step) return ownStep(seen);
      if (name !== "loss") return epochs.length;
      const now = Number(own.epoch);
      // After a resume the epoch falls back, and so does the count.
      if (now < (epochs.at(-1) ?? now)) epochs.length = epochs.findIndex((earlier) => earlier >= now);
      return epochs.push(now);
    },
  };
  return format;
}

/** The general format that suits the counter which most lines with a metric have. */
export function findGeneralFormat(source: Source): Format | undefined {
  const isScore = ({ name }: Field) => about(name).isMetric || about(name).isSplit || isAsked(source, name);
  const lines: (Parsed & Line)[] = [];
  let headings = 0;
  for (const line of outputOf(source, undefined, false)) {
    if (/^\W*epoch\W{1,9}\d/i.test(line.text)) headings++;
    const parsed = parseLine(BY_STEP, line.text);
    if (parsed.fields.some(isScore) && lines.push({ ...line, ...parsed }) === LINES_SAMPLED) break;
  }
  const count = (test: (line: Parsed & Line) => unknown) => lines.filter(test).length;
  const steps = count(({ own }) => own.step);
  const epochs = count(({ own }) => !own.step && own.epoch && !own.batch);
  const bars = count(({ own }) => own.batch || own.count);
  const training = lines.filter(({ fields }) => fields.some(({ name }) => about(name).kind !== "val"));
  const leading = count(({ text }) => parseLine(BY_LEADING_COUNT, text).own.step);
  const dictionaries = count(({ text }) => DICTIONARY.test(text));
  const losses = count(({ fields }) => fields.some(({ name }) => about(name).isLoss));
  const hasEpochs = epochs > 0 || (headings > 1 && lines.length > 0);
  const choices: [boolean, Format][] = [
    // A stray line can look like either, so the Trainer's dictionaries must be most of the lines with a step.
    [dictionaries > 0 && dictionaries >= steps / 2, trainerOutput()],
    [steps > epochs / 3 && (steps > 1 || bars === 0), BY_STEP],
    [hasEpochs && training.some(({ text }) => parseLine(BY_BATCH, text).own.batch), BY_BATCH],
    [hasEpochs, BY_EPOCH],
    [bars > 0, BY_BAR],
    // Lines without a loss, however many, do not hide those with one.
    [leading > Math.max(1, (losses || lines.length) / 2), BY_LEADING_COUNT],
    [source.x !== undefined, byCounter(source.x)],
  ];
  return choices.find(([fits]) => fits)?.[1];
}
