/** Runs of different lengths can be read at a common step or at their ends. Neither is right unless the user says so. */

import { uncheckedAnswer } from "../stats/measure";
import { mean } from "../stats/moments";
import { valuesAt } from "../stats/reading";
import { endOf, lastCommonStep, lastStep } from "../stats/series";
import { bothSides, mapSides } from "../stats/sides";
import { gapWithUnit } from "../stats/words/metric";
import { distinct, signed, whole } from "../stats/words/numbers";
import type { Findings, Sample } from "./check";

/** `ref ends at step 2,000 and x at 1,800 to 1,900`. */
export function describeEnds({ runs, names, scores, series }: Sample): string {
  const { reference, candidate } = mapSides(runs, (side) => {
    const ends = side
      .filter((run) => !run.listed && scores.has(run))
      .map((run) => (series === "val" ? endOf(run, series) : lastStep(run)));
    const range = distinct([Math.min(...ends), Math.max(...ends)]).map(whole);
    return ends.length > 0 ? range.join(" to ") : "none";
  });
  return `${names.reference} ends at step ${reference} and ${names.candidate} at ${candidate}`;
}

/** The only thing that such runs can be compared on at one step. */
function describeTraining({ runs, scores }: Sample): string {
  const step = lastCommonStep([...scores.keys()], "train");
  if (step === null) return "";
  const losses = valuesAt(runs, "train", { reference: step, candidate: step });
  const means = mapSides(runs, (side) => mean(side.flatMap((run) => losses.get(run) ?? [])));
  return `, and in training loss at step ${whole(step)} it is ${signed(means.candidate - means.reference)}`;
}

export function* unequalLengths(sample: Sample): Findings {
  const { isRagged, steps, gap, atEnds, judged, study, values } = sample;
  if (!isRagged || gap === null || bothSides(values).length < 2) return;
  const cure = study?.plan.tasks.length
    ? "Give both arms the same number of steps, with no time budget."
    : "Choose with --at end, for each run's own budget, or with --step.";
  const ends = `${describeEnds(sample)}. At their ends the gap is ${gapWithUnit(atEnds?.gap ?? gap, judged)}`;
  const cause = steps
    ? `The answer depends on where the runs are read: ${ends}, and at step ${whole(steps.reference)} it is ${gapWithUnit(gap, judged)}.`
    : `The runs share no evaluation: ${ends}${describeTraining(sample)}.`;
  if (!steps || uncheckedAnswer(sample) !== uncheckedAnswer({ ...sample, ...atEnds })) yield { cause, cure };
}
