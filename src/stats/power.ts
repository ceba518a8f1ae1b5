import chiSquareQuantile from "@stdlib/stats-base-dists-chisquare-quantile";
import normalCdf from "@stdlib/stats-base-dists-normal-cdf";
import tQuantile from "@stdlib/stats-base-dists-t-quantile";
import { combineGroups, type Estimate } from "./t-test";
import type { Interval } from "./types";

const TARGET_POWER = 0.8;
/** Past this the margin is out of any study's reach, and no number is given. */
const MOST_SEEDS = 2 ** 30;
const SLICES = 2000;

/**
 * The chance of `equivalent` at a true gap of zero, with `seeds` per arm and known `spreads`.
 * Exact for a paired test; for Welch's it rests on Satterthwaite's approximation.
 */
export function equivalencePower(spreads: number[], margin: number, seeds: number): number {
  const { standardError, df } = combineGroups(spreads.map((sd) => ({ sd, n: seeds })));
  const room = margin / standardError;
  const critical = tQuantile(0.95, df);
  // Average over s, the observed spread as a share of the true one: df * s^2 is chi-square.
  const low = Math.max(0, 1 - 8 / Math.sqrt(df));
  const high = 1 + 8 / Math.sqrt(df);
  const density = (s: number): number => Math.exp((df - 1) * Math.log(s) - (df * (s * s - 1)) / 2);
  const inside = (s: number): number => 2 * normalCdf(room - critical * s, 0, 1) - 1;
  const widest = Math.min(high, room / critical);
  return integrate((s) => density(s) * inside(s), low, widest) / integrate(density, low, high);
}

/** The fewest seeds per arm that give 80% power. */
export function seedsNeeded(spreads: number[], margin: number): number | null {
  const suffices = (seeds: number): boolean => equivalencePower(spreads, margin, seeds) >= TARGET_POWER;
  let [tooFew, enough] = [1, 2];
  while (!suffices(enough)) {
    if (enough >= MOST_SEEDS) return null;
    [tooFew, enough] = [enough, enough * 2];
  }
  while (enough - tooFew > 1) {
    const middle = (tooFew + enough) / 2;
    if (suffices(middle)) enough = middle;
    else tooFew = middle;
  }
  return enough;
}

/** `seedsNeeded` at both ends of the 80% interval of the observed spread. */
export function seedsNeededRange({ spreads, df }: Estimate, margin: number): Interval | null {
  const [fewest, most] = [0.9, 0.1].map((tail) => {
    const factor = Math.sqrt(df / chiSquareQuantile(tail, df));
    return seedsNeeded(spreads, margin / factor);
  });
  return fewest && most ? [fewest, most] : null;
}

/** The midpoint rule, which never asks for the density at zero. */
function integrate(f: (x: number) => number, from: number, to: number): number {
  if (to <= from) return 0;
  const width = (to - from) / SLICES;
  let total = 0;
  for (let slice = 0; slice < SLICES; slice++) total += f(from + (slice + 0.5) * width);
  return total * width;
}
