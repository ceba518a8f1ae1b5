import chiSquareQuantile from "@stdlib/stats-base-dists-chisquare-quantile";
import normalCdf from "@stdlib/stats-base-dists-normal-cdf";
import tQuantile from "@stdlib/stats-base-dists-t-quantile";
import { decide, evidenceFrom, shareOfLook } from "../decision";
import { mean } from "../moments";
import { type Random, seededRandom } from "../random";
import { sequentialT, stoppingPoint } from "../sequential";
import { estimateGap, fixedT, type Inference, loneT, pairedT, stricter, welchT } from "../t-test";

export interface Scenario {
  test: "paired" | "Welch" | "one run";
  /** The shape of the paired gaps, or of the candidate's losses; a reference group is normal. */
  noise: keyof Random;
  seeds: number;
  /** The true gap, and the spread of the candidate over that of the reference. The margin is 1. */
  gap: number;
  spread: number;
  ratio?: number;
}

const answerOf = (test: Inference) => decide(evidenceFrom(test), 1).answer;

/** The shares of `trials` made-up studies that answer yes and no, and whose 90% interval holds the true gap. */
export function simulate({ test, noise, seeds, gap, spread, ratio = 1 }: Scenario, trials: number) {
  const random = seededRandom(seeds);
  const draw = (centre: number, sd: number, shape: keyof Random, length = seeds): number[] =>
    Array.from({ length }, () => centre + sd * random[shape]());
  const tests = Array.from({ length: trials }, () => {
    const candidate = draw(gap, ratio * spread, noise, test === "one run" ? 1 : seeds);
    if (test === "paired") return fixedT(pairedT(candidate));
    const reference = draw(0, spread, "normal");
    if (test === "Welch") return fixedT(welchT(reference, candidate));
    return loneT(estimateGap([], { reference, candidate }) ?? pairedT([]), 1);
  });
  const share = (holds: (one: Inference) => boolean): number => tests.filter(holds).length / trials;
  return {
    yes: share((one) => answerOf(one) === "yes"),
    no: share((one) => answerOf(one) === "no"),
    cover90: share((one) => one.interval(0.9)[0] <= gap && gap <= one.interval(0.9)[1]),
  };
}

/** False yeses when paired seeds are added one by one, from 2 to `most`, until the answer is yes. */
export function simulatePeeking(most: number, trials: number, shareOf = shareOfLook): number {
  const random = seededRandom(most);
  const draw = (): number => 1 + random.normal();
  const fooled = Array.from({ length: trials }).filter(() => {
    for (const gaps = [draw(), draw()]; gaps.length <= most; gaps.push(draw())) {
      if (answerOf(stricter(fixedT(pairedT(gaps)), shareOf(gaps.length - 1))) === "yes") return true;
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
    const { answer, pairs } = stoppingPoint(gaps, max, 1);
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
