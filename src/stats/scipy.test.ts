import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { lacksShared, sharedPath } from "../testing/needs";
import { compareRuns } from "../verdict/compare";
import { seedsNeeded } from "./power";
import { finals } from "./testing/runs";

const cases = readFileSync(join(__dirname, "testing/scipy-cases.jsonl"), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));

function expectNear(found: number | null | undefined, expected: number): void {
  expect(Math.abs((found ?? Number.NaN) / expected - 1)).toBeLessThan(1e-9);
}

describe("against SciPy", () => {
  test("gaps, intervals and p-values agree to a relative 1e-9, far into the tail", () => {
    const tests = cases.filter(({ kind }) => kind === "test");
    expect(Math.min(...tests.map(({ p }) => p))).toBeLessThan(1e-60);
    for (const expected of tests) {
      const { reference, candidate, paired } = expected;
      const found = compareRuns(finals(reference), finals(candidate), { paired });
      for (const key of ["gap", "p", "seedNoise"] as const) expectNear(found[key], expected[key]);
      for (const key of ["ci90", "ci95"] as const) {
        for (const end of [0, 1]) expectNear(found[key]?.[end], expected[key][end]);
      }
    }
  });

  test.each(cases.filter(({ kind }) => kind === "power"))("seeds needed at spread $spread", (expected) => {
    expect(seedsNeeded(expected.spread, 1)).toBe(expected.seeds);
  });
});

describe.skipIf(lacksShared())("against modded-nanogpt's published Welch tests", () => {
  test.each(["FP8DownProjection", "XSAGatedLayers"])("%s", (name) => {
    const record = JSON.parse(readFileSync(sharedPath("data/published", `${name}.json`), "utf8"));
    const published = record.published.filter(({ test }: { test: string }) => test === "welch");
    expect(published.length).toBeGreaterThan(0);
    for (const { a, b, metric, alternative, as_printed, recomputed } of published) {
      const groups = metric === "val_loss" ? record.groups : record[metric];
      const { p, gap } = compareRuns(finals(groups[b]), finals(groups[a]));
      const sided = (p ?? Number.NaN) / (alternative === "two-sided" ? 1 : 2);
      const digits = as_printed.p.replace(/e.*|^[0.]+|\./g, "").length;
      expect(Number(sided.toPrecision(digits))).toBe(Number(as_printed.p));
      expectNear(sided, recomputed.p);
      expectNear(gap, recomputed.diff);
    }
  });
});
