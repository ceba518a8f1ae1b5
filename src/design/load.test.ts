import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { packagePath } from "../core/paths";
import type { Task } from "../core/plan";
import { labelTask } from "../core/tasks";
import { studyPage } from "../report/report";
import { summarizeSavings } from "../stats/savings";
import { indexStems, taskFile } from "../store/store";
import { scratchFolder } from "../testing/scratch";
import { compareStudy } from "../verdict/study";
import { loadStudy } from "./load";
import type { SettingsInput } from "./settings/schema";
import { finish, makeStudy, open, writeRecord } from "./testing/studies";
import { findWork } from "./work";

function copyOf(study: string): string {
  const dir = scratchFolder();
  cpSync(study, dir, { recursive: true });
  return dir;
}

function remove(dir: string, task: Task): void {
  for (const extension of ["json", "csv", "log"] as const)
    rmSync(taskFile(dir, task, extension), { force: true });
}

const fail = (dir: string, task: Task) => writeRecord(dir, task, { status: "failed" });

it.each([
  ["is missing", remove],
  ["failed", fail],
])(
  "a tuning run that %s sets its arm's runs aside, says why, and leaves the probes",
  async (state, damage) => {
    const dir = copyOf(packagePath("data", "h100-optimizers"));
    const whole = await loadStudy(open(dir));
    expect([whole.notes, whole.tables]).toEqual([undefined, undefined]);
    damage(dir, whole.plan.tasks.find(({ name }) => name.startsWith("ref_lr_0_00075")) as Task);
    const { notes, probes, plan, tables } = await loadStudy(open(dir));
    const lost = whole.plan.tasks.length - plan.tasks.length;
    expect(notes).toEqual([
      expect.stringContaining(`the tuning of ref waits for ref_lr=0.00075_s1000000, which ${state}`),
    ]);
    expect([probes.length, tables?.[0]?.table.rows.length]).toEqual([whole.probes.length, lost]);
  },
);

it("whatever is deleted or failed, the page accounts for every file, and no figure is of another setup", async () => {
  const probes = [
    { models: ["gpt-7m"], variants: ["ref", "flash"] },
    { variants: ["ref", "flash"], batch: 7 },
  ];
  const study = makeStudy({ arms: ["ref", "flash"], tune: { lr: [0.001, 0.002] }, probes } as SettingsInput);
  for (const _round of ["tuning", "seeds"]) await finish(study);
  const whole = await loadStudy(open(study));
  const { tasks } = whole.plan;
  const damages = fc.array(fc.tuple(fc.constantFrom(...tasks), fc.constantFrom(remove, fail)), {
    maxLength: 3,
  });
  const holds = fc.asyncProperty(damages, async (chosen) => {
    const dir = copyOf(study);
    for (const [task, damage] of chosen) damage(dir, task);
    const results = await loadStudy(open(dir));
    const { runs, auxiliary = [], probes, failures, pending, tables = [] } = results;
    const shown = [...runs, ...auxiliary, ...probes, ...failures].map(({ id }) => id);
    const aside = tables.flatMap(({ table }) => table.rows.map(([name]) => String(name)));
    expect([...shown, ...aside.map((name) => name.slice(-16))].sort()).toEqual(
      [...indexStems(dir).keys()].sort(),
    );
    expect(tasks.map(({ id }) => id)).toEqual(expect.arrayContaining(shown));

    const page = studyPage(results, compareStudy(results), [], dir);
    const lacking = [...failures.map(({ task }) => task), ...pending].map(labelTask);
    for (const name of [...aside, ...lacking]) expect(page.includes(name), name).toBe(true);
    expect([null, summarizeSavings(whole)[0]?.peakBytes]).toContainEqual(
      summarizeSavings(results)[0]?.peakBytes,
    );
  });
  await fc.assert(holds, { seed: 1, numRuns: 25 });
});

it("a missing probe of the model that was trained has no stand-in", async () => {
  const results = await loadStudy(open(packagePath("data", "h100-wikipedia"), { out: scratchFolder() }));
  expect(summarizeSavings(results)[0]?.peakBytes).toMatchObject({ model: "gpt-124m" });
  const at = results.probes.findIndex(({ task }) => task.name.startsWith("flash_gpt-124m"));
  results.pending = results.probes.splice(at, 1).map(({ task }) => task);
  expect(summarizeSavings(results)[0]).toMatchObject({ peakBytes: null, stepMs: null });
});

it("a study that lacks a run and its data says so, with the two ways on", async () => {
  const dir = makeStudy();
  const [first] = (await finish(dir)) as [Task];
  remove(dir, first);
  rmSync(join(dir, "val.bin"));
  await expect(findWork(open(dir), {}, { fetch: true })).rejects.toThrow(
    new RegExp(`lacks 1 result \\(${labelTask(first)}\\).*val.bin.*\\nPut the data back.*--no-run`),
  );
});
