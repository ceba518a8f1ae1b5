import type { Findings } from "../judge";
import { median } from "../moments";
import type { Outcome, Warning } from "../types";
import { figure, list } from "../words/numbers";

/** A margin this many times the seed noise is passed by gaps that stand well clear of that noise. */
const WIDE_MARGIN = 3;
/** Turns a median absolute deviation into a normal distribution's standard deviation. */
const MAD_TO_SD = 1.4826;

/** Doubts that the compared losses raise by themselves. */
export function warnOfSample(findings: Findings): Warning[] {
  const { reference, candidate } = findings.runs;
  return [
    ...warnOfUnpartnered(findings),
    ...warnOfStalls(reference),
    ...warnOfStalls(candidate),
    ...warnOfNoSpread(findings),
    ...warnOfWideMargin(findings),
  ];
}

function warnOfUnpartnered({ paired, pairs, runs, p }: Findings): Warning[] {
  if (!paired || p === null) return [];
  const alone = (["reference", "candidate"] as const).flatMap((side) => {
    const partnered = new Set(pairs.map((pair) => pair[side]));
    return runs[side].map(({ label }) => label).filter((label) => !partnered.has(label));
  });
  if (alone.length === 0) return [];
  const message = `The paired test leaves out ${list(alone)}, for want of a partner on the same seed.`;
  return [{ code: "unpartnered-runs", message }];
}

/** Medians keep two stalled runs from hiding each other. The floors keep a tight arm from crying wolf. */
function warnOfStalls(outcomes: Outcome[]): Warning[] {
  const healthy = outcomes.flatMap(({ label, loss }) => (loss === null ? [] : [{ label, loss }]));
  if (healthy.length < 2) return [];
  const others = healthy
    .map(({ loss }) => loss)
    .sort((a, b) => a - b)
    .slice(0, -1);
  const typical = median(others);
  const spread = MAD_TO_SD * median(others.map((loss) => Math.abs(loss - typical)));
  const limit = typical + Math.max(6 * spread, 0.05 * Math.abs(typical), 0.1);
  const stalled = healthy
    .filter(({ loss }) => loss > limit)
    .map(({ label, loss }) => `${label} (by ${figure(loss - typical, 2)} nats)`);
  if (stalled.length === 0) return [];
  const message =
    `Stalled far above the arm's other seeds: ${list(stalled)}. ` +
    "Such a run still counts, and makes the interval less reliable.";
  return [{ code: "stalled", message }];
}

function warnOfNoSpread({ ci95, runs }: Findings): Warning[] {
  // Equal gaps between unequal losses still differ by the rounding of their subtraction.
  const rounding = 1e-13 * Math.abs(runs.reference[0]?.loss ?? 0);
  if (!ci95 || ci95[1] - ci95[0] > rounding) return [];
  const message =
    "The gap does not vary from run to run, so its interval has no width. " +
    "Check that the runs have different seeds and that their losses are not rounded.";
  return [{ code: "no-spread", message }];
}

function warnOfWideMargin({ margin, seedNoise, p }: Findings): Warning[] {
  if (p === null || !seedNoise || margin < WIDE_MARGIN * seedNoise) return [];
  const message =
    `The margin of ${margin} nats is ${figure(Math.min(margin / seedNoise, Number.MAX_VALUE), 2)} times the ` +
    "seed noise, so a gap well beyond that noise can still count as equivalent.";
  return [{ code: "wide-margin", message }];
}
