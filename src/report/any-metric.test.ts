/** Studies of other things than an optimizer and a loss in nats, through every figure, frame and the report. */

import { expect, test } from "vitest";
import type { Figure } from "../core/figure";
import type { Results, Run } from "../core/results";
import { isBlank } from "../html/blocks";
import { finding } from "../notebook/findings";
import { curvesFrame, runsFrame } from "../notebook/frames";
import { plotCurves } from "../plots/curves";
import { plotFinalGaps, plotGap } from "../plots/gap";
import { rankingTable } from "../plots/ranking";
import { everyFigure } from "../plots/testing/figures";
import { plotTradeoff } from "../plots/tradeoff";
import { commandStudy } from "../stats/testing/commands";
import { syntheticResults } from "../store/testing/synthetic";
import { compareStudy } from "../verdict/study";
import { studyPage } from "./report";

const REF = [0.9, 0.91, 0.905, 0.895];
const accuracy = commandStudy(REF, [0.92, 0.931, 0.924, 0.916]);

function pageText(results: Results): string {
  const page = studyPage(results, compareStudy(results), [], ".");
  return page.slice(page.indexOf("<body>"), page.indexOf("<footer")).replace(/(<[^>]+>|\s)+/g, " ");
}

test("nothing drawn of an accuracy speaks of a loss, nats or lower being better", () => {
  const drawn = everyFigure(accuracy).filter((shown) => !isBlank(shown) && !shown.title.includes("claims"));
  expect(drawn.map(({ title }) => title)).toEqual([
    "Each run's val/acc",
    "lean − ref: the gap against seed noise",
    "lean − ref: each seed's final gap",
    "The arms, ranked by their answer and gap",
    "The gap against peak GPU memory",
    "The gap against wall time",
  ]);
  const frames = [runsFrame(accuracy), curvesFrame(accuracy)].map(({ columns }) => columns);
  const words = JSON.stringify([drawn, frames, finding(accuracy, "quality"), pageText(accuracy)]);
  expect(words).not.toMatch(/loss|nats|lower|tokens/i);
  expect(plotFinalGaps(accuracy).caption).toContain("higher is better");
  expect(plotGap(accuracy).layout.yaxis?.title?.text).toBe("gap in val/acc");
});

test("a command's report and frame give its variables, time and peaks, and its findings leave the rest out", () => {
  expect(pageText(accuracy)).toMatch(
    /ref : width 64 lean width 32 yes better .* 50% less peak GPU memory.* less time wall clock \(95%/,
  );
  expect(runsFrame(accuracy).loc({ columns: ["seed", "val/acc", "wall_s", "var_width"] }).values[5]).toEqual([
    1, 0.931, 33, 32,
  ]);
  expect((["memory", "companding", "paper"] as const).map((topic) => finding(accuracy, topic))).toEqual([
    null,
    null,
    null,
  ]);
  expect(finding(accuracy, "ranking")).toMatch(
    /^Only lean is shown to be no worse than ref \(memory: 50% less peak GPU memory, the same peak CPU memory; speed: \d+% less time\)/,
  );
});

test("a ranking goes by answer, then by the metric's direction", () => {
  const [comparison] = compareStudy(accuracy);
  const comparisons = (
    [
      ["low", 0.01, "yes"],
      ["noisy", 0.5, "undecided"],
      ["high", 0.03, "yes"],
    ] as const
  ).flatMap(([candidate, gap, answer]) => (comparison ? { ...comparison, candidate, gap, answer } : []));
  expect(rankingTable(accuracy, { comparisons }).table.rows.map(([arm]) => arm)).toEqual([
    "high",
    "low",
    "noisy",
  ]);
});

test("a command's diverged run is named, and the gap's count leaves it out", () => {
  const results = commandStudy(REF, [0.92, Number.NaN, 0.924, 0.916]);
  const figures: Figure[] = [plotGap(results), plotFinalGaps(results)];
  for (const { caption, warnings } of figures) {
    expect(caption).toContain("3 pairs");
    expect(warnings[0]).toContain("(lean_s1)");
  }
  expect(plotCurves(results).caption).toContain("Diverged: lean_s1");
  expect(runsFrame(results).column("diverged").values.filter(Boolean)).toHaveLength(1);
  expect(pageText(results)).not.toContain("4 pairs");
});

test("arms of different lengths are drawn at their own ends, with no warning", () => {
  const results = syntheticResults({ arms: [{ name: "ref" }, { name: "short" }] });
  for (const task of results.plan.tasks)
    if (task.kind === "run" && task.arm === "short") task.recipe.steps = 200;
  const cut = ({ steps, values }: Run["val"]) => {
    const end = steps.indexOf(200) + 1;
    return { steps: steps.slice(0, end), values: values.slice(0, end) };
  };
  for (const run of results.runs.filter(({ arm }) => arm === "short"))
    Object.assign(run, { plannedSteps: 200, train: cut(run.train), val: cut(run.val) });
  expect(plotFinalGaps(results).caption).toContain("each arm's last step (200 against 300)");
  expect(
    [plotCurves(results), rankingTable(results), plotTradeoff(results)].flatMap(({ warnings }) => warnings),
  ).toEqual([]);
  expect(plotGap(results).title).toContain("against seed noise");
  expect(plotGap(results).data).not.toEqual([]);
  expect(pageText(results)).toMatch(/of 200 or 300 steps.*steps 200/);
});
