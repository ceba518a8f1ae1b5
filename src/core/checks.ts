/** The codes of the checks that block an answer unless the user accepts them. */
export const WAIVABLE = [
  "crashed",
  "missing-runs",
  "stalled",
  "never-learned",
  "no-effect",
  "no-spread",
  "unequal-lengths",
  "tuning-near-tie",
] as const;

export type CheckCode =
  | (typeof WAIVABLE)[number]
  | "incomparable"
  | "left-out"
  | "unusual-runs"
  | "unfair-tuning"
  | "setup"
  | "wide-margin"
  | "exploratory"
  | "imported-log"
  | "unlike-timings";
