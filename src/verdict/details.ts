import { labels, type Sample } from "../checks/check";
import { describeEnds } from "../checks/unequal-lengths";
import { worseSign } from "../core/metric";
import { mean } from "../stats/moments";
import { startOf } from "../stats/series";
import { bothSides, mapSides } from "../stats/sides";
import type { Figures } from "../stats/types";
import { describeMeasure, gapWithUnit, metricLabel, withUnit } from "../stats/words/metric";
import { count, figure, list, percent, signed, span, whole } from "../stats/words/numbers";
import { blockOf } from "./headline";

/** The sentences that follow a verdict, most useful first. */
export function describeDetails(figures: Figures, sample: Sample): string[] {
  const { candidate, subject, answer, gap } = figures;
  return [
    describeGap(figures),
    describeEndGap(figures, sample),
    describeScale(figures),
    describeLonePair(figures),
    subject && `What ${candidate} changes: ${subject}.`,
    figures.speedup?.sentence,
    gap !== null && sample.race?.summary,
    sample.race?.estimated.length &&
      `${labels(sample.race.estimated)} never got there, so a step is estimated from the mean curve's slope.`,
    describeMargin(figures),
    describeGain(figures, sample),
    describeStopping(figures),
    describeYardsticks(figures),
    describeTest(figures),
    adviseSeeds(figures),
    answer === "yes" && describeRareRuns(figures),
    describeStatus(figures),
  ].flatMap((sentence) => sentence || []);
}

function describeEndGap({ atEnds, series }: Figures, sample: Sample): string | null {
  if (atEnds?.gap == null) return null;
  const interval = atEnds.ci90 ? ` (90% interval ${span(atEnds.ci90)})` : "";
  const name = series === "train" && sample.design.sharesBatches ? " in validation loss" : "";
  return `The lengths differ: ${describeEnds(sample)}. Between the runs' ends, the gap${name} is ${gapWithUnit(atEnds.gap, sample.judged)}${interval}.`;
}

function describeMargin(figures: Figures): string | null {
  const { marginIsDefault, margin, target, reference, gap } = figures;
  if (!marginIsDefault || (gap === null && !target)) return null;
  const basis = target ? `2% of the steps of ${reference}` : "chosen to suit the metric and its level";
  return `The margin is the default, ${withUnit(String(margin), figures)}: ${basis}.`;
}

