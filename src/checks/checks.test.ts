import { describe, expect, test } from "vitest";
import type { CheckCode } from "../core/checks";
import type { RunRecord } from "../core/records";
import type { Run } from "../core/results";
import { judged, TWO_ARMS } from "../stats/testing/judged";
import { codes, warning } from "../stats/testing/runs";

describe("settings, storage and data", () => {
  type Case = [code: CheckCode, label: RegExp, change: Parameters<typeof judged>[1], message: string];
  test.each<Case>([
    [
      "no-effect",
      /flash/,
      (run) => Object.assign(run.state_check ?? {}, { variance: "linear" }),
      "variance is linear, not companded",
    ],
    [
      "no-effect",
      /ref/,
      ({ storage }) => Object.assign(storage, { weights: { bfloat16: 2 } }),
      "weights are bfloat16",
    ],
    [
      "no-effect",
      /flash/,
      (run) => Object.assign(run.storage.optimizer, { int8: run.n_params }),
      "2.125 bytes per parameter, not 3.125",
    ],
    [
      "no-effect",
      /flash/,
      ({ task }) => Object.assign(task.optimizer, { scales: "fp32" }),
      "scales are not fp32",
    ],
    ["setup", /flash/, ({ task }) => Object.assign(task.recipe, { warmup: 301 }), "flash (301 steps of 300)"],
    ["setup", /flash_s1/, (run) => Object.assign(run, { init_digest: "x" }), "flash_s1 with ref_s1"],
    [
      "unusual-runs",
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
    expect(warning(found, "setup")).toEqual(expected && expect.stringContaining(expected));
  });
});

describe("environments", () => {
  const move = ({ environment }: RunRecord) => Object.assign(environment, { device: "Other GPU" });

  test("the minority is left out, unless the study pools them", () => {
    const found = judged(/_s[01]/, move);
    expect(found.n).toEqual({ reference: 3, candidate: 3 });
    expect(warning(found, "left-out")).toContain("ref_s0, ref_s1, flash_s0 and flash_s1");
    const pooled = judged(
      /_s[01]/,
      (record, _, { plan }) => move(record) && Object.assign(plan, { poolEnvironments: true }),
    );
    expect([pooled.n.reference, codes(pooled)]).toEqual([5, ["setup"]]);
  });

  test("arms with different library versions are not tested against each other", () => {
    const found = judged(/flash/, ({ environment }) => Object.assign(environment, { torch: "9" }));
    expect(found).toMatchObject({
      verdict: "inconclusive",
      ci90: null,
      reason: expect.stringContaining("torch (2.0.0, 9)"),
    });
  });

  test("a package that one arm alone uses is no difference", () => {
    expect(
      judged(/flash/, ({ environment }) => Object.assign(environment.packages, { flashoptim: "1" })).warnings,
    ).toEqual([]);
  });

  test("an engine's first numerics version differs from its second", () => {
    const found = judged(/flash/, ({ environment }) =>
      Object.assign(environment.packages, { "yardstick compiled": "2" }),
    );
    expect(warning(found, "incomparable")).toContain("yardstick compiled (1, 2)");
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
        const twin = runs.find(({ arm, pairKey }) => arm === "flash" && pairKey === run.pairKey) as Run;
        Object.assign(run, { train: twin.train, val: twin.val });
        record.implementation = twin.record?.implementation ?? "";
        Object.assign(record, { state_check: { momentum: liveStates, variance: liveStates } });
      },
      { arms: [...TWO_ARMS, { name: "linear" }] },
    );

  test("are flagged when the live optimizers cannot be told apart", () => {
    expect(warning(copyFlash("companded"), "no-effect")).toMatch(
      /^The curves of linear and flash differ by no more/,
    );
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
