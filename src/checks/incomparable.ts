/** The two sides' values do not measure the same thing, or nobody said which way is better. */

import { metricWithValues, POINTS } from "../core/metric";
import { findIncomparable, seedTasks } from "../core/tasks";
import { hasDiverged } from "../stats/divergence";
import { describeEnvironments, disagreements } from "../stats/environments";
import { uncheckedAnswer } from "../stats/measure";
import { bothSides, mapSides, otherSide, SIDES } from "../stats/sides";
import { metricLabel } from "../stats/words/metric";
import { distinct, list } from "../stats/words/numbers";
import { type Check, type Finding, labels, type Sample } from "./check";

function findOtherTokens({ study, names, runs }: Sample): Finding | false {
  const { reference, candidate } = mapSides(names, (arm) => study && seedTasks(study.plan, arm)[0]);
  const digests = distinct(bothSides(runs).flatMap(({ record }) => record?.examples?.val_digest ?? []));
  const how =
    (study && reference && candidate && findIncomparable(study.plan, reference, candidate)) ||
    (digests.length > 1 && "with different tokenizers or chat templates");
  const cure = "Validate both arms on the same tokens.";
  return how && { cause: `The losses cannot be compared: they are scored ${how}.`, cure, hides: "gap" };
}

/** Two scripts may log one share in two ways. */
function findMixedScales({ runs, names, design }: Sample): Finding | false {
  const tops = mapSides(runs, (side) =>
    side.map(({ val }) => val.values.reduce((a, b) => Math.max(a, b || 0), 0)),
  );
  const low = tops.reference.every((top) => top <= 1) ? "reference" : "candidate";
  const [small, large] = [tops[low], tops[otherSide(low)]];
  const isMixed =
    metricWithValues(design.judged, large).unit === POINTS &&
    small.some((top) => top > 0) &&
    small.every((top) => top <= 1) &&
    large.every((top) => top > Math.min(10, Math.max(1.5, 20 * Math.max(...small))));
  const cause = `${design.judged.name} is in percent for ${names[otherSide(low)]}, but never above 1 for ${names[low]}.`;
  return isMixed && { cause, cure: "Log both on one scale.", hides: "gap" };
}

function findOtherEnvironments({ study, runs, finished, design }: Sample): Finding | false {
  if (!study || study.plan.poolEnvironments) return false;
  // Seeds count in their planned order under early stopping, so none can be left out.
  const counted = bothSides(design.maxPairs ? finished : runs);
  const differences = describeEnvironments(counted.filter((run) => !hasDiverged(run) && !run.crash));
  const cause = `The runs differ in ${differences}, which alone could make a gap.`;
  const cure = 'Run both arms in one environment, or set "poolEnvironments": true in study.json.';
  return differences !== "" && { cause, cure, hides: "interval" };
}

function findOtherInputs({ runs }: Sample): Finding | false | "" {
  const all = bothSides(runs).filter((run) => !hasDiverged(run));
  const changed = disagreements(all.map(({ inputs }) => inputs)).map(([name]) => name);
  const unseen = all.filter(({ fingerprint }) => fingerprint === undefined);
  const cause =
    changed.length > 0
      ? `The runs read different versions of ${list(changed)}.`
      : unseen.length > 0 &&
        unseen.length < all.length &&
        `What ${labels(unseen)} read was not recorded, and may have changed since.`;
  const cure = "Move the older runs' records out of runs/, and run the study again.";
  return cause && { cause, cure, hides: "interval" };
}

function findUnvalidated({ runs, short, names, judged, series }: Sample): Finding | false {
  const side = SIDES.find((one) => runs[one].length === 0 && short[one].length > 0);
  if (!side || series !== "val") return false;
  const cause = `No run of ${names[side]} has a ${metricLabel(judged.name)} where it is to be compared.`;
  return {
    cause,
    cure: "Log it on both sides, or name a metric that both have, such as --metric train_loss.",
  };
}

export const incomparable: Check = {
  code: "incomparable",
  blocks: "answer",
  lasts: true,
  find: (sample) => [
    findOtherTokens(sample),
    findMixedScales(sample),
    findOtherEnvironments(sample),
    findOtherInputs(sample),
    findUnvalidated(sample),
    sample.margin === 0 &&
      uncheckedAnswer(sample) === "undecided" && {
        cause: `${sample.names.reference} scores ${sample.values.reference[0]}, which leaves no default margin.`,
        cure: "Set the margin to the largest gap that you do not care about.",
      },
    sample.judged.assumed && {
      cause: `The name ${sample.judged.name} does not say whether higher or lower is better.`,
      cure: 'Give the metric its "better": "higher" or "lower". Finished runs are kept.',
    },
  ],
};
