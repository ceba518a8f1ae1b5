import { describe, expect, test } from "vitest";
import type { OptimizerSpec, RunTask, Search } from "../core/plan";
import type { Results, Run } from "../core/results";
import { studyPage } from "../report/report";
import { type SyntheticOptions, syntheticResults } from "../store/testing/synthetic";
import { compareStudy } from "../verdict/study";
import { standardDeviation } from "./moments";
import { summarizeSavings } from "./savings";
import { countAnswers, describeAgreement } from "./scales";
import { judged, TWO_ARMS } from "./testing/judged";
import { codes, points } from "./testing/runs";
import { summarizeTuning } from "./tuning";
import type { Comparison } from "./types";

describe("tuning", () => {
  function searched(results: (number | null)[], best: number | null, fields: Partial<Search> = {}): Search {
    const tried = results.map((result, at) => ({
      value: 2 ** at,
      ids: [`t${at}`],
      result,
      diverged: result === null,
    }));
    return { setting: "lr", budget: 6, tried, done: true, best, atEdge: false, ...fields };
  }

  function tuned(searches: Search[], arms: SyntheticOptions["arms"] = TWO_ARMS): Results {
    const results = syntheticResults({ arms });
    for (const [at, search] of searches.entries())
      Object.assign(results.plan.arms[at] ?? {}, { tuning: [search] });
    return results;
  }

  const sound = searched([5.3, 5, 5.2], 2);

  test("says what was used, and when a neighbour did as well", () => {
    const [ref, flash] = summarizeTuning(tuned([sound, searched([5.001, 5, null], 2)]));
    expect(ref).toMatchObject({ arm: "ref", best: 2, tried: [1, 2, 4], atEdge: false, withinNoise: false });
    expect(flash?.sentence).toBe(
      "The best lr for flash is 2 (3 values of at most 6, in 3 runs). It is within noise of 1. Runs diverged at 4.",
    );
  });

  test.each<[Search[], string[], string]>([
    [[sound, sound], [], "yes"],
    [[sound], ["unfair-tuning"], "yes"],
    [[sound, searched([5.3, 5], 2, { atEdge: true })], ["unfair-tuning"], "yes"],
    [[sound, searched([5, 5], 1, { atEdge: true })], ["unfair-tuning"], "yes"],
    [[sound, searched([null, null], null)], ["missing-runs"], "undecided"],
  ])("case %# warns of its fault", (searches, expected, answer) => {
    const found = compareStudy(tuned(searches))[0] as Comparison;
    expect([codes(found), found.answer]).toEqual([expected, answer]);
  });

  test("one run of each value must differ by more than two seeds would", () => {
    const losses = tuned([])
      .runs.filter(({ arm }) => arm === "ref")
      .map(({ val }) => val.values.at(-1) as number);
    // 2.132 is the 95% point of t with four degrees of freedom.
    const least = 2.132 * Math.SQRT2 * standardDeviation(losses);
    const isClose = (harm: number) => summarizeTuning(tuned([searched([5 + harm, 5, 6], 2)]))[0]?.withinNoise;
    expect([isClose(0.99 * least), isClose(1.01 * least)]).toEqual([true, false]);
  });

  const tied = searched([5.3, 5.2, 5, 5.001], 4);

  test.each<[string, number, Search[], RegExp | null]>([
    ["a narrow no, when the candidate had one", 0.03, [sound, tied], /chose lr 4 for flash, but 8 could be/],
    ["a narrow yes, when the reference had one", 0, [tied, sound], /chose lr 4 for ref, but 8 could be/],
    ["no answer that it could only strengthen", 0.03, [tied, sound], null],
    ["no wide gap", 0.5, [sound, tied], null],
    ["no arms on the same value", 0.03, [tied, tied], null],
  ])("a near tie blocks %s", (_, gap, searches, message) => {
    const results = tuned(searches, [{ name: "ref" }, { name: "flash", gap }]);
    const { answer, warnings } = compareStudy(results)[0] as Comparison;
    expect(answer).toBe(message ? "undecided" : gap > 0 ? "no" : "yes");
    expect(warnings).toEqual(
      message ? [{ code: "tuning-near-tie", message: expect.stringMatching(message), blocks: true }] : [],
    );
  });

  test.each([
    ["torch.optim.Muon", true],
    ["bitsandbytes.optim.AdamW8bit", false],
  ])("%s against AdamW, untuned, warns: %s", (path, warns) => {
    const optimizer: OptimizerSpec = { kind: "import", path, args: {}, weights: "bf16", requires: [] };
    expect(
      codes(judged(/flash/, ({ task }) => Object.assign(task, { optimizer }))).includes("unfair-tuning"),
    ).toBe(warns);
  });
});

