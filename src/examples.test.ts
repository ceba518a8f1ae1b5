/** The studies in examples/, cut down and run through the command. */

import { cpSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { packagePath } from "./core/paths";
import { loadStudy } from "./design/load";
import { openStudy } from "./design/open";
import { yardstick } from "./testing/command";
import { lacks } from "./testing/needs";
import { scratchFolder, write } from "./testing/scratch";
import { compareStudy } from "./verdict/study";

const python = process.env.YARDSTICK_PYTHON ?? "";
const TIMEOUT_MS = 300_000;

async function runExample(name: string, vars: Record<string, number>, env: Record<string, string> = {}) {
  const dir = scratchFolder();
  cpSync(packagePath("examples", name), dir, { recursive: true });
  const study = JSON.parse(readFileSync(join(dir, "study.json"), "utf8"));
  write(join(dir, "study.json"), JSON.stringify({ ...study, seeds: 2, vars: { ...study.vars, ...vars } }));
  const PATH = [dirname(python), process.env.PATH].join(delimiter);
  const { exitCode, stderr } = await yardstick(["run", dir], {
    env: { PATH, OMP_NUM_THREADS: "1", HF_HUB_OFFLINE: "1", ...env },
  });
  expect(exitCode, String(stderr)).toBe(0);
  const results = await loadStudy(openStudy(dir));
  expect([results.failures, results.pending]).toEqual([[], []]);
  return { runs: results.runs, comparison: compareStudy(results)[0] };
}

/** Idx files of two classes, which light the upper and the lower half of the image. */
function writeImages(): string {
  const folder = scratchFolder();
  const labels = Buffer.from(Array.from({ length: 256 }, (_, at) => at % 2));
  const images = [...labels].map((label) => Buffer.alloc(784).fill(255, 392 * label, 392 * (label + 1)));
  const idx = (shape: number[], ...content: Buffer[]) => {
    const header = Buffer.from(Uint32Array.of(0x800 + shape.length, ...shape).buffer).swap32();
    return gzipSync(Buffer.concat([header, ...content]));
  };
  for (const [split, count] of Object.entries({ train: 256, t10k: 8 })) {
    write(join(folder, `${split}-images-idx3-ubyte.gz`), idx([count, 28, 28], ...images.slice(0, count)));
    write(join(folder, `${split}-labels-idx1-ubyte.gz`), idx([count], labels.subarray(0, count)));
  }
  return folder;
}

describe.skipIf(lacks("the Python that `npm test` sets up", python))("the example", () => {
  test("fashion-mnist is judged by the accuracy in its event files", { timeout: TIMEOUT_MS }, async () => {
    const { runs, comparison } = await runExample(
      "fashion-mnist",
      { epochs: 4 },
      { FASHION_MNIST: writeImages() },
    );
    expect(runs.map(({ label }) => label)).toEqual(["adamw_s0", "adamw_s1", "sgd_s0", "sgd_s1"]);
    for (const { val, train } of runs) {
      expect([[...val.steps], val.values.at(-1)]).toEqual([[1, 2, 3, 4], 1]);
      expect(train.values.at(-1)).toBeLessThan(train.values[0] as number);
    }
    expect(new Set(runs.map(({ train }) => train.values.at(-1))).size).toBe(4);
    expect(comparison).toMatchObject({ metric: "val/acc", better: "higher", gap: 0 });
  });

  test("trainer is judged by the validation loss in trainer_state.json", {
    timeout: TIMEOUT_MS,
  }, async () => {
    const { runs, comparison } = await runExample("trainer", { steps: 4 });
    expect(runs.map(({ label }) => label)).toEqual(["adamw_s0", "adamw_s1", "adafactor_s0", "adafactor_s1"]);
    for (const { val } of runs) {
      expect([...val.steps]).toEqual([1, 2, 3, 4]);
      expect(val.values.at(-1)).toBeLessThan(Math.log(10));
    }
    const [a = 0, b = 0, c = 0, d = 0] = runs.map(({ val }) => val.values.at(-1));
    expect(new Set([a, b, c, d]).size).toBe(4);
    expect(comparison).toMatchObject({ metric: "eval_loss", better: "lower" });
    expect(comparison?.gap).toBeCloseTo((c + d - a - b) / 2, 12);
  });
});
