/** Runs that stand out, and still count, where no yes depends on them. */

import type { CheckCode } from "../core/checks";
import { hasDiverged, scanExcursions } from "../stats/divergence";
import { bothSides } from "../stats/sides";
import { interval, pairedT } from "../stats/t-test";
import { gapWithUnit } from "../stats/words/metric";
import { list, signed, whole } from "../stats/words/numbers";
import { type Findings, labels, type Sample } from "./check";
import { findDead } from "./never-learned";
import { describeCopies } from "./no-spread";
import { describeStalled, findStalled } from "./stalled";

/** Grubbs's test at 2% on the pairs' gaps. A pair within the margin of the rest is no concern. */
function describeOutlier({ pairs, gap, margin, compared }: Sample): string | false {
  if (pairs.length < 4 || gap === null) return false;
  const far = pairs.reduce((a, b) => (Math.abs(b.gap - gap) > Math.abs(a.gap - gap) ? b : a));
  const rest = pairedT(pairs.flatMap((pair) => (pair === far ? [] : pair.gap)));
  const [, reach] = interval({ ...rest, gap: 0 }, 1 - 0.02 / pairs.length);
  return (
    Math.abs(far.gap - rest.gap) > Math.max(margin, reach * Math.sqrt(pairs.length)) &&
    `One seed lies far from the rest: ${far.candidate.label} minus ${far.reference.label} is ${gapWithUnit(far.gap, compared)}, against ${signed(rest.gap)} for the others.`
  );
}

export function* unusualRuns(sample: Sample, earlier: CheckCode[]): Findings {
  const { runs, finished, scores, judged, series } = sample;
  const dead = earlier.includes("never-learned") ? [] : findDead(sample);
  const [behind, repeated] = [[...findStalled(sample).keys()], describeCopies(sample)];
  const spiked = [...scores.keys()].flatMap(({ label, train }) => {
    const onsets = series === "train" && judged.better === "higher" ? [] : scanExcursions(train).spikes;
    return onsets.length > 0
      ? `${label} (step${onsets.length > 1 ? "s" : ""} ${list(onsets.map(whole))})`
      : [];
  });
  const repeats = finished.reference.filter((run) => run.role !== "seed" && hasDiverged(run));
  const retried = bothSides(runs).filter((run) => run.attempts.length > 0 && !hasDiverged(run));
  const causes = [
    dead.length > 0 && `${labels(dead)} ended no better than at the start.`,
    behind.length > 0 && !earlier.includes("stalled") && describeStalled(behind, sample),
    behind.length === 0 && describeOutlier(sample),
    repeated.copies.length > 0 && !earlier.includes("no-spread") && repeated.cause,
    spiked.length > 0 && `The training loss spiked and recovered in ${list(spiked)}.`,
    repeats.length > 0 && `Outside the seeds that the verdict rests on, ${labels(repeats)} diverged.`,
    retried.length > 0 && `${labels(retried)} failed before, and finished on a later try.`,
  ];
  const cure = "If such runs recur, the interval is too narrow: look at each seed.";
  for (const cause of causes) if (cause) yield { cause, cure };
}
