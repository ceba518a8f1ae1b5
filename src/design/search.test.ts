import fc from "fast-check";
import { expect, test } from "vitest";
import { AUTO_BUDGET, type Range, searchAuto, searchGrid } from "./search";

const FREE: Range = { start: 1, snap: (value) => value };

/** Runs the search a round at a time, as a study does. */
function runToEnd(truth: (value: number) => number, range = FREE) {
  const known = new Map<number, number>();
  for (;;) {
    const found = searchAuto(range, (value) => known.get(value));
    expect(found.values).toEqual(expect.arrayContaining([...known.keys()]));
    if (found.done) return found;
    for (const value of found.values) known.set(value, truth(value));
  }
}

test("a bowl's bottom is found within a quarter of a doubling, with a worse value on each side", () => {
  const finds = (bottom: number) => {
    const { best, values, atEdge } = runToEnd((value) => Math.abs(Math.log2(value) - bottom));
    expect(Math.abs(Math.log2(best ?? 0) - bottom)).toBeLessThan(0.26);
    expect([atEdge, values.length <= AUTO_BUDGET]).toEqual([false, true]);
  };
  fc.assert(fc.property(fc.double({ min: -5.4, max: 5.4, noNaN: true }), finds), { seed: 1 });
});

test("it backs away from divergence, and gives no best if it never ends", () => {
  expect(runToEnd((value) => (value > 0.2 ? Infinity : -value)).best).toBe(0.177);
  expect(runToEnd(() => Infinity)).toMatchObject({ done: true, best: null });
});

test("a best value at the budget's or the setting's limit is at the edge", () => {
  expect(runToEnd((value) => -value)).toMatchObject({ best: 64, atEdge: true });
  const share: Range = { start: 0.4, snap: (value) => (value <= 1 ? value : null) };
  expect(runToEnd((value) => -value, share)).toMatchObject({ best: 0.8, atEdge: true });
  expect(searchGrid([3, 1, 2], (value) => value)).toEqual({
    values: [1, 2, 3],
    done: true,
    best: 1,
    atEdge: true,
  });
});

test("a setting that changes nothing keeps its value", () => {
  expect(runToEnd(() => 3)).toMatchObject({ best: 1, atEdge: false, values: { length: 5 } });
});
