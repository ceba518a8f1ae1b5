/** Two arms that learn nothing look equivalent, and a dead reference makes anything look better. */

import { isShare, VALIDATION_LOSS, worseSign } from "../core/metric";
import type { Run } from "../core/results";
import { hasLearned } from "../stats/divergence";
import { median } from "../stats/moments";
import { bothSides, mapSides } from "../stats/sides";
import { type Check, labels, type Sample } from "./check";
import { carryTheYes } from "./stalled";

/** The runs that end no better than they began. A falling loss says nothing of a reward. */
export function findDead({ runs, scores, judged, series }: Sample): Run[] {
  const tellsQuality = series === "train" || judged.better === "lower" || isShare(judged.name);
  return bothSides(runs).filter((run) => {
    const trained = tellsQuality
      ? hasLearned(run.train, series === "train" ? judged : VALIDATION_LOSS, 10)
      : null;
    const signs = [trained, hasLearned(run.val, judged, 3)];
    return scores.has(run) && signs.includes(false) && !signs.includes(true);
  });
}

export const neverLearned: Check = {
  code: "never-learned",
  blocks: "yes",
  lasts: true,
  find(sample) {
    const { runs, scores, compared, margin } = sample;
    const dead = findDead(sample);
    const cure =
      'Check the learning rate and the data. If the logs begin after the learning, accept "never-learned".';
    const mostly = mapSides(
      runs,
      (side) => side.filter((run) => dead.includes(run)).length > side.length / 2,
    );
    if (mostly.reference && mostly.candidate)
      return [{ cause: "Neither side learned: the runs end no better than their first logged steps.", cure }];
    const harmOf = (run: Run): number => worseSign(compared) * (scores.get(run) ?? Number.NaN);
    const typical = median([...scores.keys()].filter((run) => !dead.includes(run)).map(harmOf));
    const behind = dead.filter((run) => harmOf(run) - typical > margin);
    const blocking = carryTheYes(sample, behind);
    return [
      blocking.length > 0 && {
        cause: `${labels(blocking)} never learned, and ended no better than at the start.`,
        cure,
      },
    ];
  },
};
