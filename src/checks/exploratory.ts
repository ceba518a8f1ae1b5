/** A design that changed after its verdict was seen. */

import { metricOf, plannedIds } from "../core/tasks";
import { shareOfLook } from "../stats/decision";
import { mapSides } from "../stats/sides";
import type { Sides } from "../stats/types";
import { percent } from "../stats/words/numbers";
import type { Check, Sample } from "./check";

type Arms = Pick<Sample, "study" | "names">;

export function plannedIdsOf({ study, names }: Arms): Sides<string[]> {
  return mapSides(names, (arm) => (study ? plannedIds(study.plan, arm) : []));
}

/** Runs go by identity, so renaming an arm clears nothing, and a study with all new runs starts afresh. */
export function earlierLooks(arms: Arms) {
  const planned = plannedIdsOf(arms);
  return (arms.study?.history ?? []).flatMap(({ at, comparisons, ...judged }) =>
    comparisons.flatMap(({ verdict, runIds }) => {
      const seen = new Set(runIds);
      const { reference, candidate } = mapSides(planned, (ids) => ids.filter((id) => seen.has(id)).length);
      const pairs = Math.min(reference, candidate);
      return pairs > 0 ? { ...judged, day: at.slice(0, 10), verdict, runIds, pairs } : [];
    }),
  );
}

/** Which look at a growing sample this is, from 1. */
export function countLooks(arms: Arms): number {
  const { reference, candidate } = plannedIdsOf(arms);
  const sizes = earlierLooks(arms).map(({ pairs }) => pairs);
  return new Set([...sizes, Math.min(reference.length, candidate.length)]).size;
}

export const exploratory: Check = {
  code: "exploratory",
  blocks: null,
  find(sample) {
    const { study, design } = sample;
    const { look = 1, margin } = design;
    const name = study && metricOf(study.plan).name;
    const other = earlierLooks(sample).find((seen) => seen.metric === name && seen.margin !== margin);
    return [
      look > 1 && {
        cause: `Seeds were added after a verdict was seen. This is look ${look}, so it is tested at ${percent(0.05 * shareOfLook(look))} in place of 5%, and its intervals are wider.`,
        cure: 'Next time, "until": "decided" adds seeds for less.',
      },
      margin !== null &&
        other && {
          cause: `The margin was changed from ${other.margin} to ${margin} after the verdict "${other.verdict}" was seen on ${other.day}.`,
          cure: "Confirm it on fresh seeds.",
        },
    ];
  },
};
