/** A margin that lets much pass. */

import { worseSign } from "../core/metric";
import { uncheckedAnswer } from "../stats/measure";
import { mean, standardDeviation } from "../stats/moments";
import { startOf } from "../stats/series";
import { withUnit } from "../stats/words/metric";
import { figure } from "../stats/words/numbers";
import type { Check } from "./check";

/** A margin this many times the seed noise is passed by gaps that stand well clear of that noise. */
const WIDE_MARGIN = 3;

export const wideMargin: Check = {
  code: "wide-margin",
  blocks: null,
  cure: "Set a smaller one if such a gap matters to you.",
  find(sample) {
    const { margin, compared, values, runs, names, race, series } = sample;
    if (uncheckedAnswer(sample) !== "yes") return [];
    const noise = standardDeviation(values.reference);
    const gain = worseSign(compared) * (startOf(runs.reference) - mean(values.reference));
    const size = withUnit(String(margin), compared);
    if (!race && series === "val" && gain <= margin)
      return [
        `Training moved ${names.reference} by less than the margin of ${size}, so an arm that learns nothing would pass.`,
      ];
    const cause = `The margin of ${size} is ${figure(Math.min(margin / noise, Number.MAX_VALUE), 2)} times the seed noise, so a gap well beyond that noise can still pass.`;
    return [noise > 0 && margin >= WIDE_MARGIN * noise && cause];
  },
};
