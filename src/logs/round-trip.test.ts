import fc from "fast-check";
import { expect, it } from "vitest";
import { readLog } from "./read";
import { file, lines } from "./testing/files";
import { type Point, WRITERS } from "./testing/writers";

/** One to three runs on the same steps. No value comes twice, as a reprinted one is no measurement. */
const someRuns = fc
  .record({
    count: fc.integer({ min: 1, max: 3 }),
    steps: fc.uniqueArray(fc.integer({ min: 1, max: 100_000 }), { minLength: 2, maxLength: 8 }),
    every: fc.integer({ min: 1, max: 3 }),
    values: fc.uniqueArray(fc.integer({ min: 0, max: 120_000 }), { minLength: 48, maxLength: 48 }),
  })
  .map(({ count, steps, every, values }) => {
    const value = (at: number) => Number(`${values[at]}5e-5`);
    return Array.from({ length: count }, (_, run) =>
      steps
        .toSorted((a, b) => a - b)
        .map((step, at): Point => {
          const isEvaluated = (steps.length - 1 - at) % every === 0;
          return {
            step,
            loss: value(16 * run + at),
            val: isEvaluated ? value(16 * run + 8 + at) : undefined,
          };
        }),
    );
  });

it.each(Object.entries(WRITERS))("reads back any runs written as %s", (name, write) => {
  const property = fc.property(someRuns, (runs) => {
    const log = readLog(file(lines(...write(runs))));
    const read = log.runs.map(({ series }) =>
      series
        .map(({ kind, steps, values }) => `${kind} ${[...steps].map((step, at) => `${step}:${values[at]}`)}`)
        .sort(),
    );
    const written = runs.map((run) => [
      `train ${run.map(({ step, loss }) => `${step}:${loss}`)}`,
      `val ${run.flatMap(({ step, val }) => (val === undefined ? [] : `${step}:${val}`))}`,
    ]);
    expect([log.format, read]).toEqual([name.split(" ").at(-1), written]);
  });
  fc.assert(property, { seed: 14, numRuns: 20 });
});

it("reads a file of many blocks as it does a small one", () => {
  const run = Array.from({ length: 60_000 }, (_, at) => ({
    step: at + 1,
    loss: 3 + at / 7,
    val: at % 1000 ? undefined : at / 3,
  }));
  // Over 2 MiB, from which a file is streamed.
  const text = lines(...(WRITERS["long csv"]?.([run, run]) ?? []));
  const { series } = readLog(file(text.replaceAll("\n", "\r\n")));
  expect(series.map(({ steps }) => steps.length)).toEqual([60_000, 60, 60_000, 60]);
  expect(series[2]?.values.every((value, at) => value === run[at]?.loss)).toBe(true);
});
