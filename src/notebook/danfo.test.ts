import { readFileSync } from "node:fs";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { packagePath } from "../core/paths";
import { loadResults } from "../store/load";
import { type DataFrame, runsFrame, tableFrame } from "./frames";

type Row = { id: number; a: string; b: string; x: number };
type Step = [name: string, onFrame: (frame: DataFrame) => DataFrame, onRows: (rows: Row[]) => Row[]];

const COLUMNS = ["id", "a", "b", "x"] as const;
const cells = (rows: Row[]) => rows.map((row) => COLUMNS.map((column) => row[column]));
const frameOf = (rows: Row[]) => tableFrame({ columns: [...COLUMNS], rows: cells(rows) });
const has = ({ x }: Row) => !Number.isNaN(x);

const someRows = fc
  .array(
    fc.record({
      a: fc.constantFrom("p", "p-q", "30M"),
      b: fc.constantFrom("r", "q-r"),
      x: fc.constantFrom(Number.NaN, -1.5, 0, 1e-7, 2, 10),
    }),
    { minLength: 1, maxLength: 12 },
  )
  .map((rows) => rows.map((row, id) => ({ id, ...row })));

function sortedBy(column: "a" | "x" | "id", ascending: boolean): Step {
  const order = (p: Row, q: Row) =>
    (Number(p[column] > q[column]) - Number(p[column] < q[column])) * (ascending ? 1 : -1);
  const isThere = (row: Row) => column !== "x" || has(row);
  return [
    `sort by ${column}, ${ascending}`,
    (frame) => frame.sortValues(column, { ascending }),
    (rows) => [...rows.filter(isThere).sort(order), ...rows.filter((row) => !isThere(row))],
  ];
}

/** `whole` is the frame that the chain began with: a mask made from it must go by label. */
const stepsOn = (whole: DataFrame): Step[] => [
  ["query", (f) => f.query(f.a.ne("p")), (rows) => rows.filter(({ a }) => a !== "p")],
  ["iloc(mask)", (f) => f.iloc({ rows: f.x.lt(5) }), (rows) => rows.filter(({ x }) => x < 5)],
  ["iloc(array)", (f) => f.iloc({ rows: f.b.eq("r").values }), (rows) => rows.filter(({ b }) => b === "r")],
  ["text", (f) => f.query(f.a.str.includes("p")), (rows) => rows.filter(({ a }) => a.includes("p"))],
  ["arithmetic", (f) => f.query(f.id.add(1).gt(2)), (rows) => rows.filter(({ id }) => id > 1)],
  ["the first frame's mask", (f) => f.query(whole.id.ne(2)), (rows) => rows.filter(({ id }) => id !== 2)],
  ["loc(mask)", (f) => f.loc({ rows: whole.id.ne(3) }), (rows) => rows.filter(({ id }) => id !== 3)],
  [
    "or",
    (f) => f.query(f.x.isNa().or(whole.id.gt(1))),
    (rows) => rows.filter((row) => !has(row) || row.id > 1),
  ],
  ["two columns", (f) => f.query(f.id.sub(whole.id).eq(0).and(f.id.eq(whole.id))), (rows) => rows],
  ["head", (f) => f.head(6), (rows) => rows.slice(0, 6)],
  ["tail", (f) => f.tail(5), (rows) => rows.slice(-5)],
  ["dropNa", (f) => f.dropNa(), (rows) => rows.filter(has)],
  [
    "fillNa",
    (f) => f.fillNa([7], { columns: ["x"] }),
    (rows) => rows.map((row) => (has(row) ? row : { ...row, x: 7 })),
  ],
  [
    "addColumn",
    (f) =>
      f
        .drop({ columns: ["id"] })
        .addColumn("id", whole.id)
        .loc({ columns: [...COLUMNS] }),
    (rows) => rows,
  ],
  ...(["a", "x", "id"] as const).flatMap((column) => [sortedBy(column, true), sortedBy(column, false)]),
];

