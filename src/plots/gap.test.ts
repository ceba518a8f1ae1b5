import { expect, test } from "vitest";
import { InputError } from "../core/errors";
import type { Comparison } from "../stats/types";
import { syntheticResults } from "../store/testing/synthetic";
import { compareStudy } from "../verdict/study";
import { plotFinalGaps, plotGap } from "./gap";
import { rankingTable } from "./ranking";
import { traces } from "./testing/figures";
import { plotTradeoff } from "./tradeoff";

const results = syntheticResults({ repeats: 3, newWeights: 3 });
const verdict = compareStudy(results)[0] as Comparison;
const near = (values: (number | null)[]) => values.map((value) => expect.closeTo(value as number, 7));

test("the main figure ends at the verdict's gap, intervals and yardsticks", () => {
  const { table } = plotGap(results);
  const { gap, ci90, ci95, yardsticks } = verdict;
  expect(table.rows.at(-1)).toEqual(
    near([300, gap, ...(ci90 ?? []), ...(ci95 ?? []), ...yardsticks.map(({ sd }) => sd)]),
  );
  expect(traces(plotGap(results), "mean paired gap")[0]?.y.at(-1)).toBeCloseTo(gap as number, 7);
});

test("it labels the margin and all three yardsticks, and frames them", () => {
  const figure = plotGap(results);
  expect(traces(figure).map(({ name }) => name)).toEqual(
    expect.arrayContaining([
      "90% interval",
      "±1 SD, the same seed repeated",
      "±1 SD, new weights only",
      "seed noise (±1 SD)",
    ]),
  );
  expect(figure.layout.shapes).toMatchObject([0.01, -0.01].map((y0) => ({ y0, name: "margin ±0.01" })));
  expect(figure.layout.yaxis?.range?.[1]).toBeGreaterThan(Math.max(0.01, verdict.seedNoise as number));
});

test("with one seed it draws no interval, and says that there is no yardstick", () => {
  const lone = syntheticResults({ seeds: 1 });
  const figure = plotGap(lone, { candidate: { ...(compareStudy(lone)[0] as Comparison), parting: null } });
  expect(traces(figure, "90% interval")).toEqual([]);
  expect(figure.caption).toMatch(/no interval.*undecided.*no seed noise/);
});

test("a comparison's warnings are drawn on its figures", () => {
  const wide = syntheticResults({ margin: 1 });
  const messages = compareStudy(wide)[0]?.warnings.map(({ message }) => message);
  expect(messages?.length).toBeGreaterThan(0);
  expect(plotGap(wide).warnings).toEqual(messages);
  expect(plotFinalGaps(wide).warnings).toEqual(messages);
});

test("a name that is no candidate is refused", () => {
  expect(() => plotGap(results, { candidate: "ref" })).toThrow(InputError);
});

test("each seed's gap is the difference of its two validation losses", () => {
  const loss = (label: string) =>
    results.runs.find((run) => run.label === label)?.val.values.at(-1) as number;
  const gaps = [0, 1, 2, 3, 4].map((seed) => loss(`flash_s${seed}`) - loss(`ref_s${seed}`));
  expect(traces(plotFinalGaps(results), "one seed")[0]?.x).toEqual(near(gaps));
});

test("arms are ranked by gap, and one that diverged on any seed is last, with none", () => {
  // Seed s diverges at step divergeAt + s, so only two of lucky's five do so within 300 steps.
  const arms = [
    { name: "ref" },
    { name: "lucky", gap: -1, divergeAt: 298 },
    { name: "bad", gap: 0.2 },
    { name: "good" },
  ];
  const mixed = syntheticResults({ arms });
  const { rows } = rankingTable(mixed).table;
  expect(rows.map(([arm]) => arm)).toEqual(["good", "bad", "lucky"]);
  expect(rankingTable(mixed).table.rows[2]?.slice(2, 5)).toEqual(["no", "diverged", "none"]);
  const figure = plotTradeoff(mixed);
  expect(figure.table.rows.map((row) => row.slice(0, 2))).toEqual([
    ["ref", 16],
    ["good", 7.125],
    ["bad", 7.125],
  ]);
  expect(figure.caption).toContain("Left out, having diverged or no gap: lucky.");
  expect(plotGap(mixed, { candidate: "lucky" }).warnings[0]).toBe(
    "lucky diverged in 2 of 5 runs (lucky_s0 and lucky_s1), so the gap is taken from 3 pairs.",
  );
});

test("among several arms, a warning says which it is about", () => {
  const arms = [{ name: "ref" }, { name: "flash" }, { name: "few", seeds: 3, failed: 0 }];
  expect(plotGap(syntheticResults({ arms }), { candidate: "few" }).warnings).toEqual([]);
  const uneven = syntheticResults({ arms: arms.with(2, { name: "few", seeds: 5, failed: 2 }) });
  const [own, more] = plotGap(uneven, { candidate: "few" }).warnings;
  expect(own).toMatch(/^2 runs of few did not finish/);
  expect(rankingTable(uneven).warnings).toEqual([`For few: ${own}`, `For few: ${more}`]);
  expect(plotTradeoff(uneven).warnings).toEqual([`For few: ${own}`, `For few: ${more}`]);
});

test("an arm judged against another candidate is ranked apart, and kept off the trade-off figure", () => {
  const chain = syntheticResults({
    arms: [{ name: "ref" }, { name: "flash" }, { name: "tweak", gap: -0.5 }],
  });
  chain.plan.arms[2] = { name: "tweak", reference: "flash" };
  expect(rankingTable(chain).table.rows.map(([arm]) => arm)).toEqual(["flash", "tweak"]);
  expect(plotTradeoff(chain).table.rows.map(([arm]) => arm)).toEqual(["ref", "flash"]);
  expect(plotTradeoff(chain).caption).toContain("against another candidate: tweak.");
});

test("costs that differ by little are drawn where they are", () => {
  const close = syntheticResults({ arms: [{ name: "ref" }, { name: "flash" }] });
  for (const probe of close.probes) probe.step_ms = probe.variant === "ref" ? 942 : 944;
  const drawn = traces(plotTradeoff(close, { against: "stepTime" })).flatMap(({ x }) => x);
  expect(new Set(drawn)).toEqual(new Set([942, 944]));
});

test("speeds are compared only within a launch: arms timed beside different runs are drawn as ratios", () => {
  const apart = syntheticResults({ arms: ["ref", "early", "late", "alone"].map((name) => ({ name })) });
  for (const run of apart.runs) {
    const isEarly = run.arm === "early" || run.label === "ref_s0";
    run.launch = run.arm === "alone" ? "third" : isEarly ? "first" : "second";
    run.costs.tokensPerSecond = (isEarly ? 1000 : 100) * ({ early: 0.5, late: 2 }[run.arm] ?? 1);
  }
  const { table, caption } = plotTradeoff(apart, { against: "speed" });
  expect(table.columns[1]).toBe("training speed, as a multiple of the reference's");
  const speeds = Object.fromEntries(table.rows.map((row) => row.slice(0, 2)));
  expect(speeds).toEqual({ ref: 1, early: 0.5, late: 2 });
  expect(caption).toContain("Left out, with no training speed to compare: alone.");
});
