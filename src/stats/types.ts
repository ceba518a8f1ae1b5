/** What the statistics return. All of it is strict JSON: a figure that does not exist is `null`. */

export type Verdict = "diverged" | "inconclusive" | "equivalent" | "worse" | "better";

export type Interval = [low: number, high: number];

/** A reference's and a candidate's figure, side by side. */
export interface Sides<T> {
  reference: T;
  candidate: T;
}

/** A run of which only the final loss is known. */
export interface FinalLoss {
  label: string;
  loss: number;
}

/** A reason to doubt a result. `message` is whole sentences of plain text. */
export interface Warning {
  code:
    | "missing-runs"
    | "unpartnered-runs"
    | "duplicate-runs"
    | "unequal-lengths"
    | "different-schedules"
    | "different-logging"
    | "near-identical"
    | "no-spread"
    | "wide-margin"
    | "spike"
    | "stalled"
    | "diverged-repeat"
    | "different-settings"
    | "storage-mismatch"
    | "different-weights"
    | "repeated-data"
    | "different-environments"
    | "different-cards"
    | "different-engines"
    | "seeds-changed"
    | "margin-changed"
    | "imported-log";
  message: string;
}

/** One run's part in a comparison. */
export interface Outcome {
  label: string;
  /** The comparison's metric at its step; null for a diverged run, or when the runs share no step. */
  loss: number | null;
  /** The steps are null for a bare final loss that is not finite. */
  divergence: { onset: number | null; stop: number | null } | null;
}

/** Two healthy runs on one seed, by label. */
export interface Pair extends Sides<string> {
  gap: number;
}

/** How far the reference's loss moves when nothing that matters is changed. */
export interface Yardstick {
  kind: "repeat" | "weights" | "seed";
  /** What changed, in words: `the same seed repeated`, `new weights and data order`. */
  label: string;
  /** The standard deviation over `runs`. */
  sd: number;
  runs: string[];
}

/** One candidate judged against its reference. Losses, gaps and margins are in nats. */
export interface Comparison {
  candidate: string;
  reference: string;
  verdict: Verdict;
  /** The answer to "is it no worse?", in one plain sentence. */
  headline: string;
  /** Why the rule gave this verdict. */
  reason: string;
  /** Further sentences, most useful first: the gap, its scale, the yardsticks, the seeds needed. */
  details: string[];
  warnings: Warning[];
  /** `train_loss` is the mean over the last 100 steps; `final_loss` comes from a list of losses. */
  metric: "val_loss" | "train_loss" | "final_loss";
  step: number | null;
  /** The size of the held-out sample, the same for every run; null when it was not recorded. */
  heldOutTokens: number | null;
  paired: boolean;
  /** The runs that the verdict rests on: the pairs of a paired test, else all, diverged ones too. */
  n: Sides<number>;
  /** Candidate minus reference, over healthy runs. */
  gap: number | null;
  /** Null, like `p`, when no test applies: a run diverged, or a side has fewer than two. */
  ci90: Interval | null;
  ci95: Interval | null;
  /** Two-sided, against a gap of zero. */
  p: number | null;
  /** Holm-adjusted over a study's candidates; null unless several were tested. */
  pHolm: number | null;
  margin: number;
  noWorseThanMargin: boolean;
  worseThanMargin: boolean;
  /** The reference's standard deviation over seeds. */
  seedNoise: number | null;
  /** Seeds per arm for 80% power to show equivalence, at a true gap of zero and the observed spread. */
  seedsNeeded: number | null;
  /** `seedsNeeded` at the ends of the spread's 80% interval. */
  seedsNeededRange: Interval | null;
  gapInSeedNoise: number | null;
  /** The relative change in perplexity: 0.01 is 1% higher. */
  gapInPerplexity: number | null;
  /** The last steps in which the reference gained as much as the gap; signed like the gap. */
  gapInSteps: number | null;
  /** The runs were time-budgeted or imported, so nobody fixed the step beforehand. */
  provisional: boolean;
  /** The seeds or the margin changed after a verdict was seen. */
  exploratory: boolean;
  yardsticks: Yardstick[];
  runs: Sides<Outcome[]>;
  /** Empty unless `paired`. */
  pairs: Pair[];
  /** The only pair, when there is just one: too few to test, but free of the seed effect that `gap` has. */
  lonePair: Pair | null;
}

/** The gap at one step. The intervals hold at each step alone, not for the curve as a whole. */
export interface GapPoint {
  step: number;
  gap: number;
  ci90: Interval | null;
  ci95: Interval | null;
}

/** A yardstick's standard deviation over steps. */
export interface YardstickCurve extends Yardstick {
  points: { step: number; sd: number }[];
}

/** A cost of both arms; `change` is candidate / reference - 1, so -0.55 is 55% less. */
export interface Change extends Sides<number> {
  change: number;
}

/** What a candidate saves over its reference. A figure that was not measured for both is null. */
export interface Savings extends Sides<string> {
  /** Weights, gradients and optimizer state together. */
  bytesPerParameter: Change | null;
  /** From memory probes, activations included. */
  peakBytes: (Change & { model: string; batch: number; context: number; device: string }) | null;
  /** The median over the runs on one device that did not diverge. */
  tokensPerSecond: (Change & { device: string }) | null;
  /** The time of `optimizer.step()`, from probes on one device. */
  stepMs: (Change & { model: string; device: string }) | null;
  /** The figures above in plain words. */
  memory: string;
  speed: string;
  warnings: Warning[];
}
