import { expect, test } from "vitest";
import { seedsNeeded } from "./power";
import { simulate, simulatePeeking } from "./testing/simulate";

const TRIALS = 2000;
const AT_MARGIN = { noise: "normal", gap: 1, spread: 0.6 } as const;

/** Three standard errors of a simulated share. */
function slack(share: number): number {
  return 3 * Math.sqrt((share * (1 - share)) / TRIALS);
}

test.each([2, 3, 5, 10])("a paired test on %i seeds keeps its stated rates", (seeds) => {
  const { yes, no, cover90 } = simulate({ ...AT_MARGIN, test: "paired", seeds }, TRIALS);
  for (const rate of [yes, no]) expect(Math.abs(rate - 0.05)).toBeLessThan(slack(0.05));
  expect(Math.abs(cover90 - 0.9)).toBeLessThan(slack(0.9));
});

test.each([2, 3, 5, 10])("Welch's test on %i seeds errs on the safe side", (seeds) => {
  const { yes, cover90 } = simulate({ ...AT_MARGIN, test: "Welch", seeds }, TRIALS);
  expect(yes).toBeLessThan(0.05 + slack(0.05));
  expect(cover90).toBeGreaterThan(0.9 - slack(0.9));
});

test.each([2, 5])("one run against %i gives no more false yeses if it is twice as noisy", (seeds) => {
  const rates = (ratio: number) => simulate({ ...AT_MARGIN, test: "one run", seeds, ratio }, TRIALS);
  expect(Math.abs(rates(2).yes - 0.05)).toBeLessThan(slack(0.05));
  expect(Math.abs(rates(1).no - 0.05)).toBeLessThan(slack(0.05));
});

test.each([0, 0.5, 2])(
  "the seeds advised for a gap of %d margins give an answer four times in five",
  (gap) => {
    const seeds = seedsNeeded(1, Math.abs(1 - gap)) ?? 0;
    const { yes, no } = simulate({ test: "paired", noise: "normal", seeds, gap, spread: 1 }, TRIALS);
    expect(yes + no).toBeGreaterThan(0.8 - slack(0.8));
    expect(yes + no).toBeLessThan(0.88);
  },
);

test("adding seeds until yes errs in at most 7.5% of studies, and in far more if looks were free", () => {
  expect(simulatePeeking(20, 1000)).toBeLessThan(0.075 + slack(0.075));
  expect(simulatePeeking(20, 500, () => 1)).toBeGreaterThan(0.15);
});
