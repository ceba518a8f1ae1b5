import { describe, expect, test } from "vitest";
import type { Run } from "../core/results";
import { loadOriginFolder } from "../logs/origin";
import { codes, finals, points, runOf, seriesOf, warning } from "../stats/testing/runs";
import { lacksShared, sharedPath } from "../testing/needs";
import { compareRuns, compareSides } from "./compare";
import { compareStudy } from "./study";

/** Its training loss falls by 0.001 a step, and it is evaluated at the start and at its end. */
function budgeted(label: string, steps: number, offset: number, fields: Partial<Run> = {}): Run {
  const loss = (step: number): number => 6 + offset - step / 1000;
  return runOf(label, { train: seriesOf(steps, loss), val: points([0, 6], [steps, loss(steps)]), ...fields });
}

test("runs of one length are compared on validation loss, unless told otherwise", () => {
  const sides = [[budgeted("ref_s0", 500, 0)], [budgeted("x_s0", 500, 0.02)]] as [Run[], Run[]];
  expect(compareRuns(...sides)).toMatchObject({
    metric: "val_loss",
    step: 500,
    provisional: true,
    warnings: [],
  });
  const [reference, candidate] = sides;
  const onTraining = compareSides(
    { reference, candidate },
    { names: { reference: "ref", candidate: "x" }, series: "train" },
    {},
  );
  expect(onTraining).toMatchObject({ metric: "train_loss", step: 499, averaged: true });
});

test("a longer run gains nothing from its length", () => {
  const unscored = { val: points() };
  const found = compareRuns([budgeted("ref_s0", 500, 0, unscored)], [budgeted("x_s0", 900, 0.02, unscored)]);
  expect(found).toMatchObject({ metric: "train_loss", step: 499 });
  expect(found.gap).toBeCloseTo(0.02, 12);
  expect(found.runs.reference[0]?.loss).toBeCloseTo(6 - 0.4495, 12);
  expect(found.gapInSteps).toBeCloseTo(20, 6);
  expect(found.atEnds?.gap).toBeCloseTo(-0.38, 12);
  expect(found.details.join()).toContain("ref ends at step 499 and x at 899");
});

test("runs that share only their start are not compared there, nor on their training loss", () => {
  const arm = (name: string, steps: number) =>
    [0, 1].map((seed) => budgeted(`${name}_s${seed}`, steps, seed / 100 + steps / 1e4));
  const found = compareRuns(arm("a", 500), arm("b", 600));
  expect(found).toMatchObject({
    answer: "undecided",
    metric: "val_loss",
    gap: expect.closeTo(-0.09, 9),
    step: null,
  });
  expect(found.headline).toMatch(/share no evaluation.*--at end.*--step/);
  expect(compareRuns(arm("a", 500), arm("b", 600), { at: "end" }).answer).toBe("yes");
});

test("sides of different lengths get an answer only if their ends and their last common step agree", () => {
  const against = (gap: number, at?: "end") =>
    compareRuns(validated("ref", [2000, 2000, 2000]), validated("x", [1000, 1000, 1000], gap), { at });
  expect([-0.3, -0.1, 0.1].map((gap) => against(gap).answer)).toEqual(["yes", "undecided", "no"]);
  expect(against(-0.1).headline).toMatch(/ends the gap is \+0.0722 nats, and at step 1,000 it is -0.101/);
  expect(against(-0.1, "end").answer).toBe("no");
});

test("a diverged run does not shorten the comparison", () => {
  const broken = budgeted("x_s1", 50, 0, { divergence: { onset: 20, stop: 49 } });
  expect(compareRuns([budgeted("ref_s0", 500, 0)], [budgeted("x_s0", 500, 0), broken]).step).toBe(500);
});

/** Runs that are validated every 100 steps, whose loss is `gap` higher after step 200. */
function validated(arm: string, ends: number[], gap = 0): Run[] {
  return ends.map((end, seed) => {
    const loss = (step: number): number =>
      3 + 400 / (step + 100) + (step > 200 ? gap * (1 + seed / 100) : 0) + seed / 1000;
    return runOf(`${arm}_s${seed}`, { val: seriesOf(end / 100 + 1, loss, 100) });
  });
}

