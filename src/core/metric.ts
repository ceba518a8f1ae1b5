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

/** Matched against the words of a name. The first match decides, so `top1_error` is an error rate. */
const KNOWN: [RegExp, Metric["better"], Metric["unit"]][] = [
  [/\b(bpb|bits per byte)\b/, "lower", "bits per byte"],
  [/\b(ppl|perplexity)\b/, "lower", null],
  [/\b(err|error|wer|cer|mse|rmse|mae)\b/, "lower", null],
  [/loss\b|\b(nll|cross entropy)\b/, "lower", "nats"],
  [/\b(acc|accuracy|f1|bleu|auc|auroc|rewards?)\d*\b/, "higher", null],
];

/** The metric that a name such as `val/acc` or `evalLoss` stands for. What is `given` overrides the name. */
export function metricNamed(name: string, given: Partial<Pick<Metric, "better" | "unit">> = {}): Metric {
  const words = name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .replace(/[^a-z\d]+/g, " ");
  const [, known, unit = null] = KNOWN.find(([pattern]) => pattern.test(words)) ?? [];
  const better = given.better ?? known;
  return { name, better: better ?? "lower", unit: given.unit ?? unit, assumed: better === undefined };
}
