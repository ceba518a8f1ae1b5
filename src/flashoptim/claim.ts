/** One statement of the FlashOptim paper, held against a study by the rule in docs/paper.md. */
export interface Claim {
  /** What the paper says, and where. */
  claim: string;
  paper: string;
  /** What was measured, or what the study lacks. */
  ours: string;
  /** The model, length and implementation behind our figure; empty without one. */
  scale: string;
  status: "reproduced" | "not reproduced" | "undecided" | "not tested";
}

export type Finding = Omit<Claim, "claim" | "paper">;

export function judged(holds: boolean, ours: string, scale: string): Finding {
  return { ours, scale, status: holds ? "reproduced" : "not reproduced" };
}

/** The study tested the claim, and its runs neither bear it out nor refute it. */
export function undecided(ours: string, scale: string): Finding {
  return { ours, scale, status: "undecided" };
}

export function untested(why: string, scale = ""): Finding {
  return { ours: why, scale, status: "not tested" };
}

/** How near our figure must come. These were fixed before any study was run, and no study sets them. */
export const RULE = {
  /** Bytes per parameter. The paper counts whole bytes, and leaves out the scales' 1/16 byte a state. */
  bytes: 0.25,
  /** GiB: half of the last digit that the paper prints. */
  gib: 0.005,
  /** Percentage points, for savings that the paper prints as whole percentages. */
  savingPoints: 0.5,
  /** Our ratio of flash's step time to the reference's may be this many times the paper's. */
  stepRatio: 1.1,
  /** Percentage points of exactly restored values: the last digit that the paper prints. */
  exactPoints: 0.01,
  /** Two errors are "about as good" within this factor. */
  alike: 3,
  /** Nats of validation loss that count as no loss of quality. */
  margin: 0.01,
} as const;
