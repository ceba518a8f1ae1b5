/** Studies that tune, stop early and have scales, through the figures, frames and the report. */

import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import type { CommandTask } from "../core/plan";
import type { Results } from "../core/results";
import { loadStudy } from "../design/load";
import { savePlanned } from "../design/planning";
import { finish, makeStudy, open, workOf, writeCommandResult } from "../design/testing/studies";
import { claimsTable } from "../flashoptim/claims";
import { finding } from "../notebook/findings";
import { curvesFrame, runsFrame } from "../notebook/frames";
import { plotCurves } from "../plots/curves";
import { plotFinalGaps, plotGap } from "../plots/gap";
import { rankingTable } from "../plots/ranking";
import { plotScales } from "../plots/scales";
import { traces } from "../plots/testing/figures";
import { plotTradeoff } from "../plots/tradeoff";
import { plotTuning, tuningTable } from "../plots/tuning";
import { summarizeSavings } from "../stats/savings";
import { syntheticResults } from "../store/testing/synthetic";
import { scratchFolder, write } from "../testing/scratch";
import { compareStudy } from "../verdict/study";
import { pullRequestTable } from "./pull-request";
import { studyPage } from "./report";

const folder = scratchFolder();
let results: Results;

/** Made up: `b` is 0.5 better at width 1, and 0.5 worse at width 2. Both are best at an lr of 0.02. */
beforeAll(async () => {
  const settings = {
    command: ["train", "{arm}", "{seed}", "{lr}", "{width}"],
    arms: ["a", "b"],
    vars: { width: 1 },
    tune: { lr: [0.01, 0.02, 0.04] },
    seeds: { until: "decided", max: 12, step: 6 },
    scales: [{ name: "small" }, { name: "large", vars: { width: 2 } }],
  };
  write(join(folder, "study.json"), JSON.stringify(settings));
  for (let work = await workOf(folder); work.missing.length > 0; work = await workOf(folder)) {
    await savePlanned(open(folder), work);
    for (const task of work.missing as CommandTask[]) {
      const [seed = 0, lr = 0, width = 0] = task.command.slice(2).map(Number);
      const gap = task.arm === "b" ? width - 1.5 + ([0.15, -0.15][seed] ?? 0) : 0;
      const mistuned = lr === 0.04 ? 0.005 : lr === 0.01 ? 0.3 : 0;
      writeCommandResult(folder, task, { val_loss: 3 + 0.02 * Math.sin(seed) + gap + mistuned });
    }
  }
  results = await loadStudy(open(folder));
});

test("a figure draws one scale's runs, and names that scale", () => {
  const last = (scale?: string) => plotGap(results, { scale }).table.rows.at(-1)?.[1];
  expect([last(), last("large")]).toEqual([expect.closeTo(-0.5, 2), expect.closeTo(0.5, 2)]);
  const curves = plotCurves(results, { scale: "large" });
  expect(curves.title).toBe("Each run's validation loss at large");
  expect(curves.table.rows.filter(([run]) => !String(run).startsWith("large_"))).toEqual([]);
  expect(plotTradeoff(results, { scale: "large" }).table.rows.map(([arm, , gap]) => [arm, gap])).toEqual([
    ["a", 0],
    ["b", expect.closeTo(0.5, 2)],
  ]);
  expect(() => plotCurves(results, { scale: "huge" })).toThrow('no scale "huge"');
});

test("tables, frames and the report have every scale, by name", () => {
  const comparisons = compareStudy(results);
  expect(rankingTable(results).table.rows.map((row) => row.slice(2, 4))).toEqual([
    ["small", "yes"],
    ["large", "no"],
  ]);
  expect(plotScales(results).table.rows.map((row) => row.slice(0, 5))).toEqual([
    ["small", 1, "b", "a", "yes"],
    ["large", 2, "b", "a", "no"],
  ]);
  expect(pullRequestTable(comparisons, summarizeSavings(results), [])).toContain(
    "| `b` | `a` | `large` | **no**",
  );
  expect(
    runsFrame(results)
      .loc({ columns: ["scale", "var_width"] })
      .values.map(String),
  ).toEqual(results.runs.map(({ scale }) => `${scale},${scale === "small" ? 1 : 2}`));
  const means = runsFrame(results).groupby(["arm"]).agg({ gap: "mean" }).values;
  for (const { scale, gap } of comparisons)
    expect(means).toContainEqual([`b at ${scale}`, expect.closeTo(gap ?? Number.NaN, 6)]);
  expect(curvesFrame(results).columns).toContain("scale");
  expect(finding(results, "scales")).toMatch(/^The scales disagree/);
  const page = studyPage(results, comparisons, [], folder);
  expect(page).toContain("b is no worse than a at 1 of 2 scales and worse at 1.");
  expect(page).toContain("<b>b</b>: lr 0.02 (tuned); against <b>a</b>");
  expect(page).toContain("large <small>width 2</small>");
  expect(plotScales(results, { against: "size" }).data).toEqual([]);
});

