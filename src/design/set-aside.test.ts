import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { packagePath } from "../core/paths";
import type { Task } from "../core/plan";
import { labelTask } from "../core/tasks";
import { indexStems, taskFile } from "../store/store";
import { scratchFolder } from "../testing/scratch";
import { loadStudy } from "./load";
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

it("whatever is deleted or failed, every file is counted or set aside, and no run is of another setup", async () => {
  const study = makeStudy({ arms: ["ref", "flash"], tune: { lr: [0.001, 0.002], batch: [1, 2] } });
  for (const _round of ["lr", "batch", "seeds"]) await finish(study);
  const { tasks } = (await loadStudy(open(study))).plan;
  const damages = fc.array(fc.tuple(fc.constantFrom(...tasks), fc.constantFrom(remove, fail)), {
    maxLength: 3,
  });
  const holds = fc.asyncProperty(damages, async (chosen) => {
    const dir = copyOf(study);
    for (const [task, damage] of chosen) damage(dir, task);
    const { runs, auxiliary = [], probes, failures, tables = [] } = await loadStudy(open(dir));
    const shown = [...runs, ...auxiliary, ...probes, ...failures].map(({ id }) => id);
    const aside = tables.flatMap(({ table }) => table.rows.map(([name]) => String(name).slice(-16)));
    expect([...shown, ...aside].sort()).toEqual([...indexStems(dir).keys()].sort());
    expect(tasks.map(({ id }) => id)).toEqual(expect.arrayContaining(shown));
  });
  await fc.assert(holds, { seed: 1, numRuns: 15 });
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
