/** What a name says about its series. Case, spacing and separators never matter. */

import wildcard from "wildcard-match";
import { isShare, metricNamed } from "../core/metric";
import { pairKey } from "../core/tasks";

/** Measured on training data, on validation or test data, or not said. */
export type LossKind = "train" | "val" | "unknown";

const TRAIN = /\b(train|training|trl|tr)\b/;
const VAL = /\b(val|valid|validation|validate|eval|evaluation|dev|tel|heldout|held|holdout|test)\d*\b/;
const SPLIT = new RegExp(`${TRAIN.source}|${VAL.source}`, "g");
const LOSS = /\b(loss|losses|nll|xent|ce|crossentropy|trl|tel)\b/;
/** Words that make a metric's name a setting's, as in `loss_scale`. */
const SETTING = /\b(scale|scaler|scaling|weight|coef|coeff|std|stderr|time|every)\b/;
const CLOCK = /\b(time|timestamp|runtime|elapsed|eta|dt|date|seed|rank|unnamed)\b/;
/** Words that leave a loss the run's main one, unlike `aux`, `ema` or `test`. */
const PLAIN = /\b(loss|losses|crossentropy|lm|out|final|step|iter|epoch)\b/g;

/** Words after a counter's name. */
const NUMBERED =
  /( num(ber)?| no| id| idx| index| count| total| so far| seen| consumed| trained| processed)$/;
/**
 * Each name of a counter with what it counts, best first: `step` often restarts each epoch where there is a
 * `global_step`, and `_step` counts log calls. A name that is not `sure` may be a run's length or a batch's size.
 */
const COUNTERS: [name: RegExp, x: string, isSure: boolean][] = [
  [/^(total |num |n )?(env(ironment)? ?(steps?|interacts)|time ?steps?|frames)$/, "timesteps", false],
  [/^(total |num |n |consumed )?(input |train )?tokens$/, "tokens", false],
  [/^(global|optimizer|optim|opt|current) ?(steps?|iter(ation)?)$|^num updates$/, "step", true],
  [/^(step|update)$/, "step", true],
  [/^(iter|iteration|itr|it)$/, "step", true],
  [/^(num |n |total )?(step|iter|iteration|update)s?$/, "step", false],
  [/^batch$/, "step", false],
  [/^_step$/, "step", true],
  [/^(current )?epoch$/, "epoch", true],
  [/^epochs$/, "epoch", false],
  [/^episodes?$/, "episode", false],
  [/^round$/, "round", false],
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

/** Undefined for a name that counts nothing, such as `loss/step`, `tokens/step` or `epoch (s)`. */
function counterOf(name: string) {
  if (/\b(sec|second|s|ms|tokens|loss)\/|[([](m?s|sec\w*|min\w*|h)[)\]]$/i.test(name)) return undefined;
  const base = name === "_step" ? name : baseName(name).replace(NUMBERED, "");
  const rank = COUNTERS.findIndex(([pattern]) => pattern.test(base));
  const [, x, isSure] = COUNTERS[rank] ?? [];
  return x ? { x, rank, isSure: isSure && !/\btim(e|ing)\//i.test(name), isBudget: rank < 2 } : undefined;
}

export const about = remembering((name) => {
  const [said, counter] = [spoken(name), counterOf(name)];
  // W&B exports a band beside each series.
  const isBand = /__(MIN|MAX)$/i.test(name);
  const isMetric = (LOSS.test(said) || !metricNamed(name).assumed) && !SETTING.test(said) && !isBand;
  // `lm loss PPL` is a perplexity.
  const isLoss = isMetric && LOSS.test(said) && !/\b(ppl|perplexity|acc|accuracy)\b/.test(said);
  const isLearningRate = /^(lr( adam( ?w)?| sgd)?|learning rate)$/.test(baseName(name));
  const isSplit = said !== "" && said.replace(SPLIT, "") === "";
  // The last split counts: `train/val_loss` is a validation loss, and `eval/train_loss` is not.
  const last = said.match(SPLIT)?.at(-1);
  const split: LossKind = last === undefined ? "unknown" : VAL.test(last) ? "val" : "train";
  // A bare `loss` is the training loss in every supported tool; a final one is a validation loss.
  const kind: LossKind = last ? split : /\bfinal\b/.test(said) ? "val" : isLoss ? "train" : "unknown";
  return {
    counter,
    /** A loss, an accuracy or another name whose direction is known. */
    isMetric,
    isLoss,
    /** What reinforcement learning is judged by. Its losses may rise while it learns. */
    isReward: isMetric && !isLoss && !isShare(name) && /\b(rewards?|rew|returns?)\b/.test(said),
    /** A running minimum or maximum, which is no curve. */
    isExtreme: /\b(best|min|minimum|max|maximum|lowest)\b/.test(said),
    isSplit,
    /** Numbers with no name of their own: TensorBoard's `Value`, or a column called `train`. */
    isUnnamed: isSplit || /^(\w+ )?value$/.test(said),
    isLearningRate,
    isGradientNorm: baseName(name) === "grad norm",
    isBookkeeping: counter !== undefined || isLearningRate || isBand || CLOCK.test(said),
    split,
    kind,
  };
});

export const isMetricName = (name: string) => about(name).isMetric;
export const isCounter = (name: string) => about(name).counter !== undefined;
export const isLossName = (name: string) => about(name).isLoss;

/** True for `val_loss` and `Train/Loss`; false for a part or a variant, such as `val_aux_loss`. */
export const isPlainLoss = (metric: string) =>
  !/\btest\b/.test(spoken(metric)) && spoken(metric).replace(SPLIT, "").replace(PLAIN, "").trim() === "";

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

const matcherOf = remembering((pattern: string) => wildcard(pattern, { separator: false, flags: "s" }));

/** Those with exactly this name, or if there are none, those that match it as a pattern in any case. */
export function matching(names: string[], pattern: string): string[] {
  if (names.includes(pattern)) return [pattern];
  const matches = matcherOf(pattern.toLowerCase());
  return names.filter((name) => matches(name.toLowerCase()));
}

/** These two work for every format, whatever it calls them. */
export const generalKind = (metric: string) =>
  /^(val|train)_loss$/.exec(metric.toLowerCase())?.[1] as LossKind | undefined;

/** Whether this is the very name that the user gave as the metric. */
export const isAsked = ({ metric }: { metric?: string }, name: string) =>
  metric !== undefined && spoken(name) === spoken(metric);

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

/** The series to read: losses and rewards, else whatever tells quality, else all; and those that `metric` names. */
export function chooseNames(names: string[], metric: string | undefined, areFinal: boolean): Set<string> {
  const those = (test: (name: ReturnType<typeof about>) => boolean) =>
    names.filter((name) => test(about(name)));
  const curves = those((name) => name.isMetric && (areFinal || !name.isExtreme));
  const unnamed = those((name) => name.isUnnamed);
  const losses = firstOf(curves.filter(isLossName), names.filter(isLossName), unnamed);
  // Bits per byte stand in for a validation loss.
  const isBits = (name: string) => about(name).kind === "val" && metricNamed(name).unit === "bits per byte";
  const bits = losses.some((name) => about(name).split === "val") ? [] : curves.filter(isBits);
  const usual = [...losses, ...bits, ...curves.filter((name) => about(name).isReward)];
  const asked = metric === undefined ? [] : namedLike(names, metric);
  const rest = those((name) => !name.isBookkeeping);
  return new Set([...asked, ...firstOf(usual, curves, names.filter(isMetricName), asked, rest)]);
}
