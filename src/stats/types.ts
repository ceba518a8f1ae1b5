/** What the statistics return. All of it is strict JSON: a figure that does not exist is `null`. */

import type { CheckCode } from "../core/checks";
import type { Metric } from "../core/metric";
import type { Sides } from "./sides";

export type { Sides };

/** To "is it no worse?". */
export type Answer = "yes" | "no" | "undecided";

export type Verdict = "diverged" | "inconclusive" | "equivalent" | "worse" | "better";

export type Interval = [low: number, high: number];

/** A run of which only the final value is known. */
export interface FinalLoss {
  label: string;
  loss: number;
  /** As a run's: its seed, where the list records one. */
  pairKey?: string | null;
}

/** What a check found. */
export interface Warning {
  code: CheckCode;
  /** Its cause and its cure, in whole sentences of plain text. */
  message: string;
  /** It keeps the answer from being yes. */
  blocks: boolean;
}

/** One run's part in a comparison. */
export interface Outcome {
  label: string;
  /** The comparison's metric at its step; null for a diverged run, or when the runs share no step. */
  loss: number | null;
  /** The steps are null for a bare final loss, and for an attempt that failed. */
  divergence: { onset: number | null; stop: number | null } | null;
  /** It never reached the target itself: its step is where the mean curve's slope would take it. */
  estimated?: true;
}

/** Where two single runs first differ by more than their printed digits allow. */
export interface Parting {
  series: "val" | "train";
  /** Null if they never do. */
  step: number | null;
  /** Candidate minus reference, there and where it is largest. */
  gap: number;
  largest: number;
}

/** Two healthy runs on one seed, by label. */
export interface Pair extends Sides<string> {
  gap: number;
}

/** How far the reference's metric moves when nothing that matters is changed. */
export interface Yardstick {
  kind: "repeat" | "weights" | "seed";
  /** What changed, in words: `the same seed repeated`, `new weights and data order`. */
  label: string;
  /** The standard deviation over `runs`. */
  sd: number;
  runs: string[];
}

/** The candidate's cost over the reference's, for the same result. An end that lies outside the lengths run is null. */
export interface Ratio {
  ratio: number;
  ci90: [low: number | null, high: number | null];
}

export interface Speedup {
  tokens: Ratio;
  /** What `tokens` counts: for a user's command, its steps. */
  unit: "tokens" | "steps";
  time: Ratio | null;
  /** Set when the candidate's result lies outside the reference's at all the lengths run. */
  bound: "at most" | "at least" | null;
  sentence: string;
}

export interface Sequential {
  /** The most pairs that the study allows, and those that count. */
  max: number;
  pairs: number;
  /** False if it ended, or is still running, before an answer and before its limit of seeds. */
  stopped: boolean;
  /** The candidate's finished runs after those pairs. They do not move the answer. */
  past: Outcome[];
}

/** One search for one arm's setting. */
export interface Tuning {
  arm: string;
  scale: string | null;
  setting: string;
  /** Null until the search is done, and if every value diverged. */
  best: number | null;
  /** Rising values, and the metric at each: null if it diverged or is not done. */
  tried: number[];
  results: (number | null)[];
  /** The values at which a run diverged. */
  diverged: number[];
  /** The most values that it may try. */
  budget: number;
  atEdge: boolean;
  /** A neighbour of the best value did about as well. */
  withinNoise: boolean;
  sentence: string;
}

