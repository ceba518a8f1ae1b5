import { describe, expect, test } from "vitest";
import { InputError } from "../core/errors";
import { compareRuns } from "./compare";
import { holm } from "./t-test";
import { armOf, codes, finals, points, runOf, warning } from "./testing/runs";
import { formatComparison } from "./text";

const REFERENCE = [3.3, 3.35, 3.28, 3.32, 3.26];

/** Five pairs whose gaps have exactly this mean and standard deviation. */
function withGaps(gap: number, sd: number) {
  const losses = REFERENCE.map((loss, seed) => loss + gap + (sd * (seed - 2)) / Math.sqrt(2.5));
  return compareRuns(armOf("ref", REFERENCE), armOf("flash", losses));
}

describe("the rule", () => {
  test.each([
    [0, 0.002, "equivalent", true, false, /^flash is no worse than ref, .*equivalent/],
    [0.005, 0.001, "equivalent", true, false, /^flash is no worse/],
    [0.01, 0.003, "worse", false, false, /worse than ref by about 0.01 nats, which may or may not/],
    [0.05, 0.003, "worse", false, true, /which is more than the margin/],
    [-0.05, 0.003, "better", true, false, /no worse than ref: it is better, by about 0.05/],
    [-0.0035, 0.009, "inconclusive", true, false, /no worse .* not settled/],
    [0.0035, 0.009, "inconclusive", false, false, /cannot tell .* up to 0.0121 nats worse/],
    [0.06, 0.05, "inconclusive", false, true, /looks worse/],
  ])("a gap of %d with spread %d is %s", (gap, sd, verdict, noWorseThanMargin, worseThanMargin, headline) => {
    const found = withGaps(gap, sd);
    expect(found).toMatchObject({ verdict, noWorseThanMargin, worseThanMargin, paired: true });
    expect(found.headline).toMatch(headline);
  });

  test("an equivalent gap that excludes zero says so", () => {
    expect(withGaps(0.005, 0.001).reason).toContain("also excludes zero: flash is slightly worse");
    expect(withGaps(0, 0.001).reason).not.toContain("excludes");
  });

  test("an inconclusive verdict gives the seeds needed, with their range", () => {
    const found = withGaps(-0.0035, 0.009);
    expect(found).toMatchObject({ seedsNeeded: 9, seedsNeededRange: [6, 28] });
    expect(found.gapInSeedNoise).toBeCloseTo(-0.0035 / Math.sqrt(0.00122), 9);
    expect(found.gapInPerplexity).toBeCloseTo(Math.exp(-0.0035) - 1, 9);
    expect(formatComparison(found)).toMatch(/Verdict: inconclusive.*about 9 seeds.*6 to 28/s);
  });

  test("one diverged candidate run decides, however good the others are", () => {
    const candidate = armOf("flash", REFERENCE);
    candidate.push(runOf("flash_s5", { divergence: { onset: 23, stop: 130 } }));
    const found = compareRuns(armOf("ref", REFERENCE), candidate);
    expect(found).toMatchObject({ verdict: "diverged", noWorseThanMargin: false, ci90: null, p: null });
    expect(found.n).toEqual({ reference: 5, candidate: 6 });
    expect(found.reason).toContain("1 of 6 runs (onset at step 23, stopped at step 130)");
  });

  test("a diverged reference leaves it open, with the gap and the yardstick", () => {
    const found = compareRuns(finals([3, 5, Number.NaN]), finals([6, Number.POSITIVE_INFINITY]));
    expect(found).toMatchObject({ verdict: "inconclusive", gap: 2, ci90: null });
    expect(found.seedNoise).toBeCloseTo(Math.SQRT2, 12);
    expect(found.reason).toMatch(/reference diverged in 1 of 3 runs.*candidate diverged in 1 of 2/);
  });

  test("a non-finite held-out loss is a divergence", () => {
    expect(compareRuns(armOf("ref", [3, 3.1]), armOf("x", [3, Number.NaN])).verdict).toBe("diverged");
  });

  test("one run on a side leaves it open", () => {
    const found = compareRuns(armOf("ref", [3, 5]), armOf("flash", [3]));
    expect(found).toMatchObject({ verdict: "inconclusive", gap: -1, paired: false, seedsNeeded: null });
    expect(found.reason).toContain("ref has 2 runs and flash has 1");
    expect(found.details.join()).toContain("flash_s0 minus ref_s0 is 0.");
    expect(compareRuns([], [])).toMatchObject({ verdict: "inconclusive", gap: null, step: null });
  });

  test.each([
    [3, "equivalent", 1],
    [3.5, "worse", 0],
  ])("without any spread, 3 against %d is %s", (loss, verdict, p) => {
    for (const paired of [true, false]) {
      const found = compareRuns(finals([3, 3, 3]), finals([loss, loss, loss]), { paired });
      expect(found).toMatchObject({ verdict, p, ci95: [loss - 3, loss - 3], gapInSeedNoise: null });
      expect(codes(found)).toEqual(["no-spread"]);
    }
  });

  test("a gap that ties with the margin is neither inside nor beyond it", () => {
    const found = compareRuns(finals([3, 3]), finals([3.5, 3.5]), { margin: 0.5 });
    expect(found).toMatchObject({ verdict: "worse", noWorseThanMargin: false, worseThanMargin: false });
  });

  test.each([0, -1, Number.NaN, Number.POSITIVE_INFINITY])("a margin of %d is refused", (margin) => {
    expect(() => compareRuns([], [], { margin })).toThrow(InputError);
  });
});