test("runs past the stopping point are drawn apart, and are not in the mean", () => {
  const { pairs, past } = compareStudy(results)[0]?.sequential ?? { pairs: 0, past: [] };
  expect(past.length).toBeGreaterThan(0);
  const figure = plotFinalGaps(results);
  expect(traces(figure, "one seed")[0]?.x).toHaveLength(pairs);
  expect(traces(figure, "past the stopping point")[0]?.x).toEqual(past.map(() => expect.closeTo(-0.5, 2)));
  expect(plotCurves(results).caption).toContain("past the stopping point");
  expect(runsFrame(results).column("past_stop").values.filter(Boolean)).toHaveLength(2 * past.length);
});

test.each([
  ["lower", [3.1, 3, 9], [3, 3.3]],
  ["higher", [8.9, 9, 3], [8.7, 9]],
] as const)(
  "a far worse result does not flatten the tuning figure, where %s is better",
  (better, scores, kept) => {
    const plan = structuredClone(results.plan);
    plan.metrics = [{ name: "score", better, unit: null, assumed: false, margin: 0.01 }];
    for (const { tuning = [] } of plan.arms)
      for (const [at, row] of tuning.flatMap(({ tried }) => tried).entries()) row.result = scores[at] ?? null;
    const { layout, caption, table } = plotTuning({ ...results, plan });
    expect(layout.yaxis?.range).toEqual(kept.map((end) => expect.closeTo(end, 1)));
    expect(caption).toContain("beyond the axis");
    expect(table.rows.slice(0, 3).map((row) => row[2])).toEqual(scores);
    expect(plotTuning(results).layout.yaxis?.range).toBeUndefined();
  },
);

test("tuning is drawn for each arm, with its best value and how wide the good range is", () => {
  const figure = plotTuning(results, { scale: "large" });
  expect(
    traces(figure, "b")
      .slice(0, 2)
      .map(({ x }) => x),
  ).toEqual([[0.01, 0.02, 0.04], [0.02]]);
  expect(tuningTable(results).table.rows.at(-1)).toEqual([
    "b at large",
    "lr 0.02",
    "0.02 to 0.04",
    "3 of 3",
    "within noise of a neighbour",
  ]);
  expect(() => plotTuning(results, { setting: "width" })).toThrow('no tuned setting "width"');
  expect(finding(results, "tuning")).toMatch(/^Yes: each arm had its reference.s budget for lr/);
});

test("a value that has yet to run does not count as tried, and one that diverged does", () => {
  const plan = structuredClone(results.plan);
  for (const search of plan.arms.flatMap(({ tuning = [] }) => tuning)) {
    const tried = search.tried.map((row, at) =>
      at === 0 ? row : { ...row, result: null, diverged: at === 1 },
    );
    Object.assign(search, { tried, best: null, done: false });
  }
  expect(tuningTable({ ...results, plan }).table.rows[0]?.[3]).toBe("2 of 3");
});

test("a study with neither has nothing to say of them", () => {
  expect([finding(syntheticResults(), "tuning"), finding(syntheticResults(), "scales")]).toEqual([
    null,
    null,
  ]);
});

test("built-in scales are drawn against what tells them apart, and each has its row of the paper's quality claim", async () => {
  const dir = makeStudy({ scales: [{ name: "b2" }, { name: "b4", recipe: { batch: 4, steps: 6 } }] });
  await finish(dir);
  const study = await loadStudy(open(dir));
  for (const { val, plannedSteps } of study.runs) val.steps[val.steps.length - 1] = plannedSteps ?? 0;
  const figure = plotScales(study);
  expect(figure.title).toBe("The gap against batch size");
  expect(figure.table.rows.map((row) => row.slice(0, 2))).toEqual([
    ["b2", 32],
    ["b4", 64],
  ]);
  expect(
    claimsTable(study).table.rows.filter(([claim]) => String(claim).startsWith("Flash AdamW")),
  ).toHaveLength(2);
});
