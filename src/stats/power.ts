import chiSquareQuantile from "@stdlib/stats-base-dists-chisquare-quantile";
import normalCdf from "@stdlib/stats-base-dists-normal-cdf";
import tQuantile from "@stdlib/stats-base-dists-t-quantile";
import { combineGroups, type Estimate } from "./t-test";
import type { Interval } from "./types";

const TARGET_POWER = 0.8;
/** z(0.95) + z(0.9): the margin, in standard errors, that gives 80% power when the spread is known. */
const KNOWN_SPREAD_ROOM = 2.926405;
/** Past this the margin is out of any study's reach, and no number is given. */
const MOST_SEEDS = 1e6;
const SLICES = 24;

type Curve = (x: number) => number;

/**
 * The chance of `equivalent` at a true gap of zero, with `seeds` per arm. `spreads` holds the true
 * standard deviation of the paired gaps, or that of each of two groups.
 */
export function equivalencePower(spreads: number[], margin: number, seeds: number): number {
  const scale = Math.hypot(...spreads);
  if (scale === 0) return 1;
  const room = (margin / scale) * Math.sqrt(seeds);
  const df = seeds - 1;
  const [first = 0, second] = spreads.map((spread) => spread / scale);
  if (second === undefined) return chanceInside(room, tQuantile(0.95, df), df);

  // Welch's degrees of freedom depend on how the observed variance falls between the groups. That
  // split, written as an angle, is independent of the total, so the two are averaged over in turn.
  const reach = Math.min(Math.PI / 4, 3 / Math.sqrt(df));
  const chanceAt: Curve = (angle) => {
    const shares = [first * Math.sin(angle), second * Math.cos(angle)];
    const observed = combineGroups(shares.map((share) => ({ sd: share * Math.sqrt(2 * seeds), n: seeds })));
    return chanceInside(room, tQuantile(0.95, observed.df) * observed.standardError, 2 * df);
  };
  const density: Curve = (angle) => Math.sin(2 * angle) ** (df - 1);
  const [low, high] = [Math.PI / 4 - reach, Math.PI / 4 + reach];
  return integrate((angle) => density(angle) * chanceAt(angle), low, high) / integrate(density, low, high);
}

/** The chance that z ± halfWidth * s lies inside ±room, for a standard normal z and a chi-square df * s^2. */
function chanceInside(room: number, halfWidth: number, df: number): number {
  const [low, high] = [Math.max(0, 1 - 5 / Math.sqrt(df)), 1 + 5 / Math.sqrt(df)];
  const density: Curve = (s) => Math.exp((df - 1) * Math.log(s) - (df * (s * s - 1)) / 2);
  const inside: Curve = (s) => 2 * normalCdf(room - halfWidth * s, 0, 1) - 1;
  const widest = Math.min(high, room / halfWidth);
  return integrate((s) => density(s) * inside(s), low, widest) / integrate(density, low, high);
}

/** The fewest seeds per arm that give 80% power. */
export function seedsNeeded(spreads: number[], margin: number): number | null {
  // Having to estimate the spread costs a few seeds more than this.
  let seeds = Math.max(2, Math.floor(((KNOWN_SPREAD_ROOM * Math.hypot(...spreads)) / margin) ** 2));
  if (seeds > MOST_SEEDS) return null;
  while (equivalencePower(spreads, margin, seeds) < TARGET_POWER) seeds++;
  return seeds;
}

/** `seedsNeeded` at both ends of the 80% interval of the observed spread. */
export function seedsNeededRange({ spreads, df }: Estimate, margin: number): Interval | null {
  const [fewest, most] = [0.9, 0.1].map((tail) => {
    const factor = Math.sqrt(df / chiSquareQuantile(tail, df));
    return seedsNeeded(spreads, margin / factor);
  });
  return fewest && most ? [fewest, most] : null;
}

/** Two-point Gauss-Legendre quadrature on each slice, which never asks for a value at either end. */
function integrate(curve: Curve, from: number, to: number): number {
  if (to <= from) return 0;
  const width = (to - from) / SLICES;
  const offset = width / Math.sqrt(12);
  let total = 0;
  for (let slice = 0; slice < SLICES; slice++) {
    const middle = from + (slice + 0.5) * width;
    total += curve(middle - offset) + curve(middle + offset);
  }
  return (total * width) / 2;
}
