import { expect, test } from "vitest";
import { metricNamed } from "../core/metric";
import type { Run } from "../core/results";
import { compareRuns } from "../verdict/compare";
import { seededRandom } from "./random";
import { between } from "./series";
import { finals, runOf, seriesOf } from "./testing/runs";

/** Straight lines to step 1,000 that pass 3 at these steps. */
function passing(arm: string, steps: number[], sign = 1): Run[] {
  return steps.map((at, seed) =>
    runOf(`${arm}_s${seed}`, { val: seriesOf(11, (step) => 3 + (sign * (at - step)) / 500, 100) }),
  );
}

const REFERENCE = [790, 800, 810];

test("the gap is in steps, between evaluations, in either direction of the metric", () => {
  for (const [name, sign] of [
    ["val_loss", 1],
    ["reward", -1],
  ] as const) {
    const options = { target: 3, judged: metricNamed(name) };
    const found = compareRuns(passing("ref", REFERENCE, sign), passing("x", [630, 655, 665], sign), options);
    expect(found).toMatchObject({
      answer: "yes",
      verdict: "better",
      unit: "steps",
      margin: 16,
      gapInPerplexity: null,
    });
    expect(found.pairs.map(({ gap }) => Math.round(gap))).toEqual([-160, -145, -145]);
    expect(found.target?.reached.candidate).toBeCloseTo(650, 9);
  }
});

test("a run that falls short still counts if the mean curve gets there", () => {
  const found = compareRuns(passing("ref", REFERENCE), passing("x", [940, 970, 1030]), { target: 3 });
  expect(found).toMatchObject({ answer: "no", nUsed: { candidate: 3 } });
  expect(found.gap).toBeCloseTo(180, 9);
});

test("runs that each stop at the target are read at their own steps", () => {
  const stopped = passing("x", [450, 650, 850]).map((run, at) => ({
    ...run,
    val: between(run.val, -1, 500 + 200 * at),
  }));
  expect(compareRuns(passing("ref", REFERENCE), stopped, { target: 3 }).gap).toBeCloseTo(-150, 9);
});

test.each([
  [REFERENCE, [1200, 1210, 1220], "no", "x does not reach 3 in 1,000 steps"],
  [[1200, 1210, 1220], REFERENCE, "yes", "ref does not reach 3"],
  [[985, 990, 995], [1001, 1002, 1003], "undecided", "x does not reach 3"],
  [[1200, 1210], [1300, 1310], "undecided", "its best is 3.61"],
])(
  "passing at %j and %j, with a side that never gets there, is a %s",
  (reference, candidate, answer, reason) => {
    const found = compareRuns(passing("ref", reference), passing("x", candidate), { target: 3 });
    expect(found).toMatchObject({ answer, gap: null, reason: expect.stringContaining(reason) });
  },
);

test("a target that the logs cannot time is refused", () => {
  expect(() => compareRuns(passing("a", REFERENCE), passing("b", REFERENCE), { target: 9 })).toThrow(
    "harder target",
  );
  expect(() => compareRuns(finals([3]), finals([3]), { target: 3 })).toThrow("needs curves");
});

test("the interval covers the true gap on noisy curves", () => {
  const random = seededRandom(1);
  const arm = (name: string, speed: number): Run[] =>
    Array.from({ length: 5 }, (_, seed) => {
      const offset = 0.01 * random.normal();
      const loss = (step: number) => 3 + 300 / (speed * step + 100) + offset + 0.005 * random.normal();
      return runOf(`${name}_s${seed}`, { val: seriesOf(41, loss, 50) });
    });
  const covered = Array.from({ length: 150 }).filter(() => {
    const [low = 0, high = 0] =
      compareRuns(arm("ref", 1), arm("x", 1.25), { target: 3.3, margin: 1e4 }).ci90 ?? [];
    return low < -180 && -180 < high;
  });
  expect(covered.length / 150).toBeGreaterThan(0.83);
});
