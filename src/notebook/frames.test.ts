import { expect, test } from "vitest";
import { syntheticResults } from "../store/testing/synthetic";
import { curvesFrame, danfo, probesFrame, runsFrame, tableFrame } from "./frames";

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
