import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { InputError } from "../../core/errors";
import { scratchFolder, write } from "../../testing/scratch";
import { readStore } from ".";
import { curvesOf, filesIn, fixture, type MadeRun, WRITERS, wandb, wandbBytes } from "./testing/writers";

const row = fc.tuple(
  fc.constantFrom("loss", "val/loss", "val/top-1 acc", "größe"),
  fc.oneof(fc.integer({ min: 1, max: 20 }), fc.integer({ min: 1, max: 2 ** 40 })),
  fc.float().map((value) => (value === 0 ? 0 : value)),
);
const runs = fc.uniqueArray(
  fc.record({
    name: fc.stringMatching(/^run [a-z0-9é]{1,5}$/),
    seed: fc.nat(),
    rows: fc.array(row, { minLength: 1, maxLength: 25 }),
  }),
  { minLength: 1, maxLength: 4, selector: ({ name }) => name },
);

function expectedCurves({ rows }: MadeRun) {
  const column = (name: string, at: 1 | 2) => rows.filter(([key]) => key === name).map((one) => one[at]);
  return Object.fromEntries(rows.map(([name]) => [name, [column(name, 1), column(name, 2)]]));
}

test.each(Object.entries(WRITERS))("random runs in %s are read back in written order", (_, writeRuns) => {
  const property = fc.property(runs, (made) => {
    const dir = scratchFolder();
    writeRuns(dir, made);
    const store = readStore(dir);
    expect(curvesOf(store)).toEqual(Object.fromEntries(made.map((run) => [run.name, expectedCurves(run)])));
    for (const { name, seed } of made) expect(store.runs.find((run) => run.name === name)?.seed).toBe(seed);
    expect(store.notes).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 25 });
});

test("a W&B record is read wherever in a block it starts", () => {
  const file = join(scratchFolder(), "run-a.wandb");
  for (let padding = 32_690; padding < 32_770; padding++) {
    write(file, wandbBytes([wandb.output(padding), wandb.row(5, { loss: 2 }), wandb.row(9, { loss: 1 })]));
    expect(Object.values(curvesOf(readStore(file)))).toEqual([
      {
        loss: [
          [5, 9],
          [2, 1],
        ],
      },
    ]);
  }
});

const BINARY_FILES = [
  { writer: "transformers", file: "run/events.out.tfevents.*", hasChecksums: true },
  { writer: "keras", file: "tensors/events.out.tfevents.*", hasChecksums: true },
  { writer: "wandb", file: "**/run-id0.wandb", hasChecksums: true },
  { writer: "wandb", file: "**/run-nested.wandb", hasChecksums: true },
  { writer: "mlflow", file: "mlflow.db", hasChecksums: false },
  { writer: "trackio", file: "project.db", hasChecksums: false },
  { writer: "trackio", file: "project.db-wal", hasChecksums: true },
];

describe.each(BINARY_FILES)("$writer's $file", ({ writer, file: pattern, hasChecksums }) => {
  const [file] = filesIn(fixture(writer), pattern) as [string];
  const named = file.replace(/-wal$/, "");
  const bytes = readFileSync(file);
  const whole = Object.values(curvesOf(readStore(named)));

  /** The number of points that were read, all of them right. A refusal has none. */
  function expectPrefix(content: Buffer): number {
    write(file, content);
    try {
      return Object.values(curvesOf(readStore(named))).reduce((points, curves, at) => {
        for (const [name, curve] of Object.entries(curves))
          expect(curve).toEqual(whole[at]?.[name]?.map((all) => all.slice(0, curve[0].length)));
        return points + Object.values(curves).flatMap(([steps]) => steps).length;
      }, 0);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      expect(error.message.slice(0, named.length)).toBe(named);
      return 0;
    }
  }

  const numRuns = /\.db/.test(file) ? 25 : 200;
  const anywhere = fc.noBias(fc.nat(bytes.length - 1));
  const pageEnds = anywhere.map((at) => at - (at % 4096));

  test("cut at any byte gives a right prefix or a refusal", () => {
    const cuts = fc.sample(fc.oneof({ arbitrary: anywhere, weight: 3 }, pageEnds), { seed: 2, numRuns });
    const points = [...cuts, bytes.length - 1, bytes.length]
      .sort((a, b) => a - b)
      .map((at) => expectPrefix(bytes.subarray(0, at)));
    expect(points.at(-1)).toBeGreaterThan(points[0] as number);
  });

  if (!hasChecksums) return;
  test("with any byte changed gives no wrong number", () => {
    const property = fc.property(anywhere, fc.integer({ min: 1, max: 255 }), (at, bits) => {
      expectPrefix(Buffer.from(bytes).fill(bytes.readUInt8(at) ^ bits, at, at + 1));
    });
    fc.assert(property, { seed: 3, numRuns: Math.ceil(numRuns / 2) });
  });
});
