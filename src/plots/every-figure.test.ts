import fc from "fast-check";
import { expect, test } from "vitest";
import type { Figure } from "../core/figure";
import type { Results } from "../core/results";
import { controlledStudy, sweep } from "../flashoptim/testing/studies";
import { syntheticResults } from "../store/testing/synthetic";
import { label } from "./marks";
import { everyFigure, traces } from "./testing/figures";

const charts = (results: Results) =>
  everyFigure(results).filter((shown): shown is Figure => shown.kind === "figure");

function expectSound(results: Results): void {
  for (const shown of everyFigure(results)) {
    const { title, caption, warnings, table } = shown;
    expect(caption, title).toMatch(/\.$/);
    expect([title, caption, ...warnings, ...table.rows.flat()].join(" ")).not.toMatch(
      /NaN|undefined|Infinity|\[object/,
    );
    expect(
      table.rows.every((row) => row.length === table.columns.length),
      title,
    ).toBe(true);
    JSON.stringify(shown, (key, value) => {
      if (typeof value === "number" && !Number.isFinite(value))
        throw new Error(`${title}: ${key} is ${value}`);
      return value;
    });
    if (shown.kind === "figure" && shown.data.length > 0) {
      expect(table.rows.length, title).toBeGreaterThan(0);
      expect(shown.layout.xaxis?.title?.text, title).toBeTruthy();
    }
  }
}

test("a full study draws every figure", () => {
  const results = { ...controlledStudy(), splitError: sweep() };
  const blank = charts(results).filter((figure) => figure.data.length === 0);
  expect(blank.map(({ title }) => title)).toEqual([
    "linear − ref: the gap against seed noise",
    "linear and ref: each run's validation loss",
    "The result against a tuned setting",
    "The gap at each scale",
  ]);
  expectSound(results);
});

test("with nothing run yet, each figure says what is missing", () => {
  const { plan } = syntheticResults();
  const results = { ...syntheticResults(), runs: [], probes: [], pending: plan.tasks };
  expect(charts(results).filter((figure) => figure.data.length > 0)).toEqual([]);
  expect(charts(results)[0]?.warnings[0]).toContain("Not yet run, 10 probes");
  expectSound(results);
});

test("any mix of healthy, diverged, failed and absent runs gives sound figures", () => {
  const arm = fc.record(
    {
      seeds: fc.integer({ min: 0, max: 3 }),
      failed: fc.nat(2),
      gap: fc.constantFrom(0, 0.5),
      divergeAt: fc.nat(50),
    },
    { requiredKeys: ["seeds"] },
  );
  const study = fc.record({
    arms: fc.array(arm, { maxLength: 3 }),
    probes: fc.boolean(),
    repeats: fc.nat(2),
    steps: fc.constantFrom(1, 60),
  });
  fc.assert(
    fc.property(study, ({ arms, ...options }) => {
      const named = arms.map((settings, place) => ({
        name: ["ref", "flash", "linear"][place] as string,
        ...settings,
      }));
      expectSound(syntheticResults({ ...options, arms: named }));
    }),
    { seed: 1, numRuns: 60 },
  );
});

test("an arm has one colour throughout, and no two arms share one", () => {
  const all = charts(controlledStudy()).flatMap((figure) => traces(figure));
  const colours = ["ref", "flash", "linear"].map((arm) => [
    ...new Set(
      all.filter(({ name }) => name === arm).map((trace) => trace.line?.color ?? trace.marker?.color),
    ),
  ]);
  expect(colours.map((own) => own.length)).toEqual([1, 1, 1]);
  expect(new Set(colours.flat()).size).toBe(3);
});

test("a name reaches plotly with no tag, entity, template or TeX left in it", () => {
  const name = "<b>%{x}$a$&mu;";
  expect(label(name)).toBe("&#60;b&#62;&#37;{x}&#36;a&#36;&#38;mu;");
  const results = syntheticResults({
    arms: [{ name: `${name}0` }, { name }, { name: `${name}linear`, divergeAt: 40 }],
  });
  for (const probe of results.probes) probe.variant = name;
  for (const { data, layout, title } of charts(results)) {
    // A legend group is a key, and is never drawn.
    const drawn = JSON.stringify({ data, layout }, (key, value) => (key === "legendgroup" ? null : value));
    expect(drawn, title).not.toContain(name);
  }
  expect(charts(results).flatMap(({ table }) => table.rows.flat())).toContain(name);
});

test("100 runs of 20,000 steps leave room for plotly in a report of 10 MB", () => {
  const arms = [
    { name: "ref", seeds: 40 },
    { name: "flash", seeds: 40 },
    { name: "linear", seeds: 20 },
  ];
  expect(JSON.stringify(everyFigure(syntheticResults({ arms, steps: 20_000 }))).length).toBeLessThan(3e6);
});
