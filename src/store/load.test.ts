import { readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { InputError } from "../core/errors";
import type { RunTask } from "../core/plan";
import { scratchFolder } from "../testing/scratch";
import { loadResults } from "./load";
import { writeSyntheticStudy } from "./testing/synthetic";

function smallStudy() {
  const dir = scratchFolder();
  const arms = [{ name: "ref" }, { name: "flash", failed: 1 }, { name: "linear", divergeAt: 5 }];
  const results = writeSyntheticStudy(dir, { seeds: 2, steps: 30, arms });
  const task = results.runs[0]?.record?.task as RunTask;
  return { dir, results, task, stem: join(dir, "runs", task.name) };
}

function edit(file: string, changes: object): void {
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), ...changes }));
}

test("a folder reads back as it was written", async () => {
  const { dir, results } = smallStudy();
  expect(await loadResults(dir)).toEqual(results);
});

test("results follow their id through a renamed arm, and those outside the plan are ignored", async () => {
  const { dir, task } = smallStudy();
  const renamed = { ...task, arm: "</script> base", name: "other" };
  edit(join(dir, "plan.json"), { tasks: [renamed, { ...task, id: "new", name: "new" }] });
  writeFileSync(join(dir, "runs", "notes.json"), "[1, 2");
  const { runs, pending, failures, probes } = await loadResults(dir);
  expect(runs).toMatchObject([
    { arm: renamed.arm, label: "</script> base_s0", record: { task: { arm: renamed.arm } } },
  ]);
  expect([pending.map(({ id }) => id), failures, probes]).toEqual([["new"], [], []]);
});

test("a result wins over an earlier failure under another name", async () => {
  const { dir, results, task } = smallStudy();
  writeFileSync(
    join(dir, "runs", `zzz-${task.id}.json`),
    JSON.stringify({ ...results.failures[0], id: task.id }),
  );
  expect(await loadResults(dir)).toEqual(results);
});

test.each<[string, (stem: string) => void]>([
  ["is not JSON", (stem) => truncateSync(`${stem}.json`, 200)],
  ["its content is wrong", (stem) => writeFileSync(`${stem}.json`, "null")],
  ["final_loss is wrong", (stem) => edit(`${stem}.json`, { final_loss: "3.2" })],
  ["CSV, it is cut short", (stem) => truncateSync(`${stem}.csv`, 200)],
  ["CSV, it is missing", (stem) => rmSync(`${stem}.csv`)],
  ["CSV, its last loss is not", (stem) => edit(`${stem}.json`, { final_loss: 1 })],
])("a result of which %s is a failure, and the others stay", async (cause, damage) => {
  const { dir, results, task, stem } = smallStudy();
  damage(stem);
  const { runs, failures } = await loadResults(dir);
  expect(runs).toEqual(results.runs.slice(1));
  expect(failures[0]).toMatchObject({ id: task.id, message: expect.stringContaining(cause) });
});

test("a CSV with another task's record is damaged, and one without any is not done", async () => {
  const { dir, task, stem } = smallStudy();
  edit(`${stem}.json`, { id: "foreign" });
  expect((await loadResults(dir)).failures[0]?.message).toContain("another task's record");
  rmSync(`${stem}.json`);
  expect((await loadResults(dir)).pending).toEqual([task]);
});

test.each<[RegExp, (dir: string, stem: string) => void]>([
  [/has no plan.json/, (dir) => rmSync(join(dir, "plan.json"))],
  [/plan.json is damaged: it is cut short/, (dir) => truncateSync(join(dir, "plan.json"), 50)],
  [/plan.json is damaged: metrics.* is wrong/, (dir) => edit(join(dir, "plan.json"), { metrics: [] })],
  [/plan.json: format 99 is newer.*Upgrade/, (dir) => edit(join(dir, "plan.json"), { format: 99, tasks: 0 })],
  [/json: format 99 is newer/, (_, stem) => edit(`${stem}.json`, { format: 99 })],
  [/history.json is damaged/, (dir) => writeFileSync(join(dir, "history.json"), "{")],
  [/csv is over the limit of 256 MiB/, (_, stem) => truncateSync(`${stem}.csv`, 2 ** 29)],
])("is refused with %s", async (message, damage) => {
  const { dir, stem } = smallStudy();
  damage(dir, stem);
  await expect(loadResults(dir)).rejects.toThrow(InputError);
  await expect(loadResults(dir)).rejects.toThrow(message);
});
