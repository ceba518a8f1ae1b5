import type { Comparison } from "../stats/types";

/** A comparison as plain text, for a terminal. */
export function formatComparison(comparison: Comparison): string {
  const { headline, answer, verdict, reason, details, warnings } = comparison;
  const isSaid = (sentence: string): boolean => headline.includes(sentence);
  return [
    headline,
    `No worse: ${answer}.`,
    ...(isSaid(reason) ? [] : [verdict === "inconclusive" ? reason : `Verdict: ${verdict}. ${reason}`]),
    ...details.map((detail) => `  ${detail}`),
    ...warnings.filter(({ message }) => !isSaid(message)).map(({ message }) => `Warning: ${message}`),
  ].join("\n");
}
