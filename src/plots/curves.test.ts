import { expect, test } from "vitest";
import { InputError } from "../core/errors";
import type { Run } from "../core/results";
import { ablationTable, plotCompanding } from "../flashoptim/companding";
import { syntheticResults } from "../store/testing/synthetic";
import { plotCurves } from "./curves";
import { traces } from "./testing/figures";

test("a diverged curve is marked at its onset, and does not flatten the others", () => {
  const results = syntheticResults();
  (results.runs.at(-1) as Run).train.values.fill(1e12, 60);
  const figure = plotCurves(results);
  expect(figure.layout.yaxis?.range?.[1]).toBeLessThan(14);
  expect(traces(figure, "divergence begins").flatMap(({ x }) => x)).toEqual([null, 40, 41]);
  expect(figure.caption).toContain("Diverged: linear_s0 and linear_s1 (2 of 2, at steps 40 to 41).");
});

test("a tall spike that recovers is drawn, but leaves the frame", () => {
  const results = syntheticResults({ steps: 5000, seeds: 2, arms: [{ name: "ref" }] });
  (results.runs[0] as Run).train.values[3333] = 900;
  const figure = plotCurves(results);
  expect(figure.table.rows).toContainEqual(["ref_s0", 3333, 900]);
  expect(figure.layout.yaxis?.range?.[1]).toBeLessThan(12);
  expect(figure.caption).toMatch(/leave the frame.*thinned/);
});

test("arms and steps can be chosen, and a wrong name is refused", () => {
  const results = syntheticResults();
  const figure = plotCurves(results, { arms: ["flash"], loss: "val", from: 100, to: 140 });
  expect(traces(figure).map(({ name, x }) => [name, x])).toEqual(
    new Array(5).fill(["flash", [100, 120, 140]]),
  );
  expect(traces(plotCurves(results, { loss: "val", from: "90%" }))[0]?.x).toEqual([280, 300]);
  expect(() => plotCurves(results, { arms: ["flsh"] })).toThrow(InputError);
  expect(plotCurves(results, { from: 1e6 }).caption).toBe("No run logged training loss in these steps.");
});

test("a failed run is a warning on the figures of its arm alone", () => {
  const results = syntheticResults({ arms: [{ name: "ref" }, { name: "flash", failed: 1 }] });
  expect(plotCurves(results).warnings).toEqual(["1 run gave no result: flash_s4 (out-of-memory)."]);
  expect(plotCurves(results, { arms: ["ref"] }).warnings).toEqual([]);
});

test("linear states are drawn against companded ones, with a warning if those are no true control", () => {
  const figure = plotCompanding(syntheticResults());
  expect(new Set(traces(figure).map(({ name }) => name))).toEqual(
    new Set(["flash", "linear", "divergence begins"]),
  );
  expect(figure.warnings[0]).toContain("No companded arm ran with the same implementation");
});

test("the ablation table takes its shares from before the onset", () => {
  // The made-up shares at step 40 are 0.4 * 40 / 60 and 0.4 * 40 / 100, and they rise later.
  expect(ablationTable(syntheticResults()).table.rows).toEqual([
    ["linear", "momentum and variance, fp16 scales", "2 of 2 runs", "steps 40 to 41", "26.7%", "16%", "500"],
  ]);
});

test("runs of unequal length carry a warning, and their lone final losses are not drawn", () => {
  const results = syntheticResults({ seeds: 1, arms: [{ name: "ref" }, { name: "flash" }] });
  for (const [place, run] of results.runs.entries()) {
    const end = 200 + 100 * place;
    run.train = { steps: run.train.steps.slice(0, end), values: run.train.values.slice(0, end) };
    run.val = { steps: Float64Array.of(end), values: Float64Array.of(5 - place) };
  }
  expect(plotCurves(results).warnings).toEqual([
    "The runs end at steps 199 to 299: compare them at the same step only.",
  ]);
  expect(plotCurves(results, { loss: "val" })).toMatchObject({
    data: [],
    caption: expect.stringContaining("cannot be compared"),
  });
});

test("each arm's training curves have a panel of their own, on one scale", () => {
  const figure = plotCurves(syntheticResults());
  const panels = ["ref", "flash", "linear"].map((arm) => [
    ...new Set(traces(figure, arm).map(({ yaxis }) => yaxis)),
  ]);
  expect(panels).toEqual([["y"], ["y3"], ["y4"]]);
  expect(figure.layout).toMatchObject({
    yaxis3: { matches: "y" },
    yaxis4: { matches: "y" },
    xaxis: { anchor: "y4" },
  });
});

test("a curve of one evaluation has a tick at its step, and at no fraction of one", () => {
  expect(plotCurves(syntheticResults(), { loss: "val", from: 300 }).layout.xaxis?.tickvals).toEqual([300]);
});
