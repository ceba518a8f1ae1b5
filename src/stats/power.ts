/** How many seeds an answer takes. */

import chiSquareQuantile from "@stdlib/stats-base-dists-chisquare-quantile";
import tQuantile from "@stdlib/stats-base-dists-t-quantile";
import type { Estimate } from "./t-test";
import type { Interval } from "./types";

const POWER = 0.8;
/** Past this the margin is out of any study's reach, and no number is given. */
const MOST_SEEDS = 1e6;

/**
 * The fewest seeds per arm with an 80% chance of an answer, if the gap lies `distance` from the margin and
 * one seed's gap has this `spread`. The test is made at a `share` of 5%.
 */
export function seedsNeeded(spread: number, distance: number, share = 1): number | null {
  const atDf = (df: number): number =>
    (((tQuantile(1 - 0.05 * share, df) + tQuantile(POWER, df)) * spread) / distance) ** 2;
  let seeds = Math.max(2, Math.floor(atDf(MOST_SEEDS)));
  if (!(seeds <= MOST_SEEDS)) return null;
  while (seeds < atDf(seeds - 1)) seeds++;
  return seeds;
}

/** That number, never under `fewest`; and the same at both ends of the 80% interval of the observed spread. */
export function planSeeds({ spreads, df }: Estimate, distance: number, share: number, fewest: number) {
  const factors = [0.9, 0.1].map((tail) => Math.sqrt(df / chiSquareQuantile(tail, df)));
  const [seeds = null, low, high] = [1, ...factors].map((factor) => {
    const needed = seedsNeeded(factor * Math.hypot(...spreads), distance, share);
    return needed && Math.max(needed, fewest);
  });
  return { seedsNeeded: seeds, seedsNeededRange: low && high ? ([low, high] as Interval) : null };
}
