import { z } from "zod";

/** What is judged. Gaps and margins are in its unit. */
export const Metric = z.object({
  name: z.string(),
  better: z.enum(["lower", "higher"]),
  /** As it follows a number: `nats`, `bits per byte`, `steps`. Null for a bare number. */
  unit: z.string().nullable(),
  /** Neither the name nor the user said which way is better, so every verdict must say what was assumed. */
  assumed: z.boolean(),
});
export type Metric = z.infer<typeof Metric>;

/** What pretraining is judged by, and what a plan without a metric means. */
export const VALIDATION_LOSS: Metric = { name: "val_loss", better: "lower", unit: "nats", assumed: false };

/** About 1% of perplexity, or one point of an accuracy from 0 to 1. */
export const DEFAULT_MARGIN = 0.01;

/** The unit of a gap between two percentages. */
export const POINTS = "percentage points";

/** `share` is a fraction, which people log from 0 to 1 or in percent. */
type Known = [words: RegExp, better: Metric["better"], unit: Metric["unit"], share?: true];

const anyOf = (words: string): RegExp => new RegExp(`\\b(${words})\\b`);

/** Matched against the words of a name. The first match decides, so `top1_error` is an error rate. */
const KNOWN: Known[] = [
  [anyOf("(neg|negative) (log likelihood|log prob)"), "lower", "nats"],
  [anyOf("(neg|negative) .*(loss|error|mse|mae|rmse)|log likelihood|elbo"), "higher", null],
  [anyOf("bpb|bits per byte"), "lower", "bits per byte"],
  [anyOf("bpc|bits per char(acter)?"), "lower", "bits per character"],
  [anyOf("bpd|bits per dim(ension)?"), "lower", "bits per dimension"],
  [anyOf("ppl|perplexity"), "lower", null],
  [
    anyOf("r?mse(loss)?|rmsle|mae|s?mape|(squared?|absolute|abs) error|fid|lpips|ece|brier|regret"),
    "lower",
    null,
  ],
  [anyOf("err|errors?|wer|cer|ter|eer|fpr|fnr|misclassification"), "lower", null, true],
  // Losses that are no cross-entropy.
  [
    /^(?=.*loss)(?=.*\b(l [12]|huber|hinge|dice|iou|box|bbox|focal|triplet|policy|value|reg|recon\w*)\b)/,
    "lower",
    null,
  ],
  // A loss scale belongs to mixed precision, and has no better direction.
  [/loss(es)?\b(?! scale)|\b(nll|b?ce|xent|cross ?entropy)\b/, "lower", "nats"],
  [
    anyOf("acc|accuracy|top [15]|f 1|f ?score|f measure|precision|prec|recall|exact match|em"),
    "higher",
    null,
    true,
  ],
  [
    anyOf("auc|auroc|auprc|aucpr|m ?ap|ap|m? ?io ?u|dice|pass( at)? \\d+|(win|success|pass) rate"),
    "higher",
    null,
    true,
  ],
  [
    anyOf("(sacre)?bleu|rouge\\w*|chrf|meteor|cider|psnr|ssim|ndcg|mrr|mcc|matthews|pearsonr?|spearmanr?"),
    "higher",
    null,
  ],
  [anyOf("rewards?|rew|returns?|r 2|r squared|mmlu|hellaswag"), "higher", null],
];

/** The spread of an accuracy or the time taken to compute it is no accuracy. */
const ABOUT_A_METRIC = anyOf("std|stderr|stdev|var|variance|runtime|time|count|grad");

function lookUp(name: string): Known | undefined {
  const words = name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .replace(/([a-z])(\d)/g, "$1 $2")
    .replace(/[^a-z\d]+/g, " ")
    .replace(/\b(val|valid|eval|test|train)(acc|err|ppl|bpb)/, "$1 $2");
  return ABOUT_A_METRIC.test(words) ? undefined : KNOWN.find(([pattern]) => pattern.test(words));
}

/** The metric that a name such as `val/acc` or `evalLoss` stands for. What is `given` overrides the name. */
export function metricNamed(name: string, given: Partial<Pick<Metric, "better" | "unit">> = {}): Metric {
  const [, known, unit = null] = lookUp(name) ?? [];
  const better = given.better ?? known;
  return { name, better: better ?? "lower", unit: given.unit ?? unit, assumed: better === undefined };
}

/** The metric with the unit that its values show: an accuracy of 91.2 is in percent. */
export function metricWithValues(metric: Metric, values: number[]): Metric {
  const inPercent =
    metric.unit === null && isShare(metric.name) && values.some((value) => value > 1.5 && value <= 100);
  return inPercent ? { ...metric, unit: POINTS } : metric;
}

/** Whether the name is that of a fraction, such as an accuracy or an error rate. */
export function isShare(name: string): boolean {
  return lookUp(name)?.[3] === true;
}

/** 1 or -1: a gap times this is how much worse the candidate is. */
export function worseSign({ better }: Pick<Metric, "better">): number {
  return better === "lower" ? 1 : -1;
}
