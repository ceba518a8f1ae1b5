/** What a name says about its series. Case, spacing and separators never matter. */

import { metricNamed } from "../core/metric";
import { pairKey } from "../core/tasks";
import { globMatcher } from "../files/glob";
import type { LossKind } from "./types";

const TRAIN = /\b(train|training|trl|tr)\b/;
const VAL = /\b(val|valid|validation|validate|eval|evaluation|dev|tel|heldout|held|holdout|test)\d*\b/;
const SPLIT = new RegExp(`${TRAIN.source}|${VAL.source}`, "g");
const LOSS = /\b(loss|losses|nll|xent|ce|crossentropy|trl|tel)\b/;
/** Words that make a metric's name a setting's, as in `loss_scale`. */
const SETTING = /\b(scale|scaler|scaling|weight|coef|coeff|std|stderr|time|every)\b/;
/** A running minimum or maximum is no curve. */
const EXTREME = /\b(best|min|minimum|max|maximum|lowest)\b/;
/** Words that leave a loss the run's main one, unlike `aux`, `ema` or `test`. */
const PLAIN = /\b(loss|losses|crossentropy|lm|out|final|step|iter|epoch)\b/g;

/** Best first: `step` often restarts each epoch where there is a `global_step`, and `_step` counts log calls. */
const STEP_NAMES = [
  /^(global|optimizer|optim|opt|current) ?(steps?|iter(ation)?)$|^num updates$/,
  /^(num |n )?(steps?|iters?|iterations?|itr|it|updates?)( num(ber)?| no| id| idx| count)?$/,
  /^batch( idx| num(ber)?)$/,
];

/** Looking at a name costs more than reading its line, and a log has few names. */
export function remembering<T>(find: (name: string) => T): (name: string) => T {
  const known = new Map<string, T>();
  return (name) => {
    if (known.size > 10_000) known.clear();
    if (!known.has(name)) known.set(name, find(name));
    return known.get(name) as T;
  };
}

/** `trainLoss`, `train/loss` and `TRAIN_LOSS` are all `train loss`. */
export const spoken = remembering((name) =>
  name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .replace(/cross.entropy/, "crossentropy")
    .replace(/([a-z])loss/g, "$1 loss")
    .replace(/[^\p{L}\p{N}]+/gu, " ")
    .trim(),
);

/** Without its section or unit: `trainer/global_step` and `Global step (count)` are both `global step`. */
export function baseName(name: string): string {
  const bare = name.replace(/[([][^()[\]]*[)\]]$/, "");
  return spoken(bare.slice(bare.lastIndexOf("/") + 1)).replace(/^train(ing|er)? /, "");
}

