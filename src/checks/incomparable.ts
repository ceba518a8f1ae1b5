/** The two sides' values do not measure the same thing, or nobody said which way is better. */

import { metricWithValues, POINTS } from "../core/metric";
import type { Run } from "../core/results";
import { findIncomparable, seedTasks } from "../core/tasks";
import { hasDiverged } from "../stats/divergence";
import { describeEnvironments, disagreements } from "../stats/environments";
import { uncheckedAnswer } from "../stats/measure";
import { bothSides, mapSides, otherSide, SIDES } from "../stats/sides";
import { metricLabel } from "../stats/words/metric";
import { distinct, list } from "../stats/words/numbers";
import { type Findings, labels, type Sample } from "./check";

function* findOtherTokens({ study, names, runs }: Sample): Findings {
  const { reference, candidate } = mapSides(names, (arm) => study && seedTasks(study.plan, arm)[0]);
  const digests = distinct(bothSides(runs).flatMap(({ record }) => record?.examples?.val_digest ?? []));
  const how =
    (study && reference && candidate && findIncomparable(study.plan, reference, candidate)) ||
    (digests.length > 1 && "with different tokenizers or chat templates");
  const cause = `The losses cannot be compared: they are scored ${how}.`;
  if (how) yield { cause, cure: "Validate both arms on the same tokens.", hides: "gap" };
}

/** Two scripts may log one share in two ways. */
function* findMixedScales({ runs, names, design }: Sample): Findings {
  const topOf = ({ val }: Run): number => val.values.reduce((a, b) => Math.max(a, b || 0), 0);
  const low = runs.reference.every((run) => topOf(run) <= 1) ? "reference" : "candidate";
  const [small, large] = [Math.max(...runs[low].map(topOf)), runs[otherSide(low)].map(topOf)];
  if (small <= 0 || small > 1 || metricWithValues(design.judged, large).unit !== POINTS) return;
  const cause = `${design.judged.name} is in percent for ${names[otherSide(low)]}, but never above 1 for ${names[low]}.`;
  if (large.every((top) => top > Math.min(10, Math.max(1.5, 20 * small))))
    yield { cause, cure: "Log both on one scale.", hides: "gap" };
}

function* findOtherEnvironments({ study, runs, finished, design }: Sample): Findings {
  // Seeds count in their planned order under early stopping, so none can be left out.
  const counted = bothSides(design.maxPairs ? finished : runs);
  const differences = describeEnvironments(counted.filter((run) => !hasDiverged(run) && !run.crash));
  const cause = `The runs differ in ${differences}, which alone could make a gap.`;
  const cure = 'Run both arms in one environment, or set "poolEnvironments": true in study.json.';
  if (differences && study && !study.plan.poolEnvironments) yield { cause, cure, hides: "interval" };
}

function* findOtherInputs({ runs }: Sample): Findings {
  const all = bothSides(runs).filter((run) => !hasDiverged(run));
  const changed = disagreements(all.map(({ inputs }) => inputs)).map(([name]) => name);
  const unseen = all.filter(({ fingerprint }) => fingerprint === undefined);
  const cure = "Move the older runs' records out of runs/, and run the study again.";
  const cause =
    changed.length > 0
      ? `The runs read different versions of ${list(changed)}.`
      : `What ${labels(unseen)} read was not recorded, and may have changed since.`;
  if (changed.length > 0 || (unseen.length > 0 && unseen.length < all.length))
    yield { cause, cure, hides: "interval" };
}

export function* incomparable(sample: Sample): Findings {
  const { runs, short, names, judged, series, margin, values } = sample;
  yield* findOtherTokens(sample);
  yield* findMixedScales(sample);
  yield* findOtherEnvironments(sample);
  yield* findOtherInputs(sample);
  const unscored = SIDES.find((side) => runs[side].length === 0 && short[side].length > 0);
  if (unscored && series === "val") {
    const cause = `No run of ${names[unscored]} has a ${metricLabel(judged.name)} where it is to be compared.`;
    const cure = "Log it on both sides, or name a metric that both have, such as --metric train_loss.";
    yield { cause, cure };
  }
  if (margin === 0 && uncheckedAnswer(sample) === "undecided") {
    const cause = `${names.reference} scores ${values.reference[0]}, which leaves no default margin.`;
    yield { cause, cure: "Set the margin to the largest gap that you do not care about." };
  }
  if (judged.assumed) {
    const cause = `The name ${judged.name} does not say whether higher or lower is better.`;
    yield { cause, cure: 'Give the metric its "better": "higher" or "lower". Finished runs are kept.' };
  }
}
