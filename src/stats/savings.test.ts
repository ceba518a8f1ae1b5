import { expect, test } from "vitest";
import { seedTasks } from "../core/tasks";
import { syntheticResults } from "../store/testing/synthetic";
import { summarizeSavings } from "./savings";
import { TWO_ARMS } from "./testing/judged";
import { codes } from "./testing/runs";
import type { Savings } from "./types";

test("memory is given per parameter and at the peak, with the batch, on the model that was trained", () => {
  const [flash] = summarizeSavings(syntheticResults());
  expect(flash?.bytesPerParameter).toEqual({ reference: 16, candidate: 7.125, change: 7.125 / 16 - 1 });
  expect(flash?.memory).toBe(
    "flash takes 55% less memory per parameter than ref (7.125 against 16 bytes), and 28% less at the peak, " +
      "activations included (2.69 GiB against 3.71 GiB for gpt-124m at batch 8 × 1,024).",
  );
  expect(flash?.speed).toMatch(/^flash trains on 5% more tokens per second than ref .* 2.5 ms against 2 ms/);
  expect(flash?.warnings).toEqual([]);
});

test("an arm without a probe has bytes from its runs, and no peak", () => {
  const [, linear] = summarizeSavings(syntheticResults());
  expect(linear).toMatchObject({ bytesPerParameter: { candidate: 7.125 }, peakBytes: null, stepMs: null });
});

test("a diverged run's speed does not count", () => {
  // Seed s diverges at step divergeAt + s, so the last three of shaky's five do not.
  const arms = [{ name: "ref" }, { name: "shaky", divergeAt: 298 }, { name: "lost", divergeAt: 5 }];
  const results = syntheticResults({ arms });
  for (const { record, costs } of results.runs) costs.tokensPerSecond = 100 + (record?.task.initSeed ?? 0);
  const [shaky, lost] = summarizeSavings(results);
  expect(shaky?.tokensPerSecond).toMatchObject({ reference: 102, candidate: 103 });
  expect(lost?.tokensPerSecond).toBeNull();
});

test("speed is compared only between runs that took turns on one machine", () => {
  const results = syntheticResults();
  for (const run of results.runs)
    Object.assign(run, { launch: run.arm, costs: { tokensPerSecond: run.arm === "ref" ? 157 : 100 } });
  const [cached] = summarizeSavings(results);
  expect([cached?.tokensPerSecond, cached?.warnings.map(({ code }) => code)]).toEqual([
    null,
    ["unlike-timings"],
  ]);
  for (const run of results.runs.filter(({ pairKey }) => pairKey === "0:0"))
    Object.assign(run, { launch: "both", costs: { tokensPerSecond: 90 } });
  expect(summarizeSavings(results)[0]?.tokensPerSecond).toMatchObject({ reference: 90, candidate: 90 });
});

test("a higher peak on a CPU is called higher, and no guide to a GPU", () => {
  const results = syntheticResults();
  for (const probe of results.probes) {
    probe.environment.device = "cpu";
    probe.peak_bytes = probe.variant === "flash" ? 3e8 : 2e8;
  }
  expect(summarizeSavings(results)[0]?.memory).toMatch(/, but 50% more at the peak.*does not predict a GPU/);
});

test("timings from different devices are never compared", () => {
  const results = syntheticResults();
  results.plan.poolEnvironments = true;
  const records = results.runs.flatMap(({ arm, record }) => (arm === "flash" && record) || []);
  for (const record of records) record.engine = "plain";
  for (const { environment } of [
    ...results.runs.filter(({ arm }) => arm === "flash"),
    ...results.probes.filter(({ variant }) => variant === "flash"),
  ]) {
    environment.device = "Other GPU";
  }
  const flash = summarizeSavings(results)[0] as Savings;
  expect(flash).toMatchObject({
    tokensPerSecond: null,
    stepMs: null,
    speed: expect.stringContaining("no timings"),
  });
  expect(codes(flash)).toEqual(["unlike-timings", "unlike-timings"]);
});

test("an arm with another batch has its own probe's peak, or none", () => {
  const results = syntheticResults({ arms: TWO_ARMS });
  for (const task of seedTasks(results.plan, "flash")) task.recipe.batch = 4;
  expect(summarizeSavings(results)[0]?.peakBytes).toBeNull();
  for (const probe of results.probes.filter(({ variant }) => variant === "flash")) {
    probe.task.batch = 4;
    probe.peak_bytes = 2 ** 30;
  }
  expect(summarizeSavings(results)[0]?.memory).toContain(
    "(1 GiB for gpt-124m at batch 4 × 1,024 against 3.71 GiB for gpt-124m at batch 8 × 1,024)",
  );
});

test("packed runs give their own least peak, unless any arm fell back", () => {
  const results = syntheticResults();
  const records = results.runs.flatMap(({ record }) => record ?? []);
  for (const record of records) {
    const { arm, initSeed } = record.task;
    Object.assign(record, { engine: "packed", peak_bytes: (arm === "ref" ? 4e9 : 1e9) + initSeed });
    // A run of one step has no optimizer state at its peak.
    if (initSeed === 1) Object.assign(record, { tokens_per_s: null, peak_bytes: 1 });
  }
  const [flash, unprobed] = summarizeSavings(results);
  expect(flash?.peakBytes).toMatchObject({ reference: 4e9, candidate: 1e9, model: "gpt-124m", batch: 8 });
  expect([flash?.memory, unprobed?.peakBytes?.change]).toEqual([expect.stringContaining("own peaks"), -0.75]);
  for (const record of records.filter(({ task }) => task.arm === "linear")) record.engine = "plain";
  expect(summarizeSavings(results)[0]?.peakBytes).toEqual(summarizeSavings(syntheticResults())[0]?.peakBytes);
});

test("a difference in speed is claimed only when its interval supports it", () => {
  const timed = (ref: number[], flash: number[]) => {
    const results = syntheticResults({ arms: TWO_ARMS, seeds: ref.length });
    for (const { arm, record, costs } of results.runs)
      costs.tokensPerSecond = (arm === "ref" ? ref : flash)[record?.task.initSeed ?? 0];
    return summarizeSavings(results)[0] as Savings;
  };
  const [noisy, lone] = [timed([100, 270, 100], [270, 110, 260]), timed([100], [270])];
  expect([noisy.tokensPerSecond?.differs, lone.tokensPerSecond?.differs]).toEqual([false, false]);
  expect(noisy.speed).toMatch(/^The runs show no clear difference/);
  expect(lone.speed).toMatch(/^In one run, flash trains on 170% more .* too few runs for an interval/);
  expect(timed([100, 200, 400], [110, 221, 438]).speed).toMatch(
    /^flash trains on 1\d% more .* 95% interval \+8.8% to \+11%/,
  );
});