describe("speed-up", () => {
  /** The reference gains 0.2 with each doubling of its length. */
  function withLengths(gap: number, speed?: (factor: number, index: number) => number): Comparison {
    return compareStudy(studyOfLengths(gap, speed))[0] as Comparison;
  }

  function studyOfLengths(gap: number, speed?: (factor: number, index: number) => number): Results {
    const results = syntheticResults({ arms: [{ name: "ref" }, { name: "muon", gap }] });
    const first = results.runs.filter(({ arm }) => arm === "ref").slice(0, 3);
    const at = (factor: number) => (run: Run, index: number) =>
      ({
        ...run,
        val: points([300 * factor, (run.val.values.at(-1) as number) - 0.2 * Math.log2(factor)]),
        id: `${run.label}x${factor}`,
        label: `${run.label}x${factor}`,
        costs: {
          tokens: (run.costs.tokens ?? 0) * factor,
          tokensPerSecond: (speed?.(factor, index) ?? 1) * (run.costs.tokensPerSecond ?? 0),
        },
      }) as Run;
    results.auxiliary = [0.5, 2].flatMap((factor) => first.map(at(factor)));
    const lengths = [0.5, 2].map((factor) => ({
      factor,
      ids: first.map(({ label }) => `${label}x${factor}`),
    }));
    Object.assign(results.plan.arms[0] ?? {}, { lengths });
    return results;
  }

  test("names a run that diverged at another length, beside the ratio on the report's first screen", () => {
    const results = studyOfLengths(-0.1);
    const lost = results.auxiliary?.at(-1) as Run;
    results.plan.tasks.push({ ...(lost.record?.task as RunTask), id: lost.label, role: "length" });
    const firstScreen = () => studyPage(results, compareStudy(results), [], ".").split("<details")[0];
    expect(firstScreen()).not.toContain("diverged");
    lost.divergence = { onset: 40, stop: 140 };
    expect(firstScreen()).toMatch(
      /0.7\d times the tokens [^<]* It is without ref_s2x2 \(diverged\), and may be off/,
    );
  });

  test("allows for noisy timings, and keeps the ends in order when longer runs were quicker", () => {
    const speeds = (factor: number, index: number) => factor ** 1.2 * (1 + index / 10);
    const { ratio = 0, ci90: [low, high] = [] } = withLengths(-0.1, speeds).speedup?.time ?? {};
    expect(low).toBeLessThan(ratio / 1.05);
    expect(high).toBeGreaterThan(ratio * 1.05);
  });

  test("is read between the lengths run", () => {
    const { speedup, gap, ci90 } = withLengths(-0.1);
    const ratio = (value: number | null) => expect.closeTo(2 ** ((value ?? Number.NaN) / 0.2), 6);
    expect(speedup?.tokens).toEqual({ ratio: ratio(gap), ci90: ci90?.map(ratio) });
    expect(speedup?.time?.ratio).toBeCloseTo((speedup?.tokens.ratio ?? 0) / 1.05, 9);
    expect(speedup?.sentence).toMatch(
      /^muon reaches the same validation loss as ref with 0.7\d? times the tokens \(90%/,
    );
  });

  test("does not come between the gap and its size in seed noise", () => {
    expect(withLengths(-0.1).details.join(" ")).toMatch(
      /^The gap, [^T]*\. That is [\d.]+ times the seed noise/,
    );
  });

  test.each([
    [-0.5, "at most", [null, 0.5]],
    [0.5, "at least", [2, null]],
  ])("a gap of %d is only a bound", (gap, bound, ci90) => {
    const ends = ci90.map((end) => end && expect.closeTo(end, 9));
    expect(withLengths(gap).speedup).toMatchObject({ bound, tokens: { ci90: ends } });
    expect(withLengths(gap).speedup?.sentence).toContain(
      `${bound} ${gap < 0 ? "0.50" : "2.00"} times the tokens and`,
    );
  });
});

test("each scale has its own verdict and savings, and a sentence says whether they agree", () => {
  const parts = Object.entries({ small: -0.05, large: 0.05 }).map(([scale, gap]) => {
    const part = syntheticResults({ arms: [{ name: "ref" }, { name: "flash", gap }], probes: false });
    for (const item of [...part.plan.arms, ...part.plan.tasks, ...part.runs]) Object.assign(item, { scale });
    return part;
  });
  const [results, large] = parts as [Results, Results];
  results.runs.push(...large.runs);
  results.plan.arms.push(...large.plan.arms);
  results.plan.tasks.push(...large.plan.tasks);
  const comparisons = compareStudy(results);
  expect(comparisons.map(({ scale, answer }) => [scale, answer])).toEqual([
    ["small", "yes"],
    ["large", "no"],
  ]);
  expect(summarizeSavings(results).map(({ scale }) => scale)).toEqual(["small", "large"]);
  expect(describeAgreement(comparisons)).toBe(
    "The scales disagree: against ref, flash is no worse at small; worse by more than the margin at large. The gap " +
      "changes sign: flash is better at small, and worse at large. This says nothing of scales that were not run.",
  );
  const steady = comparisons.map((one) => ({
    ...(comparisons[0] as Comparison),
    candidate: "lean",
    scale: one.scale,
  }));
  expect(describeAgreement([...comparisons, ...steady])).toMatch(
    /^The scales disagree for flash; they agree for lean. The gap changes sign for flash. This/,
  );
  expect(countAnswers(steady)).toEqual(["lean is no worse than ref at both scales."]);
});
