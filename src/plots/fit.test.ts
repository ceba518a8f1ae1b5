import { expect, test } from "vitest";
import { type FitRow, plotFit } from "./fit";

const row = (checkpointing: boolean, gpuGb: number, maxBatch: number): FitRow => ({
  arm: "ref",
  lora: false,
  checkpointing,
  gpuGb,
  maxBatch,
  weightBytes: 4e9,
  gradientBytes: 4e9,
  optimizerBytes: 8e9,
  stateBytes: 16e9,
  peakBytes: 20e9,
  neededBytes: 22e9,
});

test("the parts add up to what is needed, and each GPU size has its batch", () => {
  const { data, table, warnings, layout } = plotFit({
    model: "a/b",
    parameters: 1e9,
    context: 1024,
    gpus: 1,
    accumulate: false,
    allowance: { contextBytes: 1e9, fragmentation: 0.05, splitBlocks: 1.5 },
    rows: [row(false, 16, 0), row(false, 80, 9), row(true, 16, 0), row(true, 80, 30)],
    notes: ["Not measured."],
  });
  expect(table.rows).toEqual([
    ["ref", "no", 4, 4, 8, 4, 2, 22, 0, 9],
    ["ref", "yes", 4, 4, 8, 4, 2, 22, 0, 30],
  ]);
  expect(table.columns.slice(-2)).toEqual(["batch, 16 GB", "batch, 80 GB"]);
  expect(layout.shapes?.map(({ x0 }) => x0)).toEqual([16, 80]);
  expect(warnings).toEqual(["Not measured."]);
  expect(data.at(-1)).toMatchObject({ text: ["batch 0 / 9", "batch 0 / 30"] });
});
