import chiSquareQuantile from "@stdlib/stats-base-dists-chisquare-quantile";
import normalCdf from "@stdlib/stats-base-dists-normal-cdf";
import tQuantile from "@stdlib/stats-base-dists-t-quantile";
import { type Ruling, ruleOn } from "../judge";
import { mean } from "../moments";
import { seedsNeeded } from "../power";
import { type Random, seededRandom } from "../random";
import { decide, sequentialT } from "../sequential";
import { fixedT, pairedT, welchT } from "../t-test";
import type { Interval } from "../types";

const MARGIN = 0.01;

export interface Scenario {
  test: "paired" | "Welch";
  /** The shape of the paired gaps, or of the candidate's losses; a reference group is normal. */
  noise: keyof Random;
  seeds: number;
}

export interface Rates {
  spread: number;
  cover90: number;
  cover95: number;
  /** The share of `equivalent` when the true gap equals the margin. */
  falseEquivalence: number;
  /** The share of `equivalent` when the true gap is zero. */
  power: number;
}

/** The largest spread for which `seedsNeeded` asks for no more than the scenario's seeds. */
function spreadFor({ test, seeds }: Scenario): number {
  let [low, high] = [0, 10 * MARGIN];
  while (high - low > 1e-8) {
    const middle = (low + high) / 2;
    const needed = seedsNeeded(test === "paired" ? [middle] : [middle, middle], MARGIN);
    if (needed !== null && needed <= seeds) low = middle;
    else high = middle;
  }
  return low;
}

/** Runs `trials` made-up studies at a true gap of zero, and as many at the margin. */
export function simulate(scenario: Scenario, trials: number): Rates {
  const { test, noise, seeds } = scenario;
  const random = seededRandom(seeds);
  const spread = spreadFor(scenario);
  const draw = (gap: number, shape: keyof Random): number[] =>
    Array.from({ length: seeds }, () => gap + spread * random[shape]());
  const studies = (gap: number): Ruling[] =>
    Array.from({ length: trials }, () => {
      const candidate = draw(gap, noise);
      return ruleOn(
        fixedT(test === "paired" ? pairedT(candidate) : welchT(draw(0, "normal"), candidate)),
        MARGIN,
      );
    });
  const [atZero, atMargin] = [studies(0), studies(MARGIN)];
  const share = (rulings: Ruling[], holds: (ruling: Ruling) => boolean): number =>
    rulings.filter(holds).length / trials;
  const hasZero = (range: Interval | null): boolean => range !== null && range[0] <= 0 && 0 <= range[1];
  return {
    spread,
    cover90: share(atZero, ({ ci90 }) => hasZero(ci90)),
    cover95: share(atZero, ({ ci95 }) => hasZero(ci95)),
    falseEquivalence: share(atMargin, ({ verdict }) => verdict === "equivalent"),
    power: share(atZero, ({ verdict }) => verdict === "equivalent"),
  };
}

/** False equivalence when paired seeds are added one by one, from 2 to `most`, until `equivalent` appears. */
export function simulatePeeking(most: number, trials: number): number {
  const random = seededRandom(most);
  const spread = spreadFor({ test: "paired", noise: "normal", seeds: 5 });
  const draw = (): number => MARGIN + spread * random.normal();
  const fooled = Array.from({ length: trials }).filter(() => {
    for (const gaps = [draw(), draw()]; gaps.length <= most; gaps.push(draw())) {
      if (ruleOn(fixedT(pairedT(gaps)), MARGIN).verdict === "equivalent") return true;
    }
    return false;
  });
  return fooled.length / trials;
}

export interface Stopping {
  yes: number;
  no: number;
  meanPairs: number;
  /** The share that stopped within four pairs. */
  quick: number;
  /** How often the 90% interval at the stop held the true gap. */
  cover90: number;
}

/** Studies that stop early, at a margin of 1. `gap` and `spread` are in margins. */
export function simulateStopping(
  max: number,
  gap: number,
  spread: number,
  noise: keyof Random,
  trials: number,
): Stopping {
  // The rule's own boundaries come from the seed `max`, so these are other draws.
  const random = seededRandom(-max);
  const studies = Array.from({ length: trials }, () => {
    const gaps = Array.from({ length: max }, () => gap + spread * random[noise]());
    const { answer, pairs } = decide(gaps, max, 1);
    const [low, high] = sequentialT(gaps.slice(0, pairs), max).interval(0.9);
    return {
      yes: answer === "yes",
      no: answer === "no",
      meanPairs: pairs,
      quick: pairs <= 4,
      cover90: low <= gap && gap <= high,
    };
  });
  const of = (key: keyof Stopping): number => mean(studies.map((study) => Number(study[key])));
  return {
    yes: of("yes"),
    no: of("no"),
    meanPairs: of("meanPairs"),
    quick: of("quick"),
    cover90: of("cover90"),
  };
}

/** The pairs at which a fixed design says yes with this `power`, at a true gap of zero; interpolated. */
export function fixedPairsFor(power: number, spread: number): number {
  const powerAt = (pairs: number): number => {
    const [df, room] = [pairs - 1, Math.sqrt(pairs) / spread];
    const critical = tQuantile(0.95, df);
    const slices = Array.from({ length: 400 }, (_, slice) =>
      Math.sqrt(chiSquareQuantile((slice + 0.5) / 400, df) / df),
    );
    return mean(slices.map((s) => normalCdf(room - critical * s, 0, 1)));
  };
  let [pairs, below, above] = [2, 0, powerAt(2)];
  while (above < power && pairs < 200) [below, above] = [above, powerAt(++pairs)];
  return pairs - (above - power) / (above - below);
}
