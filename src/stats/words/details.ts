import { mean } from "../moments";
import { bothSides } from "../sides";
import type { Answer, Comparison, Findings } from "../types";
import { describeMeasure, gapWithUnit, metricLabel } from "./metric";
import { count, figure, list, percent, signed, whole } from "./numbers";

/** The sentences that follow a verdict, most useful first. */
export function describeDetails(findings: Findings, answer: Answer): string[] {
  const { candidate, subject, notes } = findings;
  return [
    describeGap(findings),
    describeScale(findings),
    describeLonePair(findings),
    subject && `What ${candidate} changes: ${subject}.`,
    findings.speedup?.sentence,
    ...notes,
    describeStopping(findings, answer),
    describeYardsticks(findings),
    describeTest(findings),
    describeSeeds(findings),
    answer === "yes" ? describeRareRuns(findings) : null,
    describeStatus(findings),
  ].flatMap((sentence) => sentence || []);
}

function describeGap(findings: Findings): string | null {
  const { candidate, reference, gap, heldOutTokens, runs, nUsed, paired, better } = findings;
  if (gap === null) return null;
  const sample = heldOutTokens === null ? "" : ` (on the same ${whole(heldOutTokens)} tokens for every run)`;
  const diverged = bothSides(runs).flatMap(({ label, divergence }) => (divergence ? label : []));
  const used = paired
    ? count(nUsed.candidate, "pair")
    : `${count(nUsed.candidate, "run")} against ${nUsed.reference}`;
  const over = diverged.length > 0 ? `, over ${used}, without ${list(diverged)}, which diverged` : "";
  const direction = better === "higher" ? " Higher is better." : "";
  return `The gap, ${candidate} minus ${reference}, is ${findings.target ? signed(gap) : gapWithUnit(gap, findings)} in ${describeMeasure(findings)}${sample}${over}.${direction}`;
}

function describeStopping({ sequential, p }: Findings, answer: Answer): string | null {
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
function describeRareRuns({ nUsed: { candidate: runs }, candidate }: Findings): string | null {
  if (runs === 0) return null;
  const share = percent(1 - 0.05 ** (1 / runs));
  return `${count(runs, "run")} cannot rule out rare bad ones: if up to ${share} of the runs of ${candidate} went wrong, all could have been missed.`;
}

function describeScale(findings: Findings): string | null {
  const { gap, gapInSeedNoise, gapInPerplexity, gapInSteps, reference, runs, metric, unit } = findings;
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
  if (gapInSteps !== null && !findings.speedup) {
    const steps = Math.abs(gapInSteps);
    const moved =
      steps < 1 ? "more than that in its last step" : `that much over its last ${count(steps, "step")}`;
    sentences.push(
      `For scale, the curve of ${reference} moved ${moved}; this is no measure of steps saved or lost.`,
    );
  }
  return sentences.join(" ");
}

function describeLonePair({ lonePair, gap }: Findings): string | null {
  if (!lonePair || lonePair.gap === gap) return null;
  return (
    `That gap is between the arms' means, so it includes seed noise. On the one seed that they share, ` +
    `${lonePair.candidate} minus ${lonePair.reference} is ${signed(lonePair.gap)}.`
  );
}

function describeYardsticks({ yardsticks, reference, metric, target }: Findings): string | null {
  if (yardsticks.length === 0) return null;
  const spreads = yardsticks.map(({ kind, label, sd, runs }) => {
    return `${figure(sd)} with ${label} (${count(runs.length, "run")}${kind === "seed" ? "; the seed noise" : ""})`;
  });
  const what = target ? "step count" : metricLabel(metric);
  return `From run to run, the ${what} of ${reference} has a standard deviation of ${list(spreads)}.`;
}

function describeTest({ p, pHolm, paired, n }: Findings): string | null {
  if (p === null) return null;
  const test = paired
    ? `A paired t-test on ${n.reference} seeds`
    : `Welch's t-test on ${n.reference} and ${n.candidate} unpaired runs`;
  const adjusted =
    pHolm === null ? "" : ` (${figure(pHolm, 2)} after Holm's adjustment for several candidates)`;
  return `${test} gives p = ${figure(p, 2)} against a gap of zero${adjusted}.`;
}

/** Whether it is noise that leaves the answer open, so that more seeds could settle it. */
export function isTooNoisy({ verdict, noWorseThanMargin, worseThanMargin }: Findings | Comparison): boolean {
  return verdict === "inconclusive" && !noWorseThanMargin && !worseThanMargin;
}

function describeSeeds(findings: Findings): string | null {
  const { seedsNeeded, seedsNeededRange: range } = findings;
  if (!isTooNoisy(findings) || seedsNeeded === null) return null;
  const rough = range ? ` (a rough figure: it could be ${whole(range[0])} to ${whole(range[1])})` : "";
  return (
    `If the true gap is zero, a study of about ${whole(seedsNeeded)} seeds per arm has an 80% chance of ` +
    `showing equivalence${rough}.`
  );
}

function describeStatus({ provisional, series, gap }: Findings): string | null {
  if (!provisional || gap === null) return null;
  return series === null
    ? "This is provisional: a list of values cannot show that the runs had the same length, data and settings."
    : "This is provisional: no plan fixed beforehand where these runs would be compared.";
}
