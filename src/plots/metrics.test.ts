import { expect, test } from "vitest";
import { metricNamed } from "../core/metric";
import type { Run } from "../core/results";
import { curvesFrame, runsFrame } from "../notebook/frames";
import { syntheticResults } from "../store/testing/synthetic";
import { compareStudy } from "../verdict/study";
import { plotCurves } from "./curves";
import { plotFinalGaps, plotGap } from "./gap";
import { rankingTable } from "./ranking";
import { plotTradeoff } from "./tradeoff";

const arms = [{ name: "ref" }, { name: "flash" }];
const results = syntheticResults({ arms });
const metric = "accuracy";
results.plan.metrics.push({ ...metricNamed(metric), margin: 0.01 });
for (const run of results.runs) {
  const values = run.val.values.map((loss) => 1 / loss - (run.arm === "flash" ? 0.05 : 0));
  run.metrics[metric] = { steps: run.val.steps, values };
}
const [loss, accuracy] = compareStudy(results).map(({ gap }) => expect.closeTo(gap as number, 6));

test("a figure draws the first metric, or the one that it is asked for", () => {
  expect(plotGap(results).table.rows.at(-1)?.[1]).toEqual(loss);
  expect(plotGap(results, { metric }).table.rows.at(-1)?.[1]).toEqual(accuracy);
  expect(plotFinalGaps(results, { metric }).title).toBe("flash − ref in accuracy: each seed's final gap");
  expect(plotTradeoff(results).table.rows.map((row) => row[2])).toEqual([0, loss]);
  expect(plotTradeoff(results, { metric }).table.rows.map((row) => row[2])).toEqual([0, accuracy]);
  const [label, step, value] = plotCurves(results, { metric }).table.rows[0] ?? [];
  const { steps, values } = results.runs[0]?.metrics[metric] ?? {};
  expect([label, step, value]).toEqual(["ref_s0", steps?.[0], expect.closeTo(Number(values?.[0]), 6)]);
  for (const draw of [plotGap, plotCurves, plotTradeoff, rankingTable])
    expect(() => draw(results, { metric: "acuracy" })).toThrow('no metric "acuracy"');
});

test("the ranking and the frames show every metric", () => {
  expect(rankingTable(results).table.rows.map((row) => row.slice(2, 4))).toEqual([
    [expect.stringContaining("validation loss"), compareStudy(results)[0]?.answer],
    ["accuracy, higher is better", "no"],
  ]);
  const runs = runsFrame(results);
  expect([runs.gap.mean(), runs.gap_accuracy.mean()]).toEqual([loss, accuracy]);
  expect(curvesFrame(results).accuracy.values.at(-1)).toBe(runs.accuracy.values.at(-1));
});

test("one run a side is drawn with the step at which the two part", () => {
  const lone = syntheticResults({ arms, seeds: 1 });
  const [ref, flash] = lone.runs as [Run, Run];
  flash.train.values.set(ref.train.values.map((value, at) => value + (at >= 7 ? 0.25 : 0)));
  const { title, layout, table } = plotGap(lone);
  expect(title).toBe("flash − ref: the runs part at step 7");
  expect(layout.shapes).toMatchObject([{ x0: 7 }]);
  expect(table.rows.slice(6, 8)).toEqual([
    [6, 0],
    [7, 0.25],
  ]);
});

test("no figure says which way is better where nobody did", () => {
  const unclear = syntheticResults({ arms });
  unclear.plan.metrics = [{ ...metricNamed("quality"), margin: 0.01 }];
  for (const run of unclear.runs) run.metrics.quality = run.val;
  for (const draw of [plotGap, plotFinalGaps, plotTradeoff])
    expect(draw(unclear).caption).toContain("nobody said which way is better");
  expect(rankingTable(unclear).caption).not.toContain("is better");
});
