/** Runs that stand out, and still count, where no yes depends on them. */

import { hasDiverged, scanExcursions } from "../stats/divergence";
import { bothSides } from "../stats/sides";
import { interval, pairedT } from "../stats/t-test";
import { gapWithUnit } from "../stats/words/metric";
import { list, signed, whole } from "../stats/words/numbers";
import { type Check, labels, type Sample } from "./check";
import { findDead, neverLearned } from "./never-learned";
import { describeCopies, noSpread } from "./no-spread";
import { describeStalled, findStalled, stalled } from "./stalled";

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

function describeSpikes({ scores, judged, series }: Sample): string | false {
  if (series === "train" && judged.better === "higher") return false;
  const spiked = [...scores.keys()].flatMap(({ label, train }) => {
    const onsets = scanExcursions(train).spikes.map(whole);
    return onsets.length > 0 ? `${label} (step${onsets.length > 1 ? "s" : ""} ${list(onsets)})` : [];
  });
  return spiked.length > 0 && `The training loss spiked and recovered in ${list(spiked)}.`;
}

export const unusualRuns: Check = {
  code: "unusual-runs",
  blocks: null,
  find(sample) {
    const isQuiet = (check: Check): boolean => !check.find(sample).some(Boolean);
    const [dead, behind, repeated] = [
      findDead(sample),
      [...findStalled(sample).keys()],
      describeCopies(sample),
    ];
    const repeats = sample.finished.reference.filter((run) => run.role !== "seed" && hasDiverged(run));
    const retried = bothSides(sample.runs).filter((run) => run.attempts.length > 0 && !hasDiverged(run));
    return [
      dead.length > 0 && isQuiet(neverLearned) && `${labels(dead)} ended no better than at the start.`,
      behind.length > 0 ? isQuiet(stalled) && describeStalled(behind, sample) : describeOutlier(sample),
      repeated.copies.length > 0 && isQuiet(noSpread) && repeated.cause,
      describeSpikes(sample),
      repeats.length > 0 && `Outside the seeds that the verdict rests on, ${labels(repeats)} diverged.`,
      retried.length > 0 && `${labels(retried)} failed before, and finished on a later try.`,
    ].map(
      (cause) =>
        cause && { cause, cure: "If such runs recur, the interval is too narrow: look at each seed." },
    );
  },
};