function summary(rows: Row[]) {
  const xs = rows
    .filter(has)
    .map(({ x }) => x)
    .sort((p, q) => p - q);
  const mean = xs.reduce((sum, x) => sum + x, 0) / xs.length;
  const variance =
    xs.length < 2 ? Number.NaN : xs.reduce((sum, x) => sum + (x - mean) ** 2, 0) / (xs.length - 1);
  const median = (Number(xs[(xs.length - 1) >> 1]) + Number(xs[xs.length >> 1])) / 2;
  return [xs.length, mean, Math.sqrt(variance), Number(xs[0]), median, Number(xs.at(-1)), variance];
}
const near = (values: number[]) =>
  values.map((value) => (Number.isNaN(value) ? value : expect.closeTo(value, 9)));

test("everyday operations, chained at random, agree with plain arrays", () => {
  const property = fc.property(someRows, fc.array(fc.nat(), { maxLength: 5 }), (start, choices) => {
    const whole = frameOf(start);
    const steps = stepsOn(whole);
    let [frame, rows]: [DataFrame, Row[]] = [whole, start];
    for (const choice of choices) {
      const [name, onFrame, onRows] = steps[choice % steps.length] as Step;
      [frame, rows] = [onFrame(frame), onRows(rows)];
      expect(frame.values, name).toEqual(cells(rows));
      expect(frame.index, name).toEqual(rows.map(({ id }) => id));
    }
    expect(whole.values).toEqual(cells(start));
    expect(frame.describe().x.values).toEqual(near(summary(rows)));
    expect(frame.x.sortValues().index).toEqual(sortedBy("x", true)[2](rows).map(({ id }) => id));

    const groups = frame
      .groupby(["a", "b"])
      .agg({ x: ["count", "mean", "std", "min", "median", "max", "var"] });
    expect(groups.shape[0]).toBe(new Set(rows.map(({ a, b }) => `${a} ${b}`)).size);
    for (const [a, b, ...figures] of groups.values as unknown[][]) {
      expect(figures).toEqual(near(summary(rows.filter((row) => row.a === a && row.b === b))));
    }
    const counts = frame.a.valueCounts();
    expect(counts.values).toEqual(
      counts.index.map((name: string) => rows.filter(({ a }) => a === name).length),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
});

let runs: DataFrame;
beforeAll(async () => {
  runs = runsFrame(await loadResults(packagePath("data/h100-wikipedia")));
});

test("a second filter, and a sample, take rows of the first", async () => {
  const seeds = runs.query(runs.role.eq("seed"));
  const flash = seeds.query(seeds.arm.eq("flash"));
  expect(flash.arm.values).toEqual(new Array(10).fill("flash"));
  expect((await flash.sample(4)).arm.values).toEqual(new Array(4).fill("flash"));
  expect(() => runs.query(flash.gap.lt(0))).toThrow("The mask has 10 values");
});

test("a group's mean leaves out the columns of text", () => {
  const { columns } = runs.groupby(["arm"]).mean();
  expect(columns).toContain("gap_mean");
  expect(columns).not.toContain("run_mean");
});

test("the types, which Tab reads, have no internals and keep a filtered frame's columns", () => {
  const types = readFileSync(packagePath("dist/vendor/danfo/danfojs-base/core/frame.d.ts"), "utf8");
  expect(types).not.toContain("$getColumnData");
  expect(types).toMatch(/ query\([^()]*\): this;/);
});

test.each<(frame: DataFrame) => unknown>([
  (frame) => frame.groupby(["amr"]),
  (frame) => frame.groupby(["arm"]).col(["amr"]),
  (frame) => frame.groupby(["arm"]).agg({ amr: "mean" }),
  (frame) => frame.sortValues("amr"),
  (frame) => frame.loc({ columns: ["amr"] }),
  (frame) => frame.drop({ columns: ["amr"] }),
  (frame) => frame.rename({ amr: "x" }),
  (frame) => frame.at(0, "amr"),
  (frame) => frame.column("amr"),
  (frame) => frame.amr,
])("a mistyped column is named, with the real ones: %s", (use) => {
  expect(() => use(runs)).toThrow('no column "amr". It has run, arm, role');
});
