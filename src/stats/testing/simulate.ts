import { type Ruling, ruleOn } from "../judge";
import { seedsNeeded } from "../power";
import { pairedT, welchT } from "../t-test";
import type { Interval } from "../types";
import { type Random, seededRandom } from "./random";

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
      return ruleOn(test === "paired" ? pairedT(candidate) : welchT(draw(0, "normal"), candidate), MARGIN);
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
      if (ruleOn(pairedT(gaps), MARGIN).verdict === "equivalent") return true;
    }
    return false;
  });
  return fooled.length / trials;
}
