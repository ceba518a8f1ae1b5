import { labels, type Sample } from "../checks/check";
import { describeEnds } from "../checks/unequal-lengths";
import { worseSign } from "../core/metric";
import { mean } from "../stats/moments";
import { startOf } from "../stats/series";
import { bothSides, mapSides } from "../stats/sides";
import type { Figures } from "../stats/types";
import { describeMeasure, gapWithUnit, metricLabel, runsUsed, withUnit } from "../stats/words/metric";
import {
  count,
  figure,
  list,
  percent,
  type Sentence,
  sentences,
  signed,
  span,
  whole,
} from "../stats/words/numbers";
import { blockOf } from "./headline";

/** The sentences that follow a verdict, most useful first. */
export function describeDetails(figures: Figures, sample: Sample): string[] {
  const { candidate, reference, subject, answer, gap, lonePair, target, nUsed, series } = figures;
  const { estimated = [], summary } = sample.race ?? {};
  const basis = target ? `2% of the steps of ${reference}` : "chosen to suit the metric and its level";
  // The share of bad runs at which none is seen in 5% of such studies.
  const rare = percent(1 - 0.05 ** (1 / nUsed.candidate));
  const unfixed =
    series === null
      ? "a list of values cannot show that the runs had the same length, data and settings"
      : "no plan fixed beforehand where these runs would be compared";
  return [
    describeGap(figures),
    describeEndGap(figures, sample),
    describeScale(figures),
    lonePair &&
      lonePair.gap !== gap &&
      `That gap is between the arms' means, so it includes seed noise. On the one seed that they share, ${lonePair.candidate} minus ${lonePair.reference} is ${signed(lonePair.gap)}.`,
    subject && `What ${candidate} changes: ${subject}.`,
    figures.speedup?.sentence,
    gap !== null && summary,
    estimated.length > 0 &&
      `${labels(estimated)} never got there, so a step is estimated from the mean curve's slope.`,
    figures.marginIsDefault &&
      (gap !== null || target) &&
      `The margin is the default, ${withUnit(String(figures.margin), figures)}: ${basis}.`,
    describeGain(figures, sample),
    describeStopping(figures),
    describeYardsticks(figures),
    describeTest(figures),
    adviseSeeds(figures),
    answer === "yes" &&
      nUsed.candidate > 1 &&
      `${count(nUsed.candidate, "run")} cannot rule out rare bad ones: if up to ${rare} of the runs of ${candidate} went wrong, all could have been missed.`,
    figures.provisional && gap !== null && `This is provisional: ${unfixed}.`,
  ].flatMap((sentence) => sentence || []);
}

function describeGap(figures: Figures): Sentence {
  const { candidate, reference, gap, heldOutTokens, runs, better } = figures;
  if (gap === null) return null;
  const sample = heldOutTokens === null ? "" : ` (on the same ${whole(heldOutTokens)} tokens for every run)`;
  const diverged = list(bothSides(runs).flatMap(({ label, divergence }) => (divergence ? label : [])));
  const over = diverged && `, over ${runsUsed(figures)}, without ${diverged}, which diverged`;
  const direction = better === "higher" ? " Higher is better." : "";
  return `The gap, ${candidate} minus ${reference}, is ${figures.target ? signed(gap) : gapWithUnit(gap, figures)} in ${describeMeasure(figures)}${sample}${over}.${direction}`;
}

function describeEndGap({ atEnds, series }: Figures, sample: Sample): Sentence {
  if (atEnds?.gap == null) return null;
  const interval = atEnds.ci90 ? ` (90% interval ${span(atEnds.ci90)})` : "";
  const name = series === "train" && sample.design.sharesBatches ? " in validation loss" : "";
  return `The lengths differ: ${describeEnds(sample)}. Between the runs' ends, the gap${name} is ${gapWithUnit(atEnds.gap, sample.judged)}${interval}.`;
}

function describeScale(figures: Figures): Sentence {
  const { gap, gapInSeedNoise, gapInPerplexity, gapInSteps, reference, runs, metric, unit } = figures;
  if (!gap) return null;
  const values = runs.reference.flatMap(({ loss }) => loss ?? []);
  const hasShare = (unit === null || unit === "steps") && values.every((value) => value > 0);
  const scales = [
    gapInSeedNoise !== null && `${figure(Math.abs(gapInSeedNoise), 2)} times the seed noise`,
    gapInPerplexity !== null &&
      `${percent(Math.abs(gapInPerplexity))} ${gap > 0 ? "higher" : "lower"} perplexity`,
    hasShare &&
      `${percent(Math.abs(gap) / mean(values))} of the ${unit ?? metricLabel(metric)} of ${reference}`,
  ].filter((scale) => scale !== false);
  const steps = Math.abs(gapInSteps ?? 0);
  const moved =
    steps < 1 ? "more than that in its last step" : `that much over its last ${count(steps, "step")}`;
  const inSteps = `For scale, the curve of ${reference} moved ${moved}; this is no measure of steps saved or lost.`;
  return sentences(scales.length > 0 && `That is ${list(scales)}.`, steps > 0 && !figures.speedup && inSteps);
}

