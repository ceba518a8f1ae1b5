/** What a column's name says about its content. Case, spacing and separators never matter. */

import type { LossKind } from "./types";

const TRAIN = ["train", "training", "trl", "tr"];
const VAL = ["val", "valid", "validation", "eval", "evaluation", "dev", "tel", "heldout", "held", "holdout"];
const LOSS = ["loss", "losses", "nll", "xent", "ce", "crossentropy", "trl", "tel"];
/** Words that make a name with "loss" in it something else, such as `loss_scale`. */
const NOT_LOSS = ["scale", "scaler", "scaling", "weight", "coef", "coeff", "std", "stderr", "time", "every"];
/** Words that leave a loss the run's main one. */
const PLAIN = [...TRAIN, ...VAL, "loss", "losses", "out", "final", "step", "iter", "epoch"];

/** Best first: `step` often restarts each epoch where there is a `global_step`, and `_step` counts log calls. */
const STEP_NAMES = [
  /^(global|optimizer|optim|opt|current) ?(steps?|iter(ation)?)$/,
  /^(num |n )?(steps?|iters?|iterations?|itr|it|updates?)( num(ber)?| no| id| idx| count)?$/,
  /^batch( idx| num(ber)?)$/,
];

export function words(name: string): string[] {
  return name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .replace(/cross.entropy/, "crossentropy")
    .replace(/([a-z])loss/g, "$1 loss")
    .split(/[^\p{L}\p{N}]+/u)
    .filter(Boolean);
}

/** Without its section or unit: `trainer/global_step` and `Global step (count)` are both `global step`. */
function baseName(name: string): string {
  const last =
    name
      .replace(/[([][^()[\]]*[)\]]$/, "")
      .split("/")
      .at(-1) ?? "";
  return words(last)
    .join(" ")
    .replace(/^train(ing|er)? /, "");
}

/** Lower is a better step column; null for any other column. */
export function stepRank(name: string): number | null {
  if (/\b(sec|second|s|ms|time|tokens|loss)\//i.test(name)) return null;
  const rank = STEP_NAMES.findIndex((pattern) => pattern.test(baseName(name)));
  if (rank < 0) return null;
  return name === "_step" ? STEP_NAMES.length : rank;
}

export function isEpochName(name: string): boolean {
  return /^(current )?epochs?( num(ber)?)?$/.test(baseName(name)) && !isLossName(name);
}

export function isRateName(name: string): boolean {
  return /^(lr( adamw?| sgd)?|learning rate)$/.test(baseName(name));
}

export function isLossName(name: string): boolean {
  if (/__(MIN|MAX)$/i.test(name)) return false;
  const parts = words(name);
  return parts.some((word) => LOSS.includes(word)) && !parts.some((word) => NOT_LOSS.includes(word));
}

/** `train`, `val` or `test`, and nothing else. */
export function isSplitName(name: string): boolean {
  return [...TRAIN, ...VAL, "test"].includes(name.trim().toLowerCase());
}

/** The split that a name mentions, if just one. */
export function splitIn(name: string): LossKind {
  const parts = words(name);
  const val = parts.some((word) => VAL.includes(word) || word === "test");
  const train = parts.some((word) => TRAIN.includes(word));
  if (val === train) return "unknown";
  return val ? "val" : "train";
}

/** A bare `loss` is the training loss in every supported tool; a final one is held out. */
export function kindOf(metric: string): LossKind {
  const split = splitIn(metric);
  if (split !== "unknown") return split;
  // The last mention decides: `train/val_loss` is held out, `eval/train_loss` is not.
  const last = words(metric).findLast(isSplitName);
  if (last) return splitIn(last);
  if (words(metric).includes("final")) return "val";
  return isLossName(metric) ? "train" : "unknown";
}

/** True for `val_loss` and `Train/Loss`; false for a part or a variant, such as `val_aux_loss`. */
export function isPlainLoss(metric: string): boolean {
  return words(metric).every((word) => PLAIN.includes(word));
}

/** The label of a row that sums up the others. */
export function isSummaryLabel(label: string): boolean {
  return /^(mean|avg|average|median|std|stdev|std dev|sd|sum|total|min|max|best|count)$/.test(
    words(label).join(" "),
  );
}
