import { execaSync } from "execa";
import fc from "fast-check";
import { expect, test } from "vitest";
import { metricNamed, VALIDATION_LOSS } from "../core/metric";
import { packagePath } from "../core/paths";
import { findProgram, lacks } from "../testing/needs";
import { detectDivergence, divergenceOf, hasLearned, scanExcursions } from "./divergence";
import { seededRandom } from "./random";
import { points, runOf, seriesOf } from "./testing/runs";

const python = process.env.YARDSTICK_PYTHON ?? findProgram("python3");

/** A loss of 4 that sits at `height` for `length` steps from step 200. */
function bump(height: number, length: number) {
  return seriesOf(1000, (step) => (step >= 200 && step < 200 + length ? height : 4));
}

test("a healthy log may start high, be empty, or hold one wild batch", () => {
  for (const series of [seriesOf(500, (step) => 3 + 22 / (1 + step)), points(), bump(50, 1)]) {
    expect([detectDivergence(series), scanExcursions(series).spikes]).toEqual([null, []]);
  }
});

test("a rise must be both half as much again and 1 nat", () => {
  expect(detectDivergence(bump(6, 800))).toBeNull();
  expect(detectDivergence(bump(6.1, 800))).toEqual({ onset: 200, stop: 999 });
});

test("an excursion is a spike if it ends within 100 steps, and before the run does", () => {
  expect([detectDivergence(bump(9, 100)), scanExcursions(bump(9, 100)).spikes]).toEqual([null, [200]]);
  expect(detectDivergence(bump(9, 101))?.onset).toBe(200);
  expect(detectDivergence(seriesOf(230, (step) => (step < 200 ? 4 : 9)))).toEqual({ onset: 200, stop: 229 });
});

test("patience is counted in steps, not in logged points", () => {
  expect(detectDivergence(seriesOf(200, (step) => (step >= 500 && step < 700 ? 9 : 4), 10))?.onset).toBe(500);
});

test("a non-finite loss diverges at once, from the start of any excursion that led to it", () => {
  expect(detectDivergence(bump(Number.NaN, 1))?.onset).toBe(200);
  const blowUp = seriesOf(231, (step) => (step < 200 ? 4 : step < 230 ? 9 : Number.POSITIVE_INFINITY));
  expect(detectDivergence(blowUp)).toEqual({ onset: 200, stop: 230 });
});

const ofEpochs = (name: string, values: number[]) =>
  divergenceOf(
    runOf("x", { val: seriesOf(values.length, (epoch) => values[epoch] as number) }),
    metricNamed(name),
  );

test("a classifier that falls back to chance has diverged", () => {
  const random = seededRandom(1);
  const loss = (step: number) =>
    (step < 600 ? 0.1 + 0.6 * Math.exp(-step / 60) : Math.LN2) + 0.03 * random.normal();
  expect(detectDivergence(seriesOf(1000, loss))).toEqual({ onset: 600, stop: 999 });
  expect(detectDivergence(seriesOf(20, loss, 50))?.onset).toBe(600);
  expect(ofEpochs("val_loss", [0.69, 0.3, 0.1, Math.LN2, Math.LN2])?.onset).toBe(3);
  expect(ofEpochs("val_acc", [0.5, 0.8, 0.9, 0.9, 0.5, 0.5])?.onset).toBe(4);
  expect(ofEpochs("val_acc", [85, 88, 90, 91, 10])?.onset).toBe(4);
});

test.each([
  ["val_acc", [10, 40, 70, 85, 90]],
  ["unknown", [10, 40, 70, 85, 90]],
  ["val_acc", [0.9, 0.91, 0.92, 0.89]],
  ["val_acc", [0.5, 0.9, 0.5, 0.9, 0.91]],
  ["val_loss", [0.35, 0.3, 0.35, 0.45, 0.55, 0.7, 0.85, 1]],
  ["reward", [-200, -50, 0, 5, 3]],
])("%s of %j has not diverged", (name, values) => {
  expect(ofEpochs(name, values)).toBeNull();
});

test("a small loss is not called diverged, or stuck, for its noise", () => {
  const random = seededRandom(2);
  for (let trial = 0; trial < 200; trial++) {
    const level = (step: number) => 0.1 + 0.6 * Math.exp(-step / 60);
    const noisy = seriesOf(500, (step) => level(step) * (1 + random.skewed()));
    expect(detectDivergence(noisy)).toBeNull();
    expect(
      hasLearned(
        seriesOf(500, (step) => level(step) * (1 + 0.3 * random.normal())),
        VALIDATION_LOSS,
        10,
      ),
    ).toBe(true);
  }
});

test.skipIf(lacks("Python", python))("the trainer applies the same rule", () => {
  const level = fc.oneof({ weight: 30, arbitrary: fc.integer({ min: 1, max: 7 }) }, fc.constant(Number.NaN));
  const stretch = fc.tuple(level, fc.constantFrom(1, 5, 11, 30, 99, 100, 101));
  const curves = fc
    .sample(fc.array(stretch, { minLength: 1, maxLength: 6 }), { seed: 1, numRuns: 400 })
    .map((parts) =>
      parts.flatMap(([loss, length]) => Array.from({ length }, (_, i) => loss + Math.sin(i) / 4)),
    );
  const script = `
import json, runpy, sys
Watch = runpy.run_path(sys.argv[1])["DivergenceWatch"]
def onset(losses):
    watch = Watch()
    for loss in losses:
        watch.see(float("nan") if loss is None else loss)
    return watch.onset
print(json.dumps([onset(losses) for losses in json.load(sys.stdin)]))`;
  const source = packagePath("python/yardstick/train/divergence.py");
  const { stdout } = execaSync(python as string, ["-c", script, source], { input: JSON.stringify(curves) });
  const onsets = curves.map((losses) => {
    return scanExcursions(seriesOf(losses.length, (step) => losses[step] as number)).onset;
  });
  expect(onsets).toEqual(JSON.parse(stdout));
  expect(new Set(onsets).size).toBeGreaterThan(20);
});
