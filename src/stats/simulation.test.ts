import { expect, test } from "vitest";
import { simulate, simulatePeeking } from "./testing/simulate";

const TRIALS = 4000;

/** Three standard errors of a simulated share. */
function slack(share: number): number {
  return 3 * Math.sqrt((share * (1 - share)) / TRIALS);
}

test.each([2, 3, 5, 10])("a paired test on %i seeds keeps its stated rates", (seeds) => {
  const rates = simulate({ test: "paired", noise: "normal", seeds }, TRIALS);
  expect(Math.abs(rates.cover90 - 0.9)).toBeLessThan(slack(0.9));
  expect(Math.abs(rates.cover95 - 0.95)).toBeLessThan(slack(0.95));
  expect(Math.abs(rates.falseEquivalence - 0.05)).toBeLessThan(slack(0.05));
  expect(Math.abs(rates.power - 0.8)).toBeLessThan(slack(0.8));
});

test.each([2, 3, 5, 10])("Welch's test on %i seeds errs on the safe side, and has its power", (seeds) => {
  const rates = simulate({ test: "Welch", noise: "normal", seeds }, TRIALS);
  expect(rates.cover90).toBeGreaterThan(0.9 - slack(0.9));
  expect(rates.cover95).toBeGreaterThan(0.95 - slack(0.95));
  expect(rates.falseEquivalence).toBeLessThan(0.05 + slack(0.05));
  expect(Math.abs(rates.power - 0.8)).toBeLessThan(slack(0.8));
});

test("adding seeds until `equivalent` appears more than triples its false rate", () => {
  expect(simulatePeeking(20, TRIALS)).toBeGreaterThan(0.15);
});
