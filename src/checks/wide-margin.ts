/** A margin that lets much pass. */

import { worseSign } from "../core/metric";
import { uncheckedAnswer } from "../stats/measure";
import { mean, standardDeviation } from "../stats/moments";
import { startOf } from "../stats/series";
import { withUnit } from "../stats/words/metric";
import { figure } from "../stats/words/numbers";
import type { Findings, Sample } from "./check";

/** A margin this many times the seed noise is passed by gaps that stand well clear of that noise. */
const WIDE_MARGIN = 3;

export function* wideMargin(sample: Sample): Findings {
  const { margin, compared, values, runs, names, race, series } = sample;
  if (uncheckedAnswer(sample) !== "yes") return;
  const noise = standardDeviation(values.reference);
  const gain = worseSign(compared) * (startOf(runs.reference) - mean(values.reference));
  const size = withUnit(String(margin), compared);
  const cure = "Set a smaller one if such a gap matters to you.";
  const overGain = `Training moved ${names.reference} by less than the margin of ${size}, so an arm that learns nothing would pass.`;
  const overNoise = `The margin of ${size} is ${figure(Math.min(margin / noise, Number.MAX_VALUE), 2)} times the seed noise, so a gap well beyond that noise can still pass.`;
  if (!race && series === "val" && gain <= margin) yield { cause: overGain, cure };
  else if (noise > 0 && margin >= WIDE_MARGIN * noise) yield { cause: overNoise, cure };
}
