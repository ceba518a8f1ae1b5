/** What the studies under `data/` show. `releases.test.ts` opens each of them whole. */

import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { packagePath } from "../core/paths";
import { standardDeviation } from "../stats/moments";
import { scratchFolder } from "../testing/scratch";
import { compareStudy } from "../verdict/study";
import { loadStudy } from "./load";
import { openStudy } from "./open";
import { PRESETS } from "./presets";

const load = (name: string) => loadStudy(openStudy(packagePath("data", name), { out: scratchFolder() }));

function recordsOf(name: string, kind: "runs" | "probes") {
  const files = readdirSync(packagePath("data", name, kind)).filter((file) => file.endsWith(".json"));
  return files.map((file) => JSON.parse(readFileSync(packagePath("data", name, kind, file), "utf8")));
}

test("h100-fashion-mnist is whole, and its event files agree with what its script printed", async () => {
  const { runs, failures, pending } = await load("h100-fashion-mnist");
  expect([runs.length, failures, pending]).toEqual([recordsOf("h100-fashion-mnist", "runs").length, [], []]);
  for (const { command, val } of runs) {
    const log = readFileSync(
      packagePath("data/h100-fashion-mnist/runs", `${command?.task.name}.log`),
      "utf8",
    );
    expect(Array.from(val.values, (value) => value.toFixed(4))).toEqual(log.match(/0\.\d{4}/g));
  }
});

test("the quick preset has the model and recipe that its pilot's rule chooses", () => {
  const seeded = recordsOf("h100-quick-pilot", "runs").filter(({ task }) => task.role === "seed");
  const cost = ({ task: { scale }, tokens, tokens_per_s }: (typeof seeded)[number]) => {
    const losses = seeded.filter(({ task }) => task.scale === scale).map(({ val_loss }) => val_loss);
    return (standardDeviation(losses) ** 2 * tokens) / tokens_per_s;
  };
  const [{ task }] = seeded.toSorted((a, b) => cost(a) - cost(b));
  expect(PRESETS.quick.model).toBe(task.model);
  expect(PRESETS.quick.recipe).toEqual({ ...task.recipe, evalEvery: expect.any(Number) });
});

test("the gap of h100-wikipedia is the mean of its files' paired gaps", async () => {
  const results = await load("h100-wikipedia");
  const seeded = recordsOf("h100-wikipedia", "runs").filter(({ task }) => task.role === "seed");
  const total = (arm: string) => seeded.reduce((sum, run) => sum + (run.arm === arm ? run.val_loss : 0), 0);
  const [flash] = compareStudy(results);
  expect(flash?.gap).toBeCloseTo((total("flash") - total("ref")) / 10, 12);
  expect(flash?.yardsticks.map(({ kind }) => kind)).toEqual(["repeat", "weights", "seed"]);
  expect(flash?.warnings).toEqual([]);
});