/** Lower is a better step column; null for any other column. */
export function stepRank(name: string): number | null {
  if (/\b(sec|second|s|ms|time|tokens|loss)\//i.test(name)) return null;
  const base = baseName(name);
  const rank = STEP_NAMES.findIndex((pattern) => pattern.test(base));
  if (rank < 0) return null;
  return name === "_step" ? STEP_NAMES.length : rank;
}

export const isEpochName = (name: string) =>
  /^(current )?epochs?( num(ber)?)?$/.test(baseName(name)) && !isLossName(name);

export const isCounterName = (name: string) => stepRank(name) !== null || isEpochName(name);

export const isLearningRate = (name: string) =>
  /^(lr( adam( ?w)?| sgd)?|learning rate)$/.test(baseName(name));

/** A counter, a clock, the learning rate, or the band that W&B exports beside each series. */
export const isBookkeeping = (name: string) =>
  isCounterName(name) ||
  isLearningRate(name) ||
  /__(MIN|MAX)$/i.test(name) ||
  /\b(time|timestamp|runtime|elapsed|eta|dt|seed|rank)\b/.test(spoken(name));

/** A loss, an accuracy or another name whose direction is known. Their running extremes count too. */
export const isMetricName = remembering((name) => {
  const said = spoken(name);
  return (
    (LOSS.test(said) || !metricNamed(name).assumed) && !SETTING.test(said) && !/__(MIN|MAX)$/i.test(name)
  );
});

export const isExtreme = (name: string) => EXTREME.test(spoken(name));

/** `lm loss PPL` is a perplexity, and `best_loss` no curve. */
export const isLossName = (name: string) =>
  LOSS.test(spoken(name)) && isMetricName(name) && !/\b(ppl|perplexity|acc|accuracy)\b/.test(spoken(name));

/** `train`, `val` or `test`, and nothing else. */
export const isSplitName = (name: string) => spoken(name) !== "" && spoken(name).replace(SPLIT, "") === "";

/** The last split that a name mentions: `train/val_loss` is a validation loss, and `eval/train_loss` is not. */
export function splitIn(name: string): LossKind {
  const last = spoken(name).match(SPLIT)?.at(-1);
  return last === undefined ? "unknown" : VAL.test(last) ? "val" : "train";
}

/** A bare `loss` is the training loss in every supported tool; a final one is a validation loss. */
export function kindOf(metric: string): LossKind {
  const split = splitIn(metric);
  if (split !== "unknown") return split;
  if (/\bfinal\b/.test(spoken(metric))) return "val";
  return isLossName(metric) ? "train" : "unknown";
}

/** True for `val_loss` and `Train/Loss`; false for a part or a variant, such as `val_aux_loss`. */
export const isPlainLoss = (metric: string) =>
  !/\btest\b/.test(spoken(metric)) && spoken(metric).replace(SPLIT, "").replace(PLAIN, "").trim() === "";

/** Numbers with no name of their own: TensorBoard's `Value`, or a column called `train`. */
export const isUnnamed = (name: string) => isSplitName(name) || /^(\w+ )?value$/.test(spoken(name));

/** The label of a row that sums up the others. */
export const isSummaryLabel = (label: string) =>
  /^(mean|avg|average|median|std|stdev|std dev|sd|sum|total|min|max|best|count)$/.test(spoken(label));

/** The pairing key of a run whose label gives its seed, as `adamw seed=3` does. */
export function seedInLabel(label: string): string | undefined {
  const seed = /(?<![a-z])seed[ =:_-]{0,2}(\d+)/i.exec(label)?.[1];
  return seed && pairKey(Number(seed));
}

/** Names that differ in more than their numbers, as `adam` and `lion` do, and `ckpt-1` and `ckpt-2` do not. */
export const differInWords = (names: Iterable<string>) =>
  new Set([...names].map((name) => name.replace(/\b[\da-f-]{8,}\b|\d+/g, ""))).size > 1;

/** `run2` comes before `run10`. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** The first list that has anything in it. */
export const firstOf = <T>(...lists: T[][]): T[] => lists.find((list) => list.length > 0) ?? [];

const matcherOf = remembering(globMatcher);

/** Those with exactly this name, or if there are none, those that match it as a pattern in any case. */
export function matching(names: string[], pattern: string): string[] {
  if (names.includes(pattern)) return [pattern];
  const matches = matcherOf(pattern.toLowerCase());
  return names.filter((name) => matches(name.toLowerCase()));
}

/** These two work for every format, whatever it calls them. */
export const generalKind = (metric: string) =>
  /^(val|train)_loss$/.exec(metric.toLowerCase())?.[1] as LossKind | undefined;

/** The names that `--metric` stands for: itself, else as a pattern, else after a split, else as a part. Losses come first. */
export function namedLike(names: string[], metric: string): string[] {
  if (metric === "*") return names;
  if (names.includes(metric)) return [metric];
  const same = /[*?]/.test(metric) ? [] : names.filter((name) => spoken(name) === spoken(metric));
  if (same.length > 0 || generalKind(metric)) return same;
  const losses = names.filter(isLossName);
  const part = `*${metric.replace(/[ _/.]/g, "?")}*`;
  return firstOf(
    ...[losses, names].flatMap((among) =>
      [metric, `* ${metric}`, part].map((pattern) => matching(among, pattern)),
    ),
  );
}

/** The series to read: the losses, else whatever else tells quality; and those that `metric` names. */
export function chooseNames(names: string[], metric?: string): string[] {
  const curves = names.filter((name) => isMetricName(name) && !isExtreme(name));
  const losses = firstOf(curves.filter(isLossName), names.filter(isLossName), names.filter(isUnnamed));
  // Bits per byte stand in for a validation loss.
  const bits = losses.some((name) => kindOf(name) === "val")
    ? []
    : curves.filter((name) => kindOf(name) === "val" && metricNamed(name).unit === "bits per byte");
  const asked = metric === undefined ? [] : namedLike(names, metric);
  const chosen = new Set([...firstOf([...losses, ...bits], curves, names.filter(isMetricName)), ...asked]);
  return names.filter((name) => chosen.has(name));
}
