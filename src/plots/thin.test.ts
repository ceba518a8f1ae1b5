import fc from "fast-check";
import { expect, test } from "vitest";
import { thin } from "./thin";

const SEEDED = { seed: 1, numRuns: 200 };
const value = fc.oneof(
  { weight: 30, arbitrary: fc.double({ noNaN: true, min: -1e9, max: 1e9 }) },
  fc.constantFrom(Number.NaN, Infinity),
);
const curve = fc
  .array(value, { minLength: 1, maxLength: 400, size: "max" })
  .map((values) => Float64Array.from(values));
const budget = fc.integer({ min: 4, max: 60 });

test("a thinned curve is a rising choice of places, within budget, with both ends", () => {
  fc.assert(
    fc.property(curve, budget, fc.boolean(), (values, most, logSteps) => {
      const places = thin(values, most, logSteps);
      expect(places.length).toBeLessThanOrEqual(most);
      expect(places).toEqual([...new Set(places)].sort((a, b) => a - b));
      expect([places[0], places.at(-1)]).toEqual([0, values.length - 1]);
    }),
    SEEDED,
  );
});

test("it keeps the highest value, and a break where a value is not finite", () => {
  const highest = (values: number[]) => Math.max(...values.filter(Number.isFinite)) + 0;
  fc.assert(
    fc.property(curve, budget, fc.boolean(), (values, most, logSteps) => {
      const kept = thin(values, most, logSteps).map((place) => values[place] as number);
      expect(highest(kept)).toBe(highest([...values]));
      expect(kept.every(Number.isFinite)).toBe(values.every(Number.isFinite));
    }),
    SEEDED,
  );
});

test("spikes of one step survive in a long falling curve, though they are lower than its start", () => {
  const values = Float64Array.from({ length: 20_000 }, (_, step) => 10 - step / 4000);
  const spikes = [7001, 12_345, 19_998];
  for (const step of spikes) values[step] = 9;
  expect(thin(values, 160)).toEqual(expect.arrayContaining(spikes));
});

test("for a logarithmic axis, the first steps all stay", () => {
  const values = Float64Array.from({ length: 20_000 }, (_, step) => 10 - step / 4000);
  expect(thin(values, 1000, true).slice(0, 50)).toEqual([...Array(50).keys()]);
});
