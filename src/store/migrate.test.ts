import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { FORMAT } from "../core/plan";
import { loadStudy } from "../design/load";
import { savePlanned } from "../design/planning";
import { editStudy, finish, makeStudy, open, readTree, SMALL, workOf } from "../design/testing/studies";
import { findWork } from "../design/work";
import { writeJson } from "../files/write";
import { readPlan } from "./load";

function rewrite(dir: string, name: string, changes: object): void {
  const file = join(dir, name);
  writeJson(file, { ...JSON.parse(readFileSync(file, "utf8")), format: 1, ...changes });
}

it("an arm keeps the windows that 0.1.0 scored it on, after the folder is saved too, until it is changed", async () => {
  const dir = makeStudy({ seeds: 1, recipe: { ...SMALL.recipe, batch: 1 } });
  await finish(dir);
  const withRecipe = (recipe: object) =>
    editStudy(dir, { seeds: 1, arms: [{ name: "ref", recipe, probe: false }] });
  withRecipe({ batch: 1 });
  expect((await workOf(dir)).missing).toHaveLength(1);
  rewrite(dir, "inputs.json", { presets: undefined });
  for (const _ of ["as it was", "as it is saved"]) expect((await loadStudy(open(dir))).runs).toHaveLength(1);
  withRecipe({ batch: 1, lr: 0.1 });
  expect((await workOf(dir)).missing).toMatchObject([{ validation: { rows: 4 } }]);
});

it.each([
  ["0.1.0", { presets: undefined, code: undefined }],
  ["0.2.0", { presets: {}, code: { "mine.Fast": { hash: "a", unhashed: "a" } } }],
])(
  "the runs of an imported optimizer that %s had no hash for count until its code changes",
  async (_, inputs) => {
    const dir = makeStudy({
      arms: [{ name: "mine", optimizer: { import: "mine.Fast" }, probe: false, seeds: 1 }],
    });
    await finish(dir);
    rewrite(dir, "inputs.json", inputs);
    const workWith = (hash: string) =>
      findWork(open(dir), {}, { fetch: false, fingerprint: async () => ({ "mine.Fast": hash }) });
    const work = await workWith("a");
    await savePlanned(open(dir), work);
    expect([work.missing.length, (await workWith("b")).missing.length]).toEqual([0, 1]);
  },
);

it("reading writes nothing, and a folder that was killed between two files opens", async () => {
  const dir = makeStudy();
  await finish(dir);
  rewrite(dir, "plan.json", { workload: undefined, metrics: undefined, accept: undefined, margin: 0.02 });
  const before = readTree(dir);
  const metrics = [{ name: "val_loss", margin: 0.02 }];
  expect(readPlan(dir)).toMatchObject({ format: FORMAT, workload: "pretraining", metrics });
  expect((await workOf(dir)).missing).toEqual([]);
  expect(readTree(dir)).toEqual(before);
});
