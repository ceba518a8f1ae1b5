import { labels, type Sample } from "../checks/check";
import { describeEnds } from "../checks/unequal-lengths";
import { worseSign } from "../core/metric";
import { mean } from "../stats/moments";
import { startOf } from "../stats/series";
import { bothSides, mapSides } from "../stats/sides";
import type { Figures } from "../stats/types";
import { describeMeasure, gapWithUnit, metricLabel, runsUsed, withUnit } from "../stats/words/metric";
import { count, figure, list, percent, sentences, signed, span, whole } from "../stats/words/numbers";
import { blockOf, divergedLabels } from "./brief";

/** The sentences that follow a verdict, most useful first. */
export function describeDetails(figures: Figures, sample: Sample): string[] {
  return [describeGap, describeContext, describeEvidence].flatMap((part) => [...part(figures, sample)]);
}

function* describeGap(figures: Figures, sample: Sample): Generator<string> {
  const { candidate, reference, gap, heldOutTokens, runs, better, atEnds, series, lonePair } = figures;
  if (gap !== null) {
    const tokens =
      heldOutTokens === null ? "" : ` (on the same ${whole(heldOutTokens)} tokens for every run)`;
    const diverged = list(divergedLabels(bothSides(runs)));
    const over = diverged && `, over ${runsUsed(figures)}, without ${diverged}, which diverged`;
    const direction = better === "higher" ? " Higher is better." : "";
    yield `The gap, ${candidate} minus ${reference}, is ${figures.target ? signed(gap) : gapWithUnit(gap, figures)} in ${describeMeasure(figures)}${tokens}${over}.${direction}`;
  }
  if (atEnds?.gap != null) {
    const interval = atEnds.ci90 ? ` (90% interval ${span(atEnds.ci90)})` : "";
    const name = series === "train" && sample.design.sharesBatches ? " in validation loss" : "";
    yield `The lengths differ: ${describeEnds(sample)}. Between the runs' ends, the gap${name} is ${gapWithUnit(atEnds.gap, sample.judged)}${interval}.`;
  }
  const scale = gap && describeScale(gap, figures);
  if (scale) yield scale;
  if (lonePair && lonePair.gap !== gap)
    yield `That gap is between the arms' means, so it includes seed noise. On the one seed that they share, ${lonePair.candidate} minus ${lonePair.reference} is ${signed(lonePair.gap)}.`;
}

function describeScale(gap: number, figures: Figures): string {
  const { gapInSeedNoise, gapInPerplexity, gapInSteps, reference, runs, metric, unit } = figures;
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

/** The change, the race to a target, the margin, and what training gained where the runs were scored before it. */
function* describeContext(figures: Figures, { runs, values, study, race }: Sample): Generator<string> {
  const { reference, candidate, subject, speedup, gap, metric, series } = figures;
  if (subject) yield `What ${candidate} changes: ${subject}.`;
  if (speedup) yield speedup.sentence;
  if (race && gap !== null) yield race.summary;
  if (race?.estimated.length)
    yield `${labels(race.estimated)} never got there, so a step is estimated from the mean curve's slope.`;
  const basis = race ? `2% of the steps of ${reference}` : "chosen to suit the metric and its level";
  if (figures.marginIsDefault && (gap !== null || race))
    yield `The margin is the default, ${withUnit(String(figures.margin), figures)}: ${basis}.`;

  const before = mapSides(runs, startOf);
  const gain = worseSign(figures) * (before.reference - mean(values.reference));
  if (!study || series !== "val" || !Number.isFinite(gain)) return;
  const [theirs, ours] = [before.reference, before.candidate].map((value) => value.toFixed(4));
  const isOwn = ours !== theirs && Number.isFinite(before.candidate);
  const start = `Before training, the ${metricLabel(metric)} was ${theirs}${isOwn ? ` for ${reference} and ${ours} for ${candidate}` : ""}.`;
  const share = gap === null ? "" : `, and the gap is ${percent(Math.abs(gap) / gain)} of that`;
  if (gain > 0) yield `${start} ${reference} improved it by ${figure(gain)}${share}.`;
  else yield `${start} Training did not improve it: ${reference} ended ${figure(-gain)} worse.`;
}

/** How the runs were tested, and how far that can be trusted. */
function* describeEvidence(figures: Figures): Generator<string> {
  const { candidate, reference, answer, sequential, p, pHolm, n, nUsed } = figures;
  if (sequential) {
    const { max, pairs, stopped, past } = sequential;
    const where = `${count(pairs, "pair")} of at most ${max}`;
    const later = past.map(({ label, loss }) => `${label} (${loss === null ? "no value" : figure(loss, 5)})`);
    yield sentences(
      !stopped
        ? `The study stopped before a decision, at ${where}. Run it again to go on.`
        : answer === "undecided" && pairs === max
          ? `The study reached its limit of ${count(max, "pair")} before a decision.`
          : `The study stopped at ${where}.`,
      p !== null && "Its intervals and p-value allow for a test after every pair.",
      later.length > 0 && `Finished, but after those in planned order, and not counted: ${list(later)}.`,
    );
  }

  const spreads = figures.yardsticks.map(({ kind, label, sd, runs }) => {
    return `${figure(sd)} with ${label} (${count(runs.length, "run")}${kind === "seed" ? "; the seed noise" : ""})`;
  });
  const what = `the ${figures.target ? "step count" : metricLabel(figures.metric)} of ${reference}`;
  if (spreads.length > 0) yield `From run to run, ${what} has a standard deviation of ${list(spreads)}.`;

  const test = figures.paired
    ? `A paired t-test on ${n.reference} seeds`
    : `Welch's t-test on ${n.reference} and ${n.candidate} unpaired runs`;
  const holm = pHolm === null ? "" : ` (${figure(pHolm, 2)} after Holm's adjustment for several candidates)`;
  const lone = `One run of ${candidate} is judged by the spread of ${n.reference} runs of ${reference}, and a yes must hold if it is twice as noisy. One run cannot show how noisy ${candidate} is, nor whether it fails now and then.`;
  if (p !== null)
    yield n.candidate === 1 ? lone : `${test} gives p = ${figure(p, 2)} against a gap of zero${holm}.`;

  const advice = adviseSeeds(figures);
  if (advice) yield advice;
  // The share of bad runs at which none is seen in 5% of such studies.
  const rare = percent(1 - 0.05 ** (1 / nUsed.candidate));
  if (answer === "yes" && nUsed.candidate > 1)
    yield `${count(nUsed.candidate, "run")} cannot rule out rare bad ones: if up to ${rare} of the runs of ${candidate} went wrong, all could have been missed.`;
  const unfixed =
    figures.series === null
      ? "a list of values cannot show that the runs had the same length, data and settings"
      : "no plan fixed beforehand where these runs would be compared";
  if (figures.provisional && figures.gap !== null) yield `This is provisional: ${unfixed}.`;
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