describe("pairing", () => {
  test("goes by seed, and names the runs without a partner", () => {
    const found = compareRuns(armOf("ref", [1, 2, 9]), armOf("flash", [1.25, 2.75]).reverse());
    expect(found).toMatchObject({ paired: true, gap: 0.5, n: { reference: 2, candidate: 2 } });
    expect(found.seedNoise).toBeCloseTo(Math.sqrt(19), 12);
    expect(warning(found, "unpartnered-runs")).toContain("ref_s2");
  });

  test("needs two pairs", () => {
    const candidate = [...armOf("flash", [2]), runOf("flash_s7", { val: points([100, 3]) })];
    expect(compareRuns(armOf("ref", [1, 2]), candidate)).toMatchObject({ paired: false, gap: 1, pairs: [] });
  });

  test("counts a seed once", () => {
    const twice = (arm: string) => [
      ...armOf(arm, [1, 2]),
      { ...runOf(`${arm}_s0`), label: "copy", val: points([100, 1]) },
    ];
    const found = compareRuns(twice("ref"), twice("flash"));
    expect(found.n.reference).toBe(2);
    expect(warning(found, "duplicate-runs")).toContain("copy repeats ref_s0");
  });

  test("in order needs sides of one size", () => {
    expect(() => compareRuns(finals([1, 2]), finals([1]), { paired: true })).toThrow(/has 2 .* has 1/);
  });
});

test("a stalled run and a wide margin are flagged", () => {
  expect(
    warning(compareRuns(armOf("ref", REFERENCE), armOf("x", [3.3, 3.31, 4.5, 3.29, 4.4])), "stalled"),
  ).toMatch(/x_s2 .* and x_s4/);
  expect(codes(withGaps(0, 0.009))).toEqual([]);
  const tight = compareRuns(finals([3.279, 3.28, 3.281]), finals([3.28, 3.281]));
  expect(warning(tight, "wide-margin")).toContain("10 times the seed noise");
});

test("Holm's adjustment steps down, never falls, and skips what was not tested", () => {
  expect(holm([0.25, null, 0.0625, 0.1875, 0.0625])).toEqual([0.375, null, 0.25, 0.375, 0.25]);
  expect(holm([0.7, 0.9])).toEqual([1, 1]);
});