/** One candidate judged against its reference. Values, gaps and margins are in `unit`. */
export interface Comparison extends Sides<string> {
  /** Null in a study without scales. */
  scale: string | null;
  answer: Answer;
  verdict: Verdict;
  /** The answer is yes, and the 95% interval shows a gain. */
  showsGain: boolean;
  /** The yes holds at 5% for all of its scale's candidates together, on every metric, so it may be picked among them. */
  holdsTogether: boolean;
  /** The checks that would have blocked, and that the user waived. */
  accepted: CheckCode[];
  /** What the candidate changes on purpose, such as `model gpt-30m in place of gpt-124m`; null for logs. */
  subject: string | null;
  /** The answer to "is it no worse?", in one plain sentence. */
  headline: string;
  /** Why the rule gave this verdict. */
  reason: string;
  /** Further sentences, most useful first: the gap, its scale, the yardsticks, the seeds needed. */
  details: string[];
  warnings: Warning[];
  /** The metric's name. A loss is `val_loss`, `train_loss` or, from a list of losses, `final_loss`. */
  metric: string;
  /** The better direction of the gap. */
  better: Metric["better"];
  /** Neither the metric's name nor the user gave the direction, so there is no answer. */
  assumed: boolean;
  unit: Metric["unit"];
  /** The runs' series that was read. Null for a list of final values. */
  series: "val" | "train" | null;
  /** Each value is the mean of 100 steps. */
  averaged: boolean;
  /** Where every run was read. Null for a list, a target, or runs that were each read at their own end. */
  step: number | null;
  /** Where each side was read, if it has one such step. */
  steps: Sides<number> | null;
  /** The value to reach, with the metric's own direction and unit, and when each side's mean curve does. */
  target: (Pick<Metric, "better" | "unit"> & { value: number; reached: Sides<number | null> }) | null;
  /** The size of the validation sample, the same for every run; null when it was not recorded. */
  heldOutTokens: number | null;
  paired: boolean;
  /** The runs that the verdict rests on: the pairs of a paired test, else all, diverged ones too. */
  n: Sides<number>;
  /** The runs that the gap is taken from, so without the diverged ones and their partners. */
  nUsed: Sides<number>;
  /** Candidate minus reference, over healthy runs. */
  gap: number | null;
  /** Null, like `p`, when no test applies: a run diverged, or there are too few. */
  ci90: Interval | null;
  ci95: Interval | null;
  /** Two-sided, against a gap of zero. */
  p: number | null;
  /** Holm-adjusted over a study's candidates; null unless several were tested. */
  pHolm: number | null;
  margin: number;
  marginIsDefault: boolean;
  /** The same between the runs' ends, where those differ and nobody chose the step. */
  atEnds: Pick<Comparison, "gap" | "ci90"> | null;
  /** With one run a side. */
  parting: Parting | null;
  /** Past the first, seeds were added after the verdict was seen. The intervals and `p` then allow for that. */
  look: number;
  /** The reference's standard deviation over seeds. */
  seedNoise: number | null;
  /** Seeds per arm for an 80% chance of an answer, at the observed gap and spread. */
  seedsNeeded: number | null;
  /** `seedsNeeded` at the ends of the spread's 80% interval. */
  seedsNeededRange: Interval | null;
  /** The same at a true gap of zero, where the interval allows that and it would take fewer. */
  seedsIfEqual: number | null;
  gapInSeedNoise: number | null;
  /** The relative change in perplexity: 0.01 is 1% higher. Null unless the metric is a cross-entropy. */
  gapInPerplexity: number | null;
  /** The last steps in which the reference gained as much as the gap; signed like the gap. */
  gapInSteps: number | null;
  /** What the gap is worth in tokens and time; null unless the reference was also run at other lengths. */
  speedup: Speedup | null;
  /** Set when seeds were added until the answer was known. The intervals and `p` then allow for that. */
  sequential: Sequential | null;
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

/** A comparison's figures and answer, before they are put into words. */
export type Figures = Omit<Comparison, "headline" | "reason" | "details">;

/** The gap at one step. The intervals hold at each step alone, not for the curve as a whole. */
export type GapPoint = { step: number; gap: number } & Pick<Comparison, "ci90" | "ci95">;

/** A yardstick's standard deviation over steps. */
export type YardstickCurve = Yardstick & { points: { step: number; sd: number }[] };

/** A cost of both arms; `change` is candidate / reference - 1, so -0.55 is 55% less. */
export interface Change extends Sides<number> {
  change: number;
}

/** A timing. The sides are medians over the healthy runs on one device. */
export interface Timing extends Change {
  device: string;
  /** Of `change`, from the log ratios of runs on one seed. Null with fewer than two runs a side. */
  ci95: Interval | null;
  /** The interval supports the change. If not, claim no difference. */
  differs: boolean;
}

export interface ProbeShape {
  model: string;
  batch: number;
  context: number;
}

/** What a candidate saves over its reference. A figure that was not measured for both is null. */
export interface Savings extends Sides<string> {
  scale: string | null;
  /** Weights, gradients and optimizer state together. */
  bytesPerParameter: Change | null;
  /** From probes, or `packed` runs. The shape is the reference's, and the candidate's unless it has its own. */
  peakBytes: (Change & ProbeShape & { device: string; packed?: boolean; candidateShape?: ProbeShape }) | null;
  tokensPerSecond: Timing | null;
  /** For a user's command: from its start to its exit. */
  wallSeconds: Timing | null;
  /** For a user's command: the medians of the runs' peaks, each over the whole process tree. */
  peakGpuBytes: Change | null;
  peakHostBytes: Change | null;
  /** The time of `optimizer.step()`, from probes on one device. */
  stepMs: (Change & { model: string; device: string }) | null;
  /** The figures above in plain words. */
  memory: string;
  speed: string;
  warnings: Warning[];
}

/** A comparison, with what its candidate saves where that is known. */
export type Tradeoff = Comparison & { savings?: Savings };
