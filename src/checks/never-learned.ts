/** Two arms that learn nothing look equivalent, and a dead reference makes anything look better. */

import { isShare, POINTS, VALIDATION_LOSS, worseSign } from "../core/metric";
import type { Run } from "../core/results";
import { hasDiverged, hasLearned } from "../stats/divergence";
import { median } from "../stats/moments";
import { bothSides } from "../stats/sides";
import { type Findings, labels, type Sample } from "./check";
import { carryTheYes } from "./stalled";

/** No better than guessing between two classes, so a flat share down here is no plateau. */
const CHANCE = 0.55;

/** The runs that end no better than they began. A falling loss says nothing of a reward, nor of a share at chance. */
export function findDead({ runs, judged, series }: Sample): Run[] {
  return bothSides(runs).filter((run) => {
    const { train, val } = run;
    const share = (val.values.at(-1) ?? 0) / (judged.unit === POINTS ? 100 : 1);
    const tellsQuality = isShare(judged.name)
      ? (judged.better === "higher" ? share : 1 - share) > CHANCE
      : judged.better === "lower";
    const scored = hasLearned(val, judged, val.steps[0] === 0 ? 2 : 3);
    const trained = (fewest: number) =>
      hasLearned(train, series === "train" ? judged : VALIDATION_LOSS, fewest);
    // A few noisy batches can show that it learned, but not that it did not.
    const signs =
      series === "train" || tellsQuality || scored === null ? [scored, trained(3) || trained(10)] : [scored];
    return !hasDiverged(run) && signs.includes(false) && !signs.includes(true);
  });
}

export function* neverLearned(sample: Sample): Findings {
  const { runs, scores, compared, margin, race } = sample;
  const dead = findDead(sample);
  const isMostlyDead = (side: Run[]) => side.filter((run) => dead.includes(run)).length > side.length / 2;
  const harmOf = (run: Run): number => worseSign(compared) * (scores.get(run) ?? Number.NaN);
  const typical = median([...scores.keys()].filter((run) => !dead.includes(run)).map(harmOf));
  const behind = dead.filter((run) => race || harmOf(run) - typical > margin);
  const blocking = carryTheYes(sample, behind);
  const cure =
    'Check the learning rate and the data. If the logs begin after the learning, accept "never-learned".';
  if (isMostlyDead(runs.reference) && isMostlyDead(runs.candidate))
    yield { cause: "Neither side learned: the runs end no better than their first logged steps.", cure };
  else if (blocking.length > 0)
    yield { cause: `${labels(blocking)} never learned, and ended no better than at the start.`, cure };
}
