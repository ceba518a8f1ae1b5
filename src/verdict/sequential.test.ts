import { expect, test } from "vitest";
import { gapOverSteps } from "../stats/curves";
import { seededRandom } from "../stats/random";
import { earliestStop, expectedPairs, sequentialT, stoppingPoint } from "../stats/sequential";
import { commandStudy } from "../stats/testing/commands";
import { armOf, warning } from "../stats/testing/runs";
import { fixedPairsFor, simulateStopping } from "../stats/testing/simulate";
import type { Comparison } from "../stats/types";
import { compareRuns } from "./compare";
import { findStop } from "./stopping";
import { compareStudy } from "./study";

const TRIALS = 2000;
const NAMES = { reference: "ref", candidate: "lean" };

/** A study of at most eight pairs, with these gaps in accuracy so far. */
function sequence(gaps: (number | null)[]) {
  const ref = gaps.map((_, seed) => 0.9 + seed / 200);
  const results = commandStudy(
    ref,
    gaps.map((gap, seed) => (gap === null ? null : (ref[seed] as number) + gap)),
  );
  Object.assign(results.plan.arms[1] ?? {}, {
    sequential: { ids: Array.from({ length: 8 }, (_, seed) => `lean_s${seed}`) },
  });
  return { results, decision: findStop(results, NAMES), found: compareStudy(results)[0] as Comparison };
}

test("at a true gap of one margin, each answer is false in at most 5% of studies", () => {
  const { yes, no, cover90 } = simulateStopping(15, 1, 1, "normal", TRIALS);
  const slack = 2 * Math.sqrt((0.05 * 0.95) / TRIALS);
  for (const rate of [yes, no]) expect(Math.abs(rate - 0.045)).toBeLessThan(0.005 + slack);
  expect(cover90).toBeGreaterThan(0.9 - slack);
});

test("it needs a quarter fewer pairs than a fixed design of its power, and four for a large gap", () => {
  const { yes, meanPairs } = simulateStopping(30, 0, 1.2, "normal", 1000);
  expect(meanPairs).toBeLessThan(0.75 * fixedPairsFor(yes, 1.2));
  expect(Math.abs(expectedPairs(30, 1.2) - meanPairs)).toBeLessThan(1.5);
  expect(simulateStopping(30, 11, 1, "normal", 200).quick).toBe(1);
});

test("skewed gaps give fewer false yeses than a fixed design of five pairs does", () => {
  expect(simulateStopping(30, 1, 1, "skewed", TRIALS).yes).toBeLessThan(0.155);
});

test("no study stops before the pairs that it was said to need, and those come several at a time", () => {
  const random = seededRandom(5);
  let [rounds, pairs] = [0, 0];
  for (let study = 0; study < 200; study++) {
    const gaps = Array.from({ length: 20 }, () => (study % 3) + random[study % 2 ? "normal" : "heavy"]());
    const end = stoppingPoint(gaps, 20, 1).pairs;
    for (let known = 0; known < end; rounds++) {
      known = earliestStop(
        gaps.slice(0, known).map((gap) => gap - 1),
        20,
      );
      expect(known).toBeLessThanOrEqual(end);
    }
    pairs += end;
  }
  expect(rounds).toBeLessThan(0.45 * pairs);
});

test("the p-value agrees with the interval, in either direction of the metric", () => {
  const random = seededRandom(3);
  for (let trial = 0; trial < 300; trial++) {
    const gaps = Array.from({ length: 3 + (trial % 8) }, () => (trial % 5) - 2 + random.skewed());
    const test = sequentialT(gaps, 10);
    const mirrored = sequentialT(
      gaps.map((gap) => -gap),
      10,
    );
    const [low, high] = test.interval(0.95);
    expect(test.pValue() <= 0.05).toBe(low > 0 || high < 0);
    expect(mirrored.interval(0.95)[0]).toBeCloseTo(-high, 9);
  }
});

test("runs past the stop are shown, and do not move the answer", () => {
  const { results, decision, found } = sequence([0.001, 0.0012, 0.0011, -0.008, 0.002]);
  expect(decision).toEqual({ max: 8, pairs: 3, stopped: true, needed: 3 });
  expect(found).toMatchObject({ answer: "yes", exploratory: false, n: { candidate: 3 } });
  expect(found.details.join()).toMatch(
    /not counted: lean_s3 \(0.907\) and lean_s4 \(0.922\).*up to 63% of the runs/,
  );
  expect(gapOverSteps(found, results.runs).at(-1)?.ci90).toEqual(found.ci90);
});

test("a bad run past the stop is not dropped", () => {
  const after = (gap: number) => sequence([0.001, 0.0012, 0.0011, gap]).found;
  expect([after(Number.NaN).verdict, warning(after(-0.08), "stalled")]).toEqual([
    "diverged",
    expect.stringContaining("lean_s3"),
  ]);
});

test("a missing run is never skipped over", () => {
  const { decision, found } = sequence([0.001, 0.0012, null, 0.001, 0.0011, 0.001]);
  expect(decision).toEqual({ max: 8, pairs: 2, stopped: false, needed: 3 });
  expect(found).toMatchObject({ ci90: null, headline: expect.stringContaining("stopped before a decision") });
});

test("a divergence, a clear loss and the limit each stop it", () => {
  const outcomes = [
    [0.001, Number.NaN],
    [-0.05, -0.051, -0.052],
    [0, -0.02, 0, -0.02, 0, -0.02, 0, -0.02],
  ].map(sequence);
  expect(outcomes.map(({ decision, found }) => [found.answer, decision.pairs, decision.stopped])).toEqual([
    ["no", 2, true],
    ["no", 3, true],
    ["undecided", 8, true],
  ]);
  expect(outcomes[2]?.found.headline).toContain("limit of seeds");
  expect(sequence([]).decision).toEqual({ max: 8, pairs: 0, stopped: false, needed: 3 });
});

test("a seed far from the rest is flagged", () => {
  const found = compareRuns(
    armOf("ref", [3, 3.1, 3.2, 3.3, 3.4]),
    armOf("x", [3.001, 3.1, 3.25, 3.299, 3.4]),
  );
  expect(warning(found, "unusual-runs")).toContain("x_s2 minus ref_s2 is +0.05 nats");
});

test("it goes on past a yes that more seeds may yet earn, and stops at one that they cannot", () => {
  const { results } = sequence([0.001, 0.0012, 0.0011]);
  for (const { arm, val } of results.runs) val.values[2] = arm === "ref" ? 0.9 : 0.901;
  expect(findStop(results, NAMES)).toMatchObject({ pairs: 3, stopped: false });
  const broken = sequence([0.001, 0.0012, 0.0011]).results;
  Object.assign(broken.runs.at(-1) ?? {}, { crash: "RuntimeError: boom" });
  expect(findStop(broken, NAMES)).toMatchObject({ pairs: 3, stopped: true });
  expect(compareStudy(broken)[0]).toMatchObject({
    answer: "undecided",
    headline: expect.stringContaining("boom"),
  });
});