test.each([
  [[2000, 2000, 200], [2000, 2000, 2000], 2000, "left-out"],
  [[2000, 2000, 2000], [2000, 1800, 2000], 2000, "crashed"],
  [[2000, 2000, 2000], [2000, 200, 200], 2000, "crashed"],
  [[4000, 3900, 4000], [4000, 3800, 600], 3800, "crashed"],
  [[1000, 1000, 200], [4000, 4000, 4000], 1000, "left-out"],
  [[1900, 2100, 1500], [2000, 2200, 1800], 1500, undefined],
  [[2000, 2000, 2000], [500, 500], 500, undefined],
])("runs that end at %j and %j meet at %i", (reference, candidate, step, code) => {
  const found = compareRuns(validated("ref", reference), validated("x", candidate, 0.5));
  expect(found.step).toBe(step);
  expect(found.warnings.find(({ message }) => message.includes("stopped at step"))?.code).toBe(code);
});

test("a given step is used, or refused with the steps that there are", () => {
  const candidate = validated("x", [900, 900, 900], 0.5);
  const at = (step: number) => compareRuns(validated("ref", [900, 900, 300]), candidate, { step });
  expect(at(200)).toMatchObject({ step: 200, gap: 0, nUsed: { reference: 3 } });
  expect(warning(at(400), "left-out")).toContain("ref_s2");
  expect(() => at(450)).toThrow("The nearest steps that all have: 400 and 500.");
  expect(() => at(5000)).toThrow("the longest ends at 900");
  Object.assign(candidate[0] as Run, { divergence: { onset: 700, stop: 900 } });
  expect([at(400).verdict, at(800).verdict]).toEqual(["worse", "diverged"]);
  expect(warning(at(400), "crashed")).toContain("x_s0 (diverged later, at step 700)");
});

test("a run that never learns is flagged", () => {
  const stuck = runOf("x_s0", { train: seriesOf(500, (step) => 2.3 + Math.sin(step ** 2) / 20) });
  expect(
    warning(compareRuns([budgeted("ref_s0", 500, 0, { val: points() })], [stuck]), "unusual-runs"),
  ).toContain("x_s0 ended no better");
});

test("schedules that differ before the compared step are flagged", () => {
  const decaying = (label: string, steps: number, from: number) =>
    budgeted(label, steps, steps / 1e4, {
      val: points(),
      lr: seriesOf(steps, (step) => (step < from ? 6e-4 : 1e-4)),
    });
  const against = (from: number) =>
    compareRuns([decaying("ref_s0", 500, 500)], [decaying("x_s0", 900, from)]);
  expect(warning(against(300), "setup")).toContain("at step 300, ref_s0 has 0.0006 and x_s0 has 0.0001");
  expect(codes(against(700))).toEqual([]);
});

test("unlike logging, a list against logs, and a spike are flagged", () => {
  const logged = (label: string, every: number) => runOf(label, { train: seriesOf(100, () => every, every) });
  expect(codes(compareRuns([logged("a", 10)], [logged("b", 7)]))).toContain("imported-log");
  const mixed = compareRuns(finals([5.5]), [budgeted("x_s0", 500, 0)]);
  expect(mixed).toMatchObject({ metric: "final_loss", step: null, gap: 0 });
  expect(warning(mixed, "imported-log")).toContain("validation loss at step 500");
  const spiky = runOf("x", { train: seriesOf(500, (step) => (step >= 200 && step < 230 ? 12 : 5)) });
  expect(
    warning(compareRuns([budgeted("ref_s0", 500, 0, { val: points() })], [spiky]), "unusual-runs"),
  ).toContain("x (step 200)");
});

describe.skipIf(lacksShared())("the original trainer's sample output", () => {
  const load = () => loadOriginFolder(sharedPath("origin/sample-output"));

  test("flash is inconclusive at the common step, not 0.12 better", () => {
    const flash = compareStudy(load()).find(({ candidate }) => candidate === "flash");
    expect(flash).toMatchObject({
      verdict: "inconclusive",
      metric: "train_loss",
      step: 1110,
      provisional: true,
    });
    expect(flash?.gap).toBeCloseTo(5.8638 - (5.8831 + 5.8947) / 2, 3);
    expect(flash?.atEnds?.gap).toBeLessThan(-0.1);
  });

  test("its linear arm is caught training as flash does", () => {
    const linear = compareStudy(load()).find(({ candidate }) => candidate === "linear");
    expect(linear && warning(linear, "no-effect")).toMatch(/^The curves of linear and flash /);
  });
});
