import type { Comparison } from "./types";

/** A comparison as plain text, for a terminal. */
export function formatComparison(comparison: Comparison): string {
  const { headline, answer, verdict, reason, details, warnings } = comparison;
  return [
    headline,
    `No worse: ${answer}.`,
    `Verdict: ${verdict}. ${reason}`,
    ...details.map((detail) => `  ${detail}`),
    ...warnings.map(({ message }) => `Warning: ${message}`),
  ].join("\n");
}
