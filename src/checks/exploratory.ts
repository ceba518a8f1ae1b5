/** A design that changed after its verdict was seen. */

import { digest, identifySetup } from "../core/identity";
import type { Plan } from "../core/plan";
import { metricOf, pairKeyOf, plannedIds, seedOf, seedTrials } from "../core/tasks";
import { shareOfLook } from "../stats/decision";
import { mapSides } from "../stats/sides";
import type { Sides } from "../stats/types";
import { distinct, percent } from "../stats/words/numbers";
import type { Check, Sample } from "./check";

type Arms = Pick<Sample, "study" | "names">;

export function plannedIdsOf({ study, names }: Arms): Sides<string[]> {
  return mapSides(names, (arm) => (study ? plannedIds(study.plan, arm) : []));
}

/** Hashes of what both arms are, and of their seeds. */
export function setupsOf(plan: Plan, { reference, candidate }: Sides<string>) {
  const trials = [reference, candidate].map((arm) => seedTrials(plan, arm));
  return {
    setups: digest([plan.corpus, ...trials.map(identifySetup)]),
    seeds: digest(trials.map((all) => all.map(seedOf))),
  };
}

/** Runs go by identity, so renaming an arm clears nothing. A look at these setups on all other seeds is `apart`. */
export function earlierLooks(arms: Arms) {
  const { study, names } = arms;
  if (!study?.history.length) return [];
  const [planned, own] = [plannedIdsOf(arms), setupsOf(study.plan, names)];
  return study.history.flatMap(({ at, comparisons, ...judged }) =>
    comparisons.flatMap(({ verdict, runIds, setups, seeds }) => {
      const seen = new Set(runIds);
      const counts = mapSides(planned, (ids) => ids.filter((id) => seen.has(id)).length);
      const apart = counts.reference * counts.candidate === 0;
      return !apart || (setups === own.setups && seeds !== own.seeds)
        ? { ...judged, day: at.slice(0, 10), verdict, runIds, counts, apart }
        : [];
    }),
  );
}

/** Which look at a growing sample this is, from 1. One reference run allows no test, and a paired test sees only pairs. */
export function countLooks(arms: Arms): number {
  const { study, names } = arms;
  const seeds = mapSides(names, (arm) => (study ? seedTrials(study.plan, arm).map(pairKeyOf) : []));
  const isPaired = seeds.candidate.filter((seed) => seeds.reference.includes(seed)).length > 1;
  const sizeOf = ({ reference, candidate }: Sides<number>): string =>
    isPaired && candidate > 1 ? `${Math.min(reference, candidate)}` : `${reference} ${candidate}`;
  const now = sizeOf(mapSides(plannedIdsOf(arms), ({ length }) => length));
  const earlier = earlierLooks(arms).flatMap(({ counts, apart, runIds }) =>
    apart ? runIds.join() : counts.reference > 1 ? sizeOf(counts) : [],
  );
  return distinct([...earlier, now]).indexOf(now) + 1;
}

export const exploratory: Check = {
  code: "exploratory",
  blocks: null,
  find(sample) {
    const { study, design } = sample;
    const { look = 1, margin } = design;
    const name = study && metricOf(study.plan).name;
    const other = earlierLooks(sample).find(
      (seen) => !seen.apart && seen.metric === name && seen.margin !== margin,
    );
    return [
      look > 1 && {
        cause: `Seeds were added or replaced after a verdict was seen. This is look ${look}, so it is tested at ${percent(0.05 * shareOfLook(look))} in place of 5%, and its intervals are wider.`,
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
