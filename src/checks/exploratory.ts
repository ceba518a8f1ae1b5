/** A design that changed after its verdict was seen. */

import { digest, identifySetup } from "../core/identity";
import type { Plan } from "../core/plan";
import type { Results } from "../core/results";
import { pairKeyOf, plannedIds, seedOf, seedTrials } from "../core/tasks";
import { shareOfLook } from "../stats/decision";
import { bothSides, mapSides, type Sides } from "../stats/sides";
import { distinct, percent } from "../stats/words/numbers";
import type { Findings, Look, Sample } from "./check";

/** Hashes of what both arms are, and of their seeds. */
export function setupsOf(plan: Plan, { reference, candidate }: Sides<string>) {
  const trials = [reference, candidate].map((arm) => seedTrials(plan, arm));
  return {
    setups: digest([plan.corpus, ...trials.map(identifySetup)]),
    seeds: digest(trials.map((all) => all.map(seedOf))),
  };
}

/**
 * The earlier looks at two arms, and which look at a growing sample this is, from 1. Runs go by identity, so renaming
 * an arm clears nothing. One reference run allows no test, and a paired test sees only pairs.
 */
export function findLooks({ plan, history }: Results, names: Sides<string>): { looks: Look[]; look: number } {
  const [planned, own] = [mapSides(names, (arm) => plannedIds(plan, arm)), setupsOf(plan, names)];
  const seeds = mapSides(names, (arm) => seedTrials(plan, arm).map(pairKeyOf));
  const isPaired = seeds.candidate.filter((seed) => seeds.reference.includes(seed)).length > 1;
  const sizeOf = ({ reference: { length: theirs }, candidate: { length: ours } }: Sides<string[]>): string =>
    isPaired && ours > 1 ? `${Math.min(theirs, ours)}` : `${theirs} ${ours}`;
  const looks = history.flatMap(({ at, comparisons, metric, margin }) =>
    comparisons.flatMap(({ verdict, runIds, setups, seeds }) => {
      const seen = mapSides(planned, (ids) => ids.filter((id) => runIds.includes(id)));
      const apart = seen.reference.length * seen.candidate.length === 0;
      if (apart && (setups !== own.setups || seeds === own.seeds)) return [];
      const dropped = apart ? verdict === "diverged" : runIds.some((id) => !bothSides(seen).includes(id));
      const tested = apart ? [runIds.join()] : seen.reference.length > 1 ? [sizeOf(seen)] : [];
      return { metric, margin, day: at.slice(0, 10), verdict, apart, dropped, tested };
    }),
  );
  const samples = distinct([...looks.flatMap(({ tested }) => tested), sizeOf(planned)]);
  return { looks, look: samples.indexOf(sizeOf(planned)) + 1 };
}

export function* exploratory({ looks, design: { look = 1, margin, judged } }: Sample): Findings {
  if (look > 1) {
    const cause = `Seeds were added or replaced after a verdict was seen. This is look ${look}, so it is tested at ${percent(0.05 * shareOfLook(look))} in place of 5%, and its intervals are wider.`;
    yield { cause, cure: 'Next time, "until": "decided" adds seeds for less.' };
  }
  const other = looks.find((seen) => !seen.apart && seen.metric === judged.name && seen.margin !== margin);
  if (margin === null || !other) return;
  const cause = `The margin was changed from ${other.margin} to ${margin} after the verdict "${other.verdict}" was seen on ${other.day}.`;
  yield { cause, cure: "Confirm it on fresh seeds." };
}
