import { describe, expect, test } from "vitest";
import { InputError } from "../core/errors";
import { metricNamed } from "../core/metric";
import { holm } from "../stats/t-test";
import { armOf, codes, finals, points, runOf, warning } from "../stats/testing/runs";
import { compareRuns } from "./compare";
import { formatComparison } from "./text";

const REFERENCE = [3.3, 3.35, 3.28, 3.32, 3.26];

/** Five pairs whose gaps have exactly this mean and standard deviation. */
function withGaps(gap: number, sd: number) {
  const losses = REFERENCE.map((loss, seed) => loss + gap + (sd * (seed - 2)) / Math.sqrt(2.5));
  return compareRuns(armOf("ref", REFERENCE), armOf("flash", losses));
}

describe("the rule", () => {
  test.each([
    [0, 0.002, "equivalent", "yes", /^flash is no worse than ref, .*equivalent/],
    [0.005, 0.001, "equivalent", "yes", /^flash is no worse/],
    [0.01, 0.003, "worse", "undecided", /worse than ref by about 0.01 nats, which may or may not/],
    [0.05, 0.003, "worse", "no", /which is more than the default margin/],
    [-0.05, 0.003, "better", "yes", /no worse than ref: it is better, by about 0.05/],
    [-0.0035, 0.009, "inconclusive", "yes", /^flash is no worse than ref, to within the default margin/],
    [0.0035, 0.009, "inconclusive", "undecided", /^Too noisy to tell: .* up to 0.012 nats worse/],
    [0.06, 0.05, "worse", "no", /^flash is worse than ref/],
  ])("a gap of %d with spread %d is %s", (gap, sd, verdict, answer, headline) => {
    const found = withGaps(gap, sd);
    expect(found).toMatchObject({ verdict, answer, paired: true });
    expect(found.headline).toMatch(headline);
  });

  test("an equivalent gap that excludes zero says so", () => {
    expect(withGaps(0.005, 0.001).reason).toContain("also excludes zero: flash is slightly worse");
    expect(withGaps(0, 0.001).reason).not.toContain("excludes");
  });

  test("only an undecided answer asks for seeds", () => {
    const found = withGaps(-0.0035, 0.009);
    expect(formatComparison(found)).not.toContain("seeds per arm");
    expect(found).toMatchObject({ seedsNeeded: 5, seedsNeededRange: [4, 12] });
    expect(found.gapInSeedNoise).toBeCloseTo(-0.0035 / Math.sqrt(0.00122), 9);
    expect(found.gapInPerplexity).toBeCloseTo(Math.exp(-0.0035) - 1, 9);
    expect(formatComparison(withGaps(0.0035, 0.009))).toMatch(/undecided.*about 14 seeds/s);
    expect(withGaps(0.009, 0.0011).seedsNeeded).toBeGreaterThan(5);
  });

  test("one diverged candidate run decides, however good the others are", () => {
    const candidate = armOf("flash", REFERENCE);
    candidate.push(runOf("flash_s5", { divergence: { onset: 23, stop: 130 } }));
    const found = compareRuns(armOf("ref", REFERENCE), candidate);
    expect(found).toMatchObject({ verdict: "diverged", ci90: null, p: null });
    expect(found).toMatchObject({ answer: "no", n: { reference: 5, candidate: 6 } });
    expect(found.reason).toContain("1 of 6 runs (flash_s5: onset at step 23, stopped at step 130)");
  });

  test("the count used leaves out a diverged run and its partner, and the run is named", () => {
    const found = compareRuns(armOf("ref", REFERENCE), armOf("flash", REFERENCE.with(2, Number.NaN)));
    expect([found.n.candidate, found.nUsed]).toEqual([5, { reference: 4, candidate: 4 }]);
    expect(found.details[0]).toContain("over 4 pairs, without flash_s2, which diverged");
  });

  test("a diverged reference leaves it open, with the gap and the yardstick", () => {
    const found = compareRuns(finals([3, 5, Number.NaN]), finals([6, Number.POSITIVE_INFINITY]));
    expect(found).toMatchObject({ verdict: "inconclusive", gap: 2, ci90: null });
    expect(found.seedNoise).toBeCloseTo(Math.SQRT2, 12);
    expect(found.reason).toMatch(/reference diverged in 1 of 3 runs.*candidate diverged in 1 of 2/);
  });

  test("a non-finite validation loss is a divergence", () => {
    expect(compareRuns(armOf("ref", [3, 3.1]), armOf("x", [3, Number.NaN])).verdict).toBe("diverged");
  });

  test("one candidate run is judged by the reference's spread, and for a yes by twice that", () => {
    const against = (loss: number) => compareRuns(finals([2.999, 3, 3.001]), finals([loss]));
    // t(2) = 2.92, so the interval reaches 0.0034 to the better side and 0.0061 to the worse.
    expect([3.003, 3.005, 3.013, 3.014].map((loss) => against(loss).answer)).toEqual([
      "yes",
      "undecided",
      "undecided",
      "no",
    ]);
    expect(against(3).details.join()).toContain("One run cannot show how noisy");
    expect(compareRuns(armOf("ref", [3, 5]), armOf("flash", [3])).details.join()).toContain(
      "flash_s0 minus ref_s0 is 0.",
    );
  });

  test("one run a side has no answer, but says where the curves part", () => {
    const curve = (arm: string, last: number, second = 2.5124) => [
      runOf(`${arm}_s0`, { val: points([100, 3.0001], [200, second], [300, last]) }),
    ];
    const parted = compareRuns(curve("ref", 2.4), curve("x", 2.41, 2.5125));
    expect(parted).toMatchObject({ answer: "undecided", ci90: null, parting: { series: "val", step: 200 } });
    expect(parted.headline).toMatch(
      /part at step 200, by \+0.0001 nats .* largest difference is \+0.01 nats/,
    );
    expect(parted.reason).toContain("ref has 1 run and x has 1");
    const finer = compareRuns(curve("ref", 2.4), curve("x", 2.400031, 2.512377));
    expect(finer.headline).toContain("equal to their printed precision");
    expect(compareRuns([], [])).toMatchObject({ verdict: "inconclusive", gap: null, step: null });
  });

  test.each([
    [3, "inconclusive", 1],
    [3.5, "worse", 0],
  ])("without any spread, 3 against %d is %s", (loss, verdict, p) => {
    for (const paired of [true, false]) {
      const found = compareRuns(finals([3, 3, 3]), finals([loss, loss, loss]), { paired });
      expect(found).toMatchObject({ verdict, p, ci95: [loss - 3, loss - 3], gapInSeedNoise: null });
      expect([codes(found), found.answer]).toEqual([["no-spread"], p ? "undecided" : "no"]);
    }
  });

  test("a gap that ties with the margin is neither inside nor beyond it", () => {
    const found = compareRuns(finals([3, 3]), finals([3.5, 3.5]), { margin: 0.5 });
    expect(found).toMatchObject({ verdict: "worse", answer: "undecided" });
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
    expect(warning(found, "left-out")).toContain("ref_s2, because flash has no run with that seed");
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
    expect(warning(found, "unusual-runs")).toContain("copy repeats ref_s0");
  });

  test("when asked for, still goes by recorded seeds, and says so when they differ", () => {
    const listed = (losses: number[], seeds: number[]) =>
      finals(losses).map((run, at) => ({ ...run, pairKey: `${seeds[at]}` }));
    const against = (seeds: number[]) =>
      compareRuns(listed([3.2, 3.3, 3.4], [0, 1, 2]), listed([3.431, 3.229, 3.33], seeds), { paired: true });
    expect(against([2, 0, 1]).ci95?.map((end) => end.toFixed(4))).toEqual(["0.0275", "0.0325"]);
    expect([against([3, 4, 5]).paired, codes(against([3, 4, 5]))]).toEqual([false, ["left-out"]]);
  });

  test("in order needs sides of one size", () => {
    expect(() => compareRuns(finals([1, 2]), finals([1]), { paired: true })).toThrow(/has 2 .* has 1/);
  });
});

