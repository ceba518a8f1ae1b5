import { z } from "zod";

/** What is judged. Gaps and margins are in its unit. */
export const Metric = z.object({
  name: z.string(),
  better: z.enum(["lower", "higher"]),
  /** As it follows a number: `nats`, `bits per byte`, `steps`. Null for a bare number. */
  unit: z.string().nullable(),
  /** Neither the name nor the user said which way is better, so nothing is answered. */
  assumed: z.boolean(),
});
export type Metric = z.infer<typeof Metric>;

/** With the largest gap that the user does not care about; null leaves that to `defaultMargin`. */
export const JudgedMetric = Metric.extend({ margin: z.number().positive().nullable() });
export type JudgedMetric = z.infer<typeof JudgedMetric>;

export const VALIDATION_LOSS: Metric = { name: "val_loss", better: "lower", unit: "nats", assumed: false };

/** The unit of a gap between two percentages. */
export const POINTS = "percentage points";

/** `share` is a fraction, which people log from 0 to 1 or in percent. */
type Known = [words: RegExp, better: Metric["better"], unit: Metric["unit"], share?: true];

/** Words that say on which data, or how summed up, and so leave a metric what it is. */
const QUALIFIER = [
  "train(ing)?|tr|val|valid(ation)?|eval(uation)?|test(ing)?|dev|holdout|dataloader|idx|set|split",
  "mean|avg|average|total|final|last|best|ema|swa|running|smooth(ed)?|raw|per|at|on|step|epoch|batch|iter",
  "macro|micro|weighted|percent|pct|token|word|byte|episode|metrics?|top|[a-z]|\\d+",
].join("|");
const ONLY_QUALIFIERS = new RegExp(`^(?!.* (top|f|r) \\d)( (${QUALIFIER}))*$`);

/** A name's last word says what it is: `reward_kl` is no reward, and `accuracy_drop` no accuracy. */
const endsIn = (words: string): RegExp => new RegExp(`\\b(${words})( (${QUALIFIER}))*$`);
const score = (words: string): RegExp => endsIn(`(${words})( (score|norm))?`);

const NO_CROSS_ENTROPY =
  "l [12]|huber|hinge|dice|iou|b?box|focal|triplet|policy|value|reg|recon\\w*|r?mse|mae";

const RIGHT_ANSWERS =
  "acc|accurac(y|ies)|top [15]|f 1|f ?score|f measure|precision|prec|recall|exact match|em";
const OTHER_SHARES = "auc|auroc|auprc|aucpr|m ?ap|ap|m? ?io ?u|dice|pass( at)? \\d+|(win|success|pass) rate";

/** The first match decides. */
const KNOWN: Known[] = [
  [endsIn("(neg|negative) (log likelihood|log prob)"), "lower", "nats"],
  [endsIn("(neg|negative) .*(loss|error|mse|mae|rmse)|log likelihood|elbo"), "higher", null],
  [endsIn("bpb|bits per byte"), "lower", "bits per byte"],
  [endsIn("bpc|bits per char(acter)?"), "lower", "bits per character"],
  [endsIn("bpd|bits per dim(ension)?"), "lower", "bits per dimension"],
  [endsIn("ppl|perplexity|r?mse|rmsle|mae|s?mape|(squared?|absolute|abs) error|regret"), "lower", null],
  [score("fid|lpips|ece|brier"), "lower", null],
  [endsIn("(err|errors?|misclassification)( rate)?|wer|cer|ter|eer|fpr|fnr"), "lower", null, true],
  [endsIn(`(${NO_CROSS_ENTROPY})( .*)? ?loss|loss (${NO_CROSS_ENTROPY})`), "lower", null],
  [endsIn("\\w*loss(es)?( (cls|lm|mlm))?|nll|b?ce|xent|cross ?entropy"), "lower", "nats"],
  [score(`${RIGHT_ANSWERS}|${OTHER_SHARES}`), "higher", null, true],
  [score("(sacre)?bleu|rouge\\w*( lsum)?|chrf|meteor|cider|psnr|ssim|ndcg|mrr|mcc"), "higher", null],
  [score("(matthews|pearson|spearman)\\w*( corr\\w*)?|r 2|r squared|mmlu|hellaswag"), "higher", null],
  [endsIn("rewards?|rew|returns?"), "higher", null],
];

/** Before a metric's word, these make it another thing: its spread, its change, or its opposite. */
const CHANGES_IT = /\b(std|stderr|stdev|var|variance|grad|delta|diff|inv|inverse|minus|neg|negative)\b|^ 1 $/;

function wordsOf(text: string): string {
  return ` ${text}`
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .replace(/([a-z])(\d)/g, "$1 $2")
    .replace(/[^a-z\d]+/g, " ")
    .replace(/\b(val|valid|eval|test|train)(acc|err|ppl|bpb)/, "$1 $2")
    .trimEnd();
}

/** Only a metric's own name counts, never its group's: the last part that is more than a split, as in `Loss/val`. */
function lookUp(name: string): Known | undefined {
  const parts = name.split("/").map(wordsOf);
  const words = parts.findLast((part) => !ONLY_QUALIFIERS.test(part)) ?? "";
  const known = KNOWN.find(([pattern]) => pattern.test(words));
  if (!known) return undefined;
  const before = words.slice(0, words.search(known[0]));
  // A loss may be named after what it trains, as `reward_loss` is. The reverse could go either way.
  const isMixed = known[1] === "higher" && /\b(loss|err|error)\b/.test(before);
  return isMixed || CHANGES_IT.test(before) ? undefined : known;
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

/** No vocabulary makes a cross-entropy this large, so a loss beyond it is some other kind. */
const MOST_NATS = 20;

/** The margin that suits a metric on which the reference scores `value`, to two digits. */
export function defaultMargin({ name, better, unit }: Omit<Metric, "assumed">, value: number): number {
  const [size, all] = [Math.abs(value), unit === POINTS ? 100 : 1];
  const nat = unit === "nats" ? 1 : unit === "bits" ? Math.LOG2E : null;
  let margin = size / 100;
  if (nat && size >= nat && size <= MOST_NATS * nat) margin = nat / 100;
  else if (isShare(name) && value >= 0 && value <= all)
    margin = Math.min(all / 100, (better === "lower" ? value : all - value) / 10);
  return Number(margin.toPrecision(2));
}
