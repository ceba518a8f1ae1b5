import fc from "fast-check";
import { expect, test } from "vitest";
import { metricNamed } from "../core/metric";
import { gapOverSteps, yardsticksOverSteps } from "../stats/curves";
import { finals, points, runOf } from "../stats/testing/runs";
import { compareRuns } from "./compare";
import { formatComparison } from "./text";

const SETTINGS = { seed: 1, numRuns: 60 };
const losses = fc.array(
  fc.integer({ min: 30_000, max: 30_400 }).map((loss) => loss / 1e4),
  { minLength: 2, maxLength: 8 },
);

function expectStrictJson(value: unknown): void {
  const text = JSON.stringify(value, (key, item) => {
    if (item === undefined || (typeof item === "number" && !Number.isFinite(item)))
      throw new Error(`${key}: ${item}`);
    return item;
  });
  expect(text).not.toMatch(/NaN|Infinity|∞|undefined/);
}

test("any numbers at all give a verdict in strict JSON", () => {
  const any = fc.array(fc.oneof(fc.double(), fc.constantFrom(0, 3, 5e-324, 9e99)), { maxLength: 4 });
  const margins = fc.double({ min: 1e-300, max: 1e300, noNaN: true });
  const holds = fc.property(any, any, margins, fc.boolean(), (reference, candidate, margin, pair) => {
    const paired = pair && reference.length === candidate.length;
    expectStrictJson(compareRuns(finals(reference), finals(candidate), { margin, paired }));
  });
  fc.assert(holds, { ...SETTINGS, numRuns: 500 });
});

test("any ragged curves give a verdict, and a gap curve that ends on it", () => {
  const value = fc.oneof(
    { weight: 40, arbitrary: fc.double({ min: 3, max: 4, noNaN: true }) },
    fc.constant(Number.NaN),
  );
  const series = fc
    .uniqueArray(fc.tuple(fc.constantFrom(0, 50, 100, 250, 400), value), {
      selector: ([step]) => step,
      maxLength: 5,
    })
    .map((pairs) => points(...pairs.sort(([a], [b]) => a - b)));
  const arm = (name: string) =>
    fc
      .array(fc.record({ train: series, val: series, lr: series }), { maxLength: 3 })
      .map((runs) => runs.map((curves, seed) => runOf(`${name}_s${seed}`, curves)));
  const holds = fc.property(arm("ref"), arm("flash"), (reference, candidate) => {
    const found = compareRuns(reference, candidate);
    const runs = [...reference, ...candidate];
    const curve = gapOverSteps(found, runs);
    expectStrictJson([found, curve, yardsticksOverSteps(found, runs), formatComparison(found)]);
    if (found.gap !== null && found.step !== null) expect(curve.at(-1)?.gap).toBeCloseTo(found.gap, 12);
  });
  fc.assert(holds, { ...SETTINGS, numRuns: 500 });
});

test("swapping the sides mirrors the result", () => {
  const mirror: Record<string, string> = { worse: "better", better: "worse" };
  const holds = fc.property(losses, losses, (a, b) => {
    const [forward, backward] = [compareRuns(finals(a), finals(b)), compareRuns(finals(b), finals(a))];
    expect(backward.verdict).toBe(mirror[forward.verdict] ?? forward.verdict);
    expect(backward.ci90?.[0]).toBeCloseTo(-(forward.ci90?.[1] ?? Number.NaN), 12);
    expect(backward.p).toBeCloseTo(forward.p ?? Number.NaN, 12);
  });
  fc.assert(holds, SETTINGS);
});

test("negating the values and the direction changes no answer", () => {
  const judged = metricNamed("reward");
  const holds = fc.property(losses, losses, (a, b) => {
    const negated = (values: number[]) => finals(values.map((value) => -value));
    const { answer, verdict, p } = compareRuns(finals(a), finals(b), { margin: 0.01 });
    expect(compareRuns(negated(a), negated(b), { margin: 0.01, judged })).toMatchObject({
      answer,
      verdict,
      p,
    });
  });
  fc.assert(holds, { ...SETTINGS, numRuns: 30 });
});

test("the unit of loss and the order of the runs do not matter", () => {
  const holds = fc.property(losses, losses, (a, b) => {
    const scale = (values: number[]) => finals(values.map((loss) => loss * 1024).reverse());
    const plain = compareRuns(finals(a), finals(b), { margin: 0.01005 });
    const scaled = compareRuns(scale(a), scale(b), { margin: 0.01005 * 1024 });
    expect(scaled).toMatchObject({ verdict: plain.verdict, seedsNeeded: plain.seedsNeeded });
  });
  fc.assert(holds, SETTINGS);
});

test("the intervals nest, and agree with p and with the verdict", () => {
  const holds = fc.property(losses, losses, (a, b) => {
    const { ci90, ci95, gap, p, verdict, answer } = compareRuns(finals(a), finals(b));
    if (!ci90 || !ci95 || gap === null || p === null) throw new Error("no test was made");
    const nested = [ci95[0], ci90[0], gap, ci90[1], ci95[1]];
    expect(nested).toEqual(nested.toSorted((x, y) => x - y));
    expect(p < 0.05).toBe(ci95[0] > 0 || ci95[1] < 0);
    if (verdict === "equivalent" || verdict === "better") expect(answer).toBe("yes");
    if (answer === "no") expect(verdict).toBe("worse");
  });
  fc.assert(holds, SETTINGS);
});
