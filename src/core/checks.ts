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
