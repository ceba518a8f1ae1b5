import { describe, expect, test } from "vitest";
import { packagePath } from "../core/paths";
import { loadResults } from "../store/load";
import { syntheticResults } from "../store/testing/synthetic";
import { compareStudy } from "../verdict/study";
import { danfo } from "./danfo";
import { curvesFrame, type DataFrame, probesFrame, runsFrame, tableFrame } from "./frames";

const results = syntheticResults({
  seeds: 2,
  steps: 200,
  probes: true,
  arms: [{ name: "ref" }, { name: "flash" }, { name: "linear", divergeAt: 50, seeds: 1 }],
});

test("runs are the rows of a real data frame, with losses in full precision", () => {
  const frame = runsFrame(results);
  expect(frame).toBeInstanceOf(danfo().DataFrame);
  expect(frame.column("diverged").values).toEqual([false, false, false, false, true]);
  expect(frame.column("val_loss").values[0]).toBe(results.runs[0]?.val.values.at(-1));
  expect(frame.groupby(["arm"]).col(["steps"]).count().values).toEqual([
    ["ref", 2],
    ["flash", 2],
    ["linear", 1],
  ]);
});

test("a boolean column equals booleans, and 0 or 1 as in pandas", () => {
  const runs = runsFrame(results);
  for (const healthy of [runs.diverged.eq(false), runs.diverged.eq(0), runs.diverged.ne(true)]) {
    expect(runs.query(healthy).column("arm").values).toEqual(["ref", "ref", "flash", "flash"]);
  }
  expect(runs.query(runs.init_seed.eq(0)).shape[0]).toBe(3);
  expect(runs.query(runs.arm.eq("none")).values).toEqual([]);
});

describe("in a study with repeats and arms of few seeds", async () => {
  const recorded = await loadResults(packagePath("data/h100-wikipedia"));
  const gapOf = (arm: string) => compareStudy(recorded).find(({ candidate }) => candidate === arm)?.gap ?? 0;
  const meansOf = (frame: DataFrame, column: string) =>
    Object.fromEntries(frame.groupby(["arm"]).col([column]).mean().values as [string, number][]);

  test("grouping by arm gives the verdict's gap", () => {
    const [runs, curves] = [runsFrame(recorded), curvesFrame(recorded)];
    const healthy = runs.query(runs.diverged.eq(false));
    const ends = curves.query(curves.step.eq(curves.step.max()));
    for (const means of [meansOf(healthy, "val_loss"), meansOf(ends, "loss")]) {
      expect(Number(means.flash) - Number(means.ref)).toBeCloseTo(gapOf("flash"), 12);
      expect(Object.keys(means)).toEqual(expect.arrayContaining(["ref (repeat)", "ref (weights)"]));
    }
    expect(meansOf(healthy, "gap").companded).toBeCloseTo(gapOf("companded"), 12);
  });

  test("the repeats keep their rows and their arm", () => {
    const runs = runsFrame(recorded);
    expect(runs.groupby(["arm", "role"]).getGroup(["ref", "repeat"]).shape[0]).toBe(3);
    meansOf(runs, "val_loss");
    expect(runs.query(runs.arm.eq("ref").and(runs.role.eq("repeat"))).shape[0]).toBe(3);
  });
});

test("curves have a row for each point", () => {
  const frame = curvesFrame(results, "train");
  expect(frame.shape).toEqual([results.runs.reduce((sum, run) => sum + run.train.steps.length, 0), 4]);
  expect(frame.dtypes).toEqual(["string", "string", "int32", "float32"]);
});

test("probes sum their bytes over dtypes", () => {
  const frame = probesFrame(results);
  expect(frame.at(0, "optimizer_bytes")).toBe(8 * Number(frame.at(0, "n_params")));
});

test("a probe with an fp32 head is told from its twin", () => {
  const [probe] = results.probes;
  const twins = probe ? [probe, { ...probe, task: { ...probe.task, fullPrecisionHead: true } }] : [];
  expect(probesFrame({ ...results, probes: twins }).column("fp32_head").values).toEqual([false, true]);
});

test("tiny, missing and huge numbers stay numbers, and numeric names stay text", () => {
  const frame = tableFrame({
    columns: ["a", "b", "c", "d"],
    rows: [
      [1e-7, null, 2 ** 40, "1"],
      [3e-8, 2, 1, "2"],
    ],
  });
  expect(frame.dtypes).toEqual(["float32", "int32", "float32", "string"]);
  expect(frame.column("b").mean()).toBe(2);
});

test("a study with no results gives empty frames that have their columns", () => {
  const frame = probesFrame({ ...results, probes: [] });
  expect(frame.values).toEqual([]);
  expect(frame.columns).toContain("peak_bytes");
});

test("the parts left out of danfojs say so", () => {
  expect(() => danfo().toExcel(runsFrame(results))).toThrow("cannot read or write Excel files");
});