test("a stalled run and a wide margin are flagged", () => {
  expect(
    warning(compareRuns(armOf("ref", REFERENCE), armOf("x", [3.3, 3.31, 4.5, 3.29, 4.4])), "unusual-runs"),
  ).toMatch(/x_s2 .* and x_s4/);
  expect(codes(withGaps(0, 0.009))).toEqual([]);
  const tight = compareRuns(finals([3.279, 3.28, 3.281]), finals([3.28, 3.281]));
  expect(warning(tight, "wide-margin")).toContain("10 times the seed noise");
});

test("Holm's adjustment steps down, never falls, and skips what was not tested", () => {
  expect(holm([0.25, null, 0.0625, 0.1875, 0.0625])).toEqual([0.375, null, 0.25, 0.375, 0.25]);
  expect(holm([0.7, 0.9])).toEqual([1, 1]);
});

describe("other metrics", () => {
  const compare = (name: string, reference: number[], candidate: number[], margin?: number) =>
    compareRuns(finals(reference), finals(candidate), { judged: metricNamed(name), margin });

  test("a lower accuracy is worse, and no sentence speaks of nats", () => {
    const found = compare("val_acc", [0.91, 0.912, 0.911], [0.71, 0.712, 0.711]);
    expect(found).toMatchObject({
      answer: "no",
      verdict: "worse",
      metric: "val_acc",
      better: "higher",
      unit: null,
    });
    expect(found.gap).toBeCloseTo(-0.2, 12);
    expect(formatComparison(found)).not.toMatch(/nats|perplexity|loss/);
  });

  test("only a cross-entropy has a gap in perplexity", () => {
    const sides = [
      [15.5, 15.51],
      [16.5, 16.51],
    ] as const;
    const perplexity = compare("val_ppl", [...sides[0]], [...sides[1]]);
    expect(perplexity).toMatchObject({ verdict: "worse", gapInPerplexity: null });
    expect(perplexity.details.join()).toContain("6.4% of the val_ppl of reference");
    const judged = metricNamed("val_loss", { unit: "bits" });
    expect(compareRuns(finals([...sides[0]]), finals([...sides[1]]), { judged }).gapInPerplexity).toBeCloseTo(
      1,
      9,
    );
  });

  test("an unknown direction gives neither a yes nor a no", () => {
    for (const found of [compare("quality", [1, 1.1], [2, 2.1]), compare("quality", [2, 2.1], [1, 1.1])])
      expect(found).toMatchObject({ answer: "undecided", headline: expect.stringContaining('"better"') });
  });

  test("the default margin suits the metric, and a given one stands", () => {
    const percent = compare("accuracy", [91, 91.2, 91.1], [90.9, 91.1, 91.05]);
    expect(percent).toMatchObject({
      unit: "percentage points",
      margin: 0.89,
      marginIsDefault: true,
      answer: "yes",
    });
    expect(compare("acc", [91, 91.2], [91, 91.1], 1).headline).toContain("margin of 1 percentage point;");
    const tiny = (margin?: number) => compare("val_mse", [0.001, 0.0011], [0.003, 0.0031], margin).answer;
    expect([tiny(), tiny(0.01), tiny(0.0100001)]).toEqual(["no", "yes", "yes"]);
  });

  test("a stalled accuracy is the low one", () => {
    expect(warning(compare("acc", [0.9, 0.91, 0.6], [0.9, 0.91]), "unusual-runs")).toContain(
      "run 3 (by 0.31)",
    );
  });
});
