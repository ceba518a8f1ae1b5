import { expect, test } from "vitest";
import type { Run } from "../core/results";
import { gapOverSteps, yardsticksOverSteps } from "../stats/curves";
import { between } from "../stats/series";
import { judged, TWO_ARMS } from "../stats/testing/judged";
import { warning } from "../stats/testing/runs";
import type { Comparison } from "../stats/types";
import { describeArm } from "../stats/words/arms";
import { syntheticResults } from "../store/testing/synthetic";
import { compareStudy } from "./study";

test("a sound study is judged at its planned step, without a warning", () => {
  const [flash, linear] = compareStudy(syntheticResults());
  expect(flash).toMatchObject({ verdict: "equivalent", step: 300, paired: true, provisional: false });
  expect(flash).toMatchObject({ exploratory: false, pHolm: null, heldOutTokens: 65_536, warnings: [] });
  expect(linear).toMatchObject({ verdict: "diverged", gap: null, seedNoise: flash?.seedNoise });
  expect(linear?.reason).toContain("2 of 2 runs (linear_s0 and linear_s1: onset at steps 40 to 41");
});

test("several candidates get Holm-adjusted p-values", () => {
  const [, far] = compareStudy(syntheticResults({ arms: [...TWO_ARMS, { name: "far", gap: 0.1 }] }));
  expect(far?.pHolm).toBe(2 * (far?.p ?? Number.NaN));
  expect(far?.details.join()).toContain("Holm");
});

test("three yardsticks are labelled, and repeats stay out of the verdict", () => {
  const results = syntheticResults({ repeats: 2, newWeights: 3 });
  const found = compareStudy(results)[0] as Comparison;
  expect(found.yardsticks.map(({ label, runs }) => [label, runs.join()])).toEqual([
    ["the same seed repeated", "ref_s0,ref_s0_r1,ref_s0_r2"],
    ["new weights only", "ref_s0,ref_w1,ref_w2,ref_w3"],
    ["new weights and data order", "ref_s0,ref_s1,ref_s2,ref_s3,ref_s4"],
  ]);
  const plain = compareStudy(syntheticResults())[0];
  expect(found).toMatchObject({ ci90: plain?.ci90, seedNoise: plain?.seedNoise });
  const { step, gap, ci90, ci95 } = found;
  expect(gapOverSteps(found, results.runs)).toHaveLength(16);
  expect(gapOverSteps(found, results.runs).at(-1)).toEqual({ step, gap, ci90, ci95 });
  for (const { sd, points } of yardsticksOverSteps(found, results.runs))
    expect(points.at(-1)).toEqual({ step, sd });
});

test("seeds that share one data order are not called a new data order", () => {
  const found = judged(/./, ({ task }) => Object.assign(task, { dataSeed: 1234 }));
  expect(found.yardsticks.map(({ label }) => label)).toEqual(["new weights only"]);
});

test("failed, pending and short runs are listed as missing", () => {
  const results = syntheticResults({ arms: [{ name: "ref" }, { name: "flash", failed: 1 }] });
  results.pending = results.runs.splice(-1).flatMap(({ record }) => record?.task ?? []);
  const short = results.runs.at(-1) as Run;
  Object.assign(short, { train: between(short.train, -1, 199), val: between(short.val, -1, 200) });
  const found = compareStudy(results)[0] as Comparison;
  expect(found).toMatchObject({ step: 300, n: { reference: 2, candidate: 2 } });
  expect(warning(found, "missing-runs")).toContain("1 of 10 planned runs has not run yet: flash_s3.");
  expect(warning(found, "crashed")).toContain(
    "flash_s4 (failed: out-of-memory) and flash_s2 (stopped at step 200)",
  );
});

test("what an arm changes is the subject, and it is judged at its own planned end", () => {
  const results = syntheticResults({ arms: TWO_ARMS });
  for (const run of results.runs.filter(({ arm }) => arm === "flash")) {
    Object.assign(run, {
      plannedSteps: 200,
      val: between(run.val, -1, 200),
      train: between(run.train, -1, 199),
    });
    Object.assign(run.record ?? {}, { init_digest: "other" });
    const task = run.record?.task;
    Object.assign(task ?? {}, { model: "gpt-30m", recipe: { ...task?.recipe, steps: 200 } });
  }
  const found = compareStudy(results)[0] as Comparison;
  expect(found).toMatchObject({
    answer: "no",
    provisional: false,
    step: null,
    steps: { reference: 300, candidate: 200 },
    warnings: [],
  });
  expect(found.subject).toBe(
    "FlashOptim AdamW, 8-bit states in place of fp32 AdamW; model gpt-30m in place of gpt-124m; steps 200 in place of 300",
  );
  expect(describeArm(results.plan, "flash")).toBe("FlashOptim AdamW, 8-bit states, model gpt-30m, steps 200");
});

test("losses over different vocabularies have no gap", () => {
  const found = judged(/flash/, ({ task }, _, { plan }) => {
    Object.assign(plan, { corpora: { own: { ...plan.corpus, vocab: 256 } } });
    task.corpus = "own";
  });
  expect(found).toMatchObject({ answer: "undecided", gap: null, ci90: null, pairs: [], lonePair: null });
  expect(found.reason).toContain("over different vocabularies");
});

test("a yes that is narrow alone does not hold among many", () => {
  const { ci90 } = compareStudy(syntheticResults({ arms: TWO_ARMS }))[0] as Comparison;
  const margin = 1.05 * (ci90?.[1] ?? 0);
  const among = (gap: number) =>
    compareStudy(
      syntheticResults({ margin, arms: [...TWO_ARMS, { name: "a", gap }, { name: "b", gap }] }),
    )[0];
  expect(among(0.1)).toMatchObject({ answer: "yes", holdsTogether: false });
  expect(among(-0.1)).toMatchObject({ answer: "yes", holdsTogether: true });
});

test("a fine-tune's seed draws no new weights, and only a loss is scored on the held-out tokens", () => {
  const model = { hf: "org/model", revision: "0".repeat(40) };
  const found = judged(/./, ({ task }, _, { plan }) => {
    Object.assign(task, { model });
    plan.metrics = [{ ...plan.metrics[0], name: "exact_match" }];
  });
  expect([found.yardsticks[0]?.label, found.heldOutTokens]).toEqual(["different seeds", null]);
});
