import { describe, expect, test } from "vitest";
import type { RunRecord } from "../results/records";
import { type SyntheticOptions, syntheticResults } from "../results/testing/synthetic";
import type { Results, Run } from "../results/types";
import { gapOverSteps, yardsticksOverSteps } from "./curves";
import { between } from "./series";
import { compareStudy } from "./study";
import { codes, warning } from "./testing/runs";
import type { Comparison } from "./types";

const TWO_ARMS = [{ name: "ref" }, { name: "flash" }];

/** The last comparison of a study whose runs, where their label matches, were first changed. */
function judged(
  label: RegExp,
  change: (record: RunRecord, run: Run, results: Results) => unknown,
  options?: SyntheticOptions,
): Comparison {
  const results = syntheticResults({ arms: TWO_ARMS, ...options });
  for (const run of results.runs) if (label.test(run.label)) change(run.record as RunRecord, run, results);
  return compareStudy(results).at(-1) as Comparison;
}

test("a sound study is judged at its planned step, without a warning", () => {
  const [flash, linear] = compareStudy(syntheticResults());
  expect(flash).toMatchObject({ verdict: "equivalent", step: 300, paired: true, provisional: false });
  expect(flash).toMatchObject({ exploratory: false, pHolm: null, heldOutTokens: 65_536, warnings: [] });
  expect(linear).toMatchObject({ verdict: "diverged", gap: null, seedNoise: flash?.seedNoise });
  expect(linear?.reason).toContain("2 of 2 runs (onset at steps 40 to 41");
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
  expect(warning(found, "missing-runs")).toBe(
    "3 of 10 planned runs are missing: flash_s3 (not run yet), flash_s4 (failed: out-of-memory) and flash_s2 (ended at step 200).",
  );
});

describe("guards", () => {
  type Case = [code: string, label: RegExp, change: Parameters<typeof judged>[1], message: string];
  test.each<Case>([
    [
      "different-settings",
      /flash/,
      ({ task }) => Object.assign(task.recipe, { clip: 0 }),
      "clip (0 against 1)",
    ],
    [
      "different-settings",
      /flash/,
      ({ task }) => Object.assign(task.optimizer, { kind: "import", args: { lr: 0.1 } }),
      "lr (0.1 against 0.0006)",
    ],
    [
      "storage-mismatch",
      /flash/,
      (run) => Object.assign(run.state_check ?? {}, { variance: "linear" }),
      "variance is linear, not companded",
    ],
    [
      "storage-mismatch",
      /ref/,
      ({ storage }) => Object.assign(storage, { weights: { bfloat16: 2 } }),
      "weights are bfloat16",
    ],
    [
      "storage-mismatch",
      /flash/,
      (run) => Object.assign(run.storage.optimizer, { int8: run.n_params }),
      "2.125 bytes per parameter, not 3.125",
    ],
    [
      "storage-mismatch",
      /flash/,
      ({ task }) => Object.assign(task.optimizer, { scales: "fp32" }),
      "scales are not fp32",
    ],
    [
      "different-weights",
      /flash_s1/,
      (run) => Object.assign(run, { init_digest: "x" }),
      "flash_s1 with ref_s1",
    ],
    [
      "diverged-repeat",
      /_r1/,
      (_, run) => Object.assign(run, { divergence: { onset: 1, stop: 2 } }),
      "ref_s0_r1",
    ],
  ])("%s: case %#", (code, label, change, message) => {
    expect(warning(judged(label, change, { repeats: 1 }), code)).toContain(message);
  });

  test.each([
    ["shuffle", 2400, undefined],
    ["shuffle", 1200, "about 50% of them"],
    ["random", 2400, "about 37% of them"],
    ["random", 240_000, undefined],
  ])("%s sampling of 2,400 windows from %i", (sampling, windows, expected) => {
    const found = judged(/./, ({ task }, _, { plan }) => {
      Object.assign(task.recipe, { sampling });
      Object.assign(plan.corpus?.train[0] ?? {}, { tokens: windows * 1024 + 1 });
    });
    expect(warning(found, "repeated-data")).toEqual(expected && expect.stringContaining(expected));
  });
});

describe("environments", () => {
  const move = ({ environment }: RunRecord) => Object.assign(environment, { device: "Other GPU" });

  test("the minority is left out, unless the study pools them", () => {
    const found = judged(/_s[01]/, move);
    expect(found.n).toEqual({ reference: 3, candidate: 3 });
    expect(warning(found, "different-environments")).toContain("ref_s0, ref_s1, flash_s0 and flash_s1");
    const pooled = judged(
      /_s[01]/,
      (record, _, { plan }) => move(record) && Object.assign(plan, { poolEnvironments: true }),
    );
    expect([pooled.n.reference, codes(pooled)]).toEqual([5, ["different-environments"]]);
  });

  test("arms with different library versions are not tested against each other", () => {
    const found = judged(/flash/, ({ environment }) => Object.assign(environment, { torch: "9" }));
    expect(found).toMatchObject({
      verdict: "inconclusive",
      ci90: null,
      reason: expect.stringContaining("versions"),
    });
  });

  test("a package that one arm alone uses is no difference", () => {
    expect(
      judged(/flash/, ({ environment }) => Object.assign(environment.packages, { flashoptim: "1" })).warnings,
    ).toEqual([]);
  });

  test("a divergence elsewhere still counts", () => {
    const found = judged(
      /flash_s0/,
      (record, run) => move(record) && Object.assign(run, { divergence: { onset: 1, stop: 2 } }),
    );
    expect(found.verdict).toBe("diverged");
  });
});

describe("nearly identical early losses", () => {
  const copyFlash = (liveStates: string) =>
    judged(
      /linear/,
      (record, run, { runs }) => {
        run.train = (
          runs.find(({ arm, pairKey }) => arm === "flash" && pairKey === run.pairKey) as Run
        ).train;
        Object.assign(record, { state_check: { momentum: liveStates, variance: liveStates } });
      },
      { arms: [...TWO_ARMS, { name: "linear" }] },
    );

  test("are flagged when the live optimizers cannot be told apart", () => {
    expect(warning(copyFlash("companded"), "near-identical")).toMatch(/^linear_s0 and flash_s0/);
  });

  test("are not when the arms are meant to compute the same", () => {
    const found = judged(/flash/, (record, run, { runs }) => {
      const partner = runs.find(({ pairKey }) => pairKey === run.pairKey) as Run;
      run.train = partner.train;
      Object.assign(record, { storage: partner.record?.storage, state_check: partner.record?.state_check });
      Object.assign(record.task.optimizer, { weights: "fp32", momentum: "fp32", variance: "fp32" });
    });
    expect(found.warnings).toEqual([]);
  });

  test("are not when the live optimizers really differ", () => {
    expect(copyFlash("linear").warnings).toEqual([]);
  });
});