/** What training gained, where the runs were scored before it. */
function describeGain(figures: Figures, { runs, values, study }: Sample): string | null {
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

function describeGap(figures: Figures): string | null {
  const { candidate, reference, gap, heldOutTokens, runs, nUsed, paired, better } = figures;
  if (gap === null) return null;
  const sample = heldOutTokens === null ? "" : ` (on the same ${whole(heldOutTokens)} tokens for every run)`;
  const diverged = bothSides(runs).flatMap(({ label, divergence }) => (divergence ? label : []));
  const used = paired
    ? count(nUsed.candidate, "pair")
    : `${count(nUsed.candidate, "run")} against ${nUsed.reference}`;
  const over = diverged.length > 0 ? `, over ${used}, without ${list(diverged)}, which diverged` : "";
  const direction = better === "higher" ? " Higher is better." : "";
  return `The gap, ${candidate} minus ${reference}, is ${figures.target ? signed(gap) : gapWithUnit(gap, figures)} in ${describeMeasure(figures)}${sample}${over}.${direction}`;
}

function describeStopping({ sequential, p, answer }: Figures): string | null {
  if (!sequential) return null;
  const { max, pairs, stopped, past } = sequential;
  const where = `${count(pairs, "pair")} of at most ${max}`;
  const ending = !stopped
    ? `The study stopped before a decision, at ${where}. Run it again to go on.`
    : answer === "undecided" && pairs === max
      ? `The study reached its limit of ${count(max, "pair")} before a decision.`
      : `The study stopped at ${where}.`;
  const later = past.map(
    ({ label, loss, divergence }) =>
      `${label} (${divergence ? "diverged" : loss === null ? "no value" : figure(loss, 5)})`,
  );
  return [
    ending,
    p !== null && "Its intervals and p-value allow for a test after every pair.",
    later.length > 0 && `Finished, but after those in planned order, and not counted: ${list(later)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** The share of bad runs at which none is seen in 5% of such studies. */
function describeRareRuns({ nUsed: { candidate: runs }, candidate }: Figures): string | null {
  if (runs < 2) return null;
  const share = percent(1 - 0.05 ** (1 / runs));
  return `${count(runs, "run")} cannot rule out rare bad ones: if up to ${share} of the runs of ${candidate} went wrong, all could have been missed.`;
}

function describeScale(figures: Figures): string | null {
  const { gap, gapInSeedNoise, gapInPerplexity, gapInSteps, reference, runs, metric, unit } = figures;
  if (!gap) return null;
  const scales: string[] = [];
  const direction = gap > 0 ? "higher" : "lower";
  if (gapInSeedNoise !== null) scales.push(`${figure(Math.abs(gapInSeedNoise), 2)} times the seed noise`);
  if (gapInPerplexity !== null) scales.push(`${percent(Math.abs(gapInPerplexity))} ${direction} perplexity`);
  const values = runs.reference.flatMap(({ loss }) => loss ?? []);
  if ((unit === null || unit === "steps") && values.every((value) => value > 0)) {
    const share = percent(Math.abs(gap) / mean(values));
    scales.push(`${share} of the ${unit ?? metricLabel(metric)} of ${reference}`);
  }
  const sentences = scales.length > 0 ? [`That is ${list(scales)}.`] : [];
  if (gapInSteps !== null && !figures.speedup) {
    const steps = Math.abs(gapInSteps);
    const moved =
      steps < 1 ? "more than that in its last step" : `that much over its last ${count(steps, "step")}`;
    sentences.push(
      `For scale, the curve of ${reference} moved ${moved}; this is no measure of steps saved or lost.`,
    );
  }
  return sentences.join(" ");
}

function describeLonePair({ lonePair, gap }: Figures): string | null {
  if (!lonePair || lonePair.gap === gap) return null;
  return (
    `That gap is between the arms' means, so it includes seed noise. On the one seed that they share, ` +
    `${lonePair.candidate} minus ${lonePair.reference} is ${signed(lonePair.gap)}.`
  );
}

function describeYardsticks({ yardsticks, reference, metric, target }: Figures): string | null {
  if (yardsticks.length === 0) return null;
  const spreads = yardsticks.map(({ kind, label, sd, runs }) => {
    return `${figure(sd)} with ${label} (${count(runs.length, "run")}${kind === "seed" ? "; the seed noise" : ""})`;
  });
  const what = target ? "step count" : metricLabel(metric);
  return `From run to run, the ${what} of ${reference} has a standard deviation of ${list(spreads)}.`;
}

function describeTest({ p, pHolm, paired, n, candidate, reference }: Figures): string | null {
  if (p === null) return null;
  if (n.candidate === 1) {
    return (
      `One run of ${candidate} is judged by the spread of ${n.reference} runs of ${reference}, and a yes must hold if it is ` +
      `twice as noisy. One run cannot show how noisy ${candidate} is, nor whether it fails now and then.`
    );
  }
  const test = paired
    ? `A paired t-test on ${n.reference} seeds`
    : `Welch's t-test on ${n.reference} and ${n.candidate} unpaired runs`;
  const adjusted =
    pHolm === null ? "" : ` (${figure(pHolm, 2)} after Holm's adjustment for several candidates)`;
  return `${test} gives p = ${figure(p, 2)} against a gap of zero${adjusted}.`;
}

/** Whether it is noise alone that leaves the answer open, so that more seeds could settle it. */
export function needsSeeds(figures: Figures): boolean {
  const { answer, ci90, sequential } = figures;
  return answer === "undecided" && ci90 !== null && !blockOf(figures) && sequential?.stopped !== false;
}

export function adviseSeeds(figures: Figures): string | null {
  const { seedsNeeded, seedsNeededRange: range, seedsIfEqual, provisional } = figures;
  if (!needsSeeds(figures)) return null;
  const ifEqual = seedsIfEqual ? ` If the true gap is zero, about ${whole(seedsIfEqual)} would do.` : "";
  if (seedsNeeded === null)
    return `The gap seems so near the margin that no number of seeds would settle it.${ifEqual}`;
  const rough =
    range && range[0] < range[1]
      ? ` (a rough figure: it could be ${whole(range[0])} to ${whole(range[1])})`
      : "";
  const paid = provisional ? "" : " That allows for the stricter test of a later look.";
  return `If the gap is as it seems, about ${whole(seedsNeeded)} seeds per arm in all have an 80% chance of an answer${rough}.${ifEqual}${paid}`;
}

function describeStatus({ provisional, series, gap }: Figures): string | null {
  if (!provisional || gap === null) return null;
  return series === null
    ? "This is provisional: a list of values cannot show that the runs had the same length, data and settings."
    : "This is provisional: no plan fixed beforehand where these runs would be compared.";
}