/** What training gained, where the runs were scored before it. */
function describeGain(figures: Figures, { runs, values, study }: Sample): Sentence {
  const { reference, candidate, gap, metric, series } = figures;
  const before = mapSides(runs, startOf);
  const gain = worseSign(figures) * (before.reference - mean(values.reference));
  if (!study || series !== "val" || !Number.isFinite(gain)) return null;
  const [theirs, ours] = [before.reference, before.candidate].map((value) => value.toFixed(4));
  const isOwn = ours !== theirs && Number.isFinite(before.candidate);
  const start = `Before training, the ${metricLabel(metric)} was ${theirs}${isOwn ? ` for ${reference} and ${ours} for ${candidate}` : ""}.`;
  if (gain <= 0) return `${start} Training did not improve it: ${reference} ended ${figure(-gain)} worse.`;
  const share = gap === null ? "" : `, and the gap is ${percent(Math.abs(gap) / gain)} of that`;
  return `${start} ${reference} improved it by ${figure(gain)}${share}.`;
}

function describeStopping({ sequential, p, answer }: Figures): Sentence {
  if (!sequential) return null;
  const { max, pairs, stopped, past } = sequential;
  const where = `${count(pairs, "pair")} of at most ${max}`;
  const later = past.map(({ label, loss }) => `${label} (${loss === null ? "no value" : figure(loss, 5)})`);
  return sentences(
    !stopped
      ? `The study stopped before a decision, at ${where}. Run it again to go on.`
      : answer === "undecided" && pairs === max
        ? `The study reached its limit of ${count(max, "pair")} before a decision.`
        : `The study stopped at ${where}.`,
    p !== null && "Its intervals and p-value allow for a test after every pair.",
    later.length > 0 && `Finished, but after those in planned order, and not counted: ${list(later)}.`,
  );
}

function describeYardsticks({ yardsticks, reference, metric, target }: Figures): Sentence {
  const spreads = yardsticks.map(({ kind, label, sd, runs }) => {
    return `${figure(sd)} with ${label} (${count(runs.length, "run")}${kind === "seed" ? "; the seed noise" : ""})`;
  });
  const what = `the ${target ? "step count" : metricLabel(metric)} of ${reference}`;
  return spreads.length > 0 && `From run to run, ${what} has a standard deviation of ${list(spreads)}.`;
}

function describeTest({ p, pHolm, paired, n, candidate, reference }: Figures): Sentence {
  if (p === null) return null;
  if (n.candidate === 1)
    return `One run of ${candidate} is judged by the spread of ${n.reference} runs of ${reference}, and a yes must hold if it is twice as noisy. One run cannot show how noisy ${candidate} is, nor whether it fails now and then.`;
  const test = paired
    ? `A paired t-test on ${n.reference} seeds`
    : `Welch's t-test on ${n.reference} and ${n.candidate} unpaired runs`;
  const holm = pHolm === null ? "" : ` (${figure(pHolm, 2)} after Holm's adjustment for several candidates)`;
  return `${test} gives p = ${figure(p, 2)} against a gap of zero${holm}.`;
}

/** Whether it is noise alone that leaves the answer open, so that more seeds could settle it. */
export function needsSeeds(figures: Figures): boolean {
  const { answer, ci90, sequential } = figures;
  return answer === "undecided" && ci90 !== null && !blockOf(figures) && sequential?.stopped !== false;
}

export function adviseSeeds(figures: Figures): string | null {
  const { seedsNeeded, seedsNeededRange, seedsIfEqual, provisional } = figures;
  if (!needsSeeds(figures)) return null;
  const [low = 0, high = 0] = seedsNeededRange ?? [];
  const rough = low < high ? ` (a rough figure: it could be ${whole(low)} to ${whole(high)})` : "";
  return sentences(
    seedsNeeded === null
      ? "The gap seems so near the margin that no number of seeds would settle it."
      : `If the gap is as it seems, about ${whole(seedsNeeded)} seeds per arm in all have an 80% chance of an answer${rough}.`,
    seedsIfEqual !== null && `If the true gap is zero, about ${whole(seedsIfEqual)} would do.`,
    seedsNeeded !== null && !provisional && "That allows for the stricter test of a later look.",
  );
}
