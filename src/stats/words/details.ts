import { bothSides } from "../entries";
import type { Findings } from "../judge";
import { TRAIN_WINDOW } from "../series";
import { count, figure, list, percent, signed, whole } from "./numbers";

const METRICS: Record<Findings["metric"], string> = {
  val_loss: "held-out loss",
  train_loss: `training loss (the mean of the last ${TRAIN_WINDOW} steps)`,
  final_loss: "final loss",
};

/** The sentences that follow a verdict, most useful first. */
export function describeDetails(findings: Findings): string[] {
  const parts = [
    describeGap,
    describeScale,
    describeLonePair,
    describeYardsticks,
    describeTest,
    describeSeeds,
    describeStatus,
  ];
  return parts.flatMap((describe) => describe(findings) ?? []);
}

function describeGap(findings: Findings): string | null {
  const { candidate, reference, gap, metric, step, heldOutTokens, runs } = findings;
  if (gap === null) return null;
  const where = step === null ? "" : ` at step ${whole(step)}`;
  const sample = heldOutTokens === null ? "" : ` (on the same ${whole(heldOutTokens)} tokens for every run)`;
  const survivors = bothSides(runs).some(({ divergence }) => divergence);
  const over = survivors ? ", over the runs that did not diverge" : "";
  return `The gap, ${candidate} minus ${reference}, is ${signed(gap)} nats of ${METRICS[metric]}${where}${sample}${over}.`;
}

function describeScale({
  gap,
  gapInSeedNoise,
  gapInPerplexity,
  gapInSteps,
  reference,
}: Findings): string | null {
  if (!gap) return null;
  const scales: string[] = [];
  if (gapInSeedNoise !== null) scales.push(`${figure(Math.abs(gapInSeedNoise), 2)} times the seed noise`);
  if (gapInPerplexity !== null) {
    scales.push(`${percent(Math.abs(gapInPerplexity))} ${gap > 0 ? "higher" : "lower"} perplexity`);
  }
  if (gapInSteps !== null) {
    const steps = Math.abs(gapInSteps);
    scales.push(
      steps < 1
        ? `less than ${reference} gained in its last step`
        : `as much as ${reference} gained in its last ${count(steps, "step")}`,
    );
  }
  return scales.length > 0 ? `That is ${list(scales)}.` : null;
}

function describeLonePair({ lonePair, gap }: Findings): string | null {
  if (!lonePair || lonePair.gap === gap) return null;
  return (
    `That gap is between the arms' means, so it includes seed noise. On the one seed that they share, ` +
    `${lonePair.candidate} minus ${lonePair.reference} is ${signed(lonePair.gap)}.`
  );
}

function describeYardsticks({ yardsticks, reference }: Findings): string | null {
  if (yardsticks.length === 0) return null;
  const spreads = yardsticks.map(({ kind, label, sd, runs }) => {
    return `${figure(sd)} with ${label} (${count(runs.length, "run")}${kind === "seed" ? "; the seed noise" : ""})`;
  });
  return `From run to run, the loss of ${reference} has a standard deviation of ${list(spreads)}.`;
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

function describeSeeds({ verdict, seedsNeeded, seedsNeededRange: range }: Findings): string | null {
  if (verdict !== "inconclusive" || seedsNeeded === null) return null;
  const rough = range ? ` (a rough figure: it could be ${whole(range[0])} to ${whole(range[1])})` : "";
  return (
    `If the true gap is zero, a study of about ${whole(seedsNeeded)} seeds per arm has an 80% chance of ` +
    `showing equivalence${rough}.`
  );
}

function describeStatus({ provisional, metric, gap }: Findings): string | null {
  if (!provisional || gap === null) return null;
  return metric === "final_loss"
    ? "This is provisional: a list of losses cannot show that the runs had the same length, data and settings."
    : "This is provisional: the step is the last that these runs have in common, not one fixed beforehand.";
}
