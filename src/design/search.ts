/** The search for a setting's best value: a pure function of the results so far. */

import type { Search } from "../core/plan";
import type { Tunable } from "../workloads/workload";

export type Range = Pick<Tunable, "start" | "snap">;

/** Lower is better, a diverged trial is infinitely bad, and undefined is not known yet. */
type Score = (value: number) => number | undefined;

/** `values` rise. Those without a score are the next to run. */
type Found = Pick<Search, "done" | "best" | "atEdge"> & { values: number[] };

/** Three to start with, up to five more doublings or halvings, and two to refine. */
export const AUTO_BUDGET = 10;
const REFINING = 2;

const rising = (values: (number | null)[]): number[] =>
  [...new Set(values.filter((value) => value !== null))].sort((a, b) => a - b);

/** Of equal scores the one nearest the start wins, so a setting that changes nothing ends the search at once. */
function assess(values: number[], score: Score, start: number): Found {
  const scored = values.map((value) => ({ value, score: score(value) ?? Number.NaN }));
  if (scored.some((one) => Number.isNaN(one.score)))
    return { values, done: false, best: null, atEdge: false };
  const distance = (value: number): number => Math.abs(Math.log(value / start)) || 0;
  const [winner] = scored
    .filter((one) => Number.isFinite(one.score))
    .sort((a, b) => a.score - b.score || distance(a.value) - distance(b.value));
  const best = winner?.value ?? null;
  return { values, done: true, best, atEdge: best === values[0] || best === values.at(-1) };
}

export function searchGrid(grid: number[], score: Score): Found {
  return assess(rising(grid), score, grid[0] ?? 1);
}

/** Doubles or halves until the best value has a worse neighbour on each side, then tries halfway to both. */
export function searchAuto({ start, snap }: Range, score: Score): Found {
  let found = assess(rising([snap(start / 2), start, snap(start * 2)]), score, start);
  while (found.done && (found.atEdge || found.best === null)) {
    const { values, best } = found;
    // Where everything diverged, smaller is the likelier cure.
    const next = best !== null && best === values.at(-1) ? snap(best * 2) : snap((values[0] ?? start) / 2);
    if (next === null || values.includes(next) || values.length >= AUTO_BUDGET - REFINING) return found;
    found = assess(rising([...values, next]), score, start);
  }
  if (!found.done || found.best === null) return found;
  const { best, values } = found;
  const halfway = [best / Math.SQRT2, best * Math.SQRT2].map((value) => snap(Number(value.toPrecision(3))));
  return assess(rising([...values, ...halfway]), score, start);
}
