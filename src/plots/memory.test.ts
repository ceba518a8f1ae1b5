import { expect, test } from "vitest";
import { InputError } from "../core/errors";
import type { ProbeRecord } from "../core/records";
import { plotMemory } from "../flashoptim/memory";
import { plotSplitError } from "../flashoptim/split-error";
import { sweep } from "../flashoptim/testing/studies";
import { syntheticResults } from "../store/testing/synthetic";
import { plotScaling, plotStepTime } from "./probes";
import { traces } from "./testing/figures";

test("measured bytes stand beside the paper's, where the paper has that set-up", () => {
  const { table, caption } = plotMemory(syntheticResults());
  expect(caption).toContain("gpt-124m");
  expect(table.rows).toContainEqual(["flash", "measured", 2, 2, 3.125, 7.125]);
  expect(table.rows).toContainEqual(["flash", "paper", 2, 2, 3, 7]);
  expect(table.rows.filter(([variant]) => variant === "split_only")).toEqual([
    ["split_only", "measured", 2, 2, 5, 9],
  ]);
});

test("another model can be chosen, but only a probed one", () => {
  expect(plotMemory(syntheticResults(), { model: "gpt-30m" }).caption).toContain("30,000,000 parameters");
  expect(() => plotMemory(syntheticResults(), { model: "gpt-3m" })).toThrow(InputError);
});

test("scaling is in GiB over millions of parameters", () => {
  const [line] = traces(plotScaling(syntheticResults()), "ref");
  expect(line?.x).toEqual([30, 124]);
  expect(line?.y[1]).toBeCloseTo((16 * 124e6) / 2 ** 30, 5);
});

test("a line that another covers is named", () => {
  const results = syntheticResults();
  for (const probe of results.probes) if (probe.variant !== "ref") probe.peak_bytes = 20 * probe.n_params;
  expect(plotScaling(results, { memory: "peak" }).caption).toContain(
    "The line of flash is hidden behind that of",
  );
  expect(plotScaling(results, { memory: "peak" }).caption).not.toContain("line of ref");
  expect(plotScaling(results).caption).not.toContain("hidden");
});

test("peaks at unlike batches and times from unlike cards carry a warning", () => {
  const results = syntheticResults();
  (results.probes[0] as ProbeRecord).task.batch = 1;
  (results.probes.at(-1) as ProbeRecord).environment.device = "Another GPU";
  expect(plotScaling(results).warnings).toEqual([]);
  expect(plotScaling(results, { memory: "peak" }).warnings[1]).toContain("gpt-30m at 1 × 1024");
  expect(plotStepTime(results).warnings[0]).toContain("Synthetic GPU and Another GPU");
});

test("an exact exponent stays on the log axis, at its own labelled level", () => {
  const figure = plotSplitError({ ...syntheticResults(), splitError: sweep() });
  const { tickvals, ticktext } = figure.layout.yaxis ?? {};
  expect([tickvals?.[0], ticktext?.[0]]).toEqual([traces(figure, "bf16 + int16")[0]?.y[1], "exact"]);
  expect(figure.table.rows).toContainEqual(["bf16+int16", 0, 0, 0.9992]);
});
