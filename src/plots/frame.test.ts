import { expect, test } from "vitest";
import type { Cell } from "../core/figure";
import { curvesFrame, runsFrame } from "../notebook/frames";
import { syntheticResults } from "../store/testing/synthetic";
import { plotFrame } from "./frame";
import { fromPlotly } from "./frame-plotly";

const results = syntheticResults({ seeds: 2, steps: 200, arms: [{ name: "ref" }, { name: "flash" }] });
const tableOf = (columns: string, ...rows: Cell[][]) => ({ columns: columns.split(" "), rows });

test("curves are a line a run and a colour an arm; runs are points by arm", () => {
  const { data, title } = plotFrame(curvesFrame(results, "train"));
  expect(title).toBe("loss against step");
  const broken = expect.arrayContaining([null]);
  expect(data).toMatchObject(["ref", "flash"].map((name) => ({ name, mode: "lines", x: broken })));
  expect(plotFrame(runsFrame(results))).toMatchObject({
    title: "val_loss against arm",
    data: [{ mode: "markers", x: ["ref", "ref", "flash", "flash"] }],
  });
  expect(plotFrame(runsFrame(results).column("steps")).title).toBe("steps against index");
});

test("a repeat is drawn apart from its arm's seeds", () => {
  const runs = tableOf("arm role y", ["ref", "seed", 1], ["ref", "repeat", 2]);
  expect(plotFrame(runs, { kind: "box" }).data).toMatchObject([{ x: ["ref", "ref (repeat)"] }]);
});

test("names stay text, missing values are counted, and a spike survives thinning", () => {
  const named = plotFrame(tableOf("name y", ["<b>", 1], ["1e-3", Number.NaN]));
  expect(named).toMatchObject({
    data: [{ x: ["&#60;b&#62;", "1e-3"] }],
    layout: { xaxis: { type: "category" } },
  });
  expect(named.caption).toContain("1 of 2 values");
  const rows = Array.from({ length: 60_000 }, (_, step) => [step, step === 777 ? 9 : 1]);
  const { table } = plotFrame({ columns: ["step", "y"], rows });
  expect(table.rows.length).toBeLessThan(rows.length);
  expect(table.rows.find((row) => row[2] === 9)).toEqual(["y", 777, 9]);
});

test("what cannot be drawn is refused, with the cure", () => {
  const table = tableOf("name y", ["a", 1], ["a", 2]);
  expect(() => plotFrame(table, { y: "z" })).toThrow('no column "z". It has name, y.');
  expect(() => plotFrame(table, { kind: "bar" })).toThrow("Group the frame first");
});

test("plotly's own figure keeps typed arrays, columns and bare titles", () => {
  const data = [{ x: Float64Array.of(1, 2), y: runsFrame(results).head(2).column("steps") }];
  expect(fromPlotly({ data, layout: { title: "T", xaxis: { title: "X" } } })).toMatchObject({
    title: "T",
    data: [{ x: [1, 2], y: [200, 200] }],
    layout: { xaxis: { title: { text: "X" } } },
  });
});
