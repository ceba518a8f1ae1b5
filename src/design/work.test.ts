import { existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import type { Task } from "../core/plan";
import { corpusOf, labelTask } from "../core/tasks";
import { writeJson } from "../files/write";
import { taskFile } from "../store/store";
import { scratchFolder, write } from "../testing/scratch";
import { pretraining } from "../workloads/pretraining";
import { readInputs } from "./inputs";
import { loadStudy } from "./load";
import { planStudy, savePlanned } from "./planning";
import { PRESETS } from "./presets";
import {
  editStudy,
  finish,
  makeStudy,
  open,
  readTree,
  SMALL,
  shard,
  workOf,
  writeRecord,
} from "./testing/studies";
import { findWork } from "./work";

const missing = async (...args: Parameters<typeof workOf>) => (await workOf(...args)).missing.map(labelTask);
const USER_ARM = { name: "mine", optimizer: { file: "opt.py", factory: "make" }, probe: false, seeds: 1 };

describe("editing a study", () => {
  it("adds to its results, and undoing an edit brings them back", async () => {
    const dir = makeStudy();
    await finish(dir);
    editStudy(dir, { seeds: 3 });
    expect(await missing(dir)).toEqual(["ref_s2", "flash_s2"]);
    editStudy(dir, { dataSeed: 9 });
    expect(await finish(dir)).toHaveLength(4);
    editStudy(dir);
    expect(await missing(dir)).toEqual([]);
  });

  it("keeps a renamed arm's files", async () => {
    const dir = makeStudy();
    const [first] = await finish(dir);
    editStudy(dir, { arms: [{ name: "baseline", optimizer: "ref", probe: false }] });
    const work = await workOf(dir);
    expect(work.missing).toEqual([]);
    expect(work.plan.tasks[0]).toMatchObject({ arm: "baseline", name: first?.name });
  });

  it("runs again after a change to the shards, the user's file, or a module that it imports", async () => {
    const dir = makeStudy({ arms: [USER_ARM] });
    const files = {
      "opt.py": "import torch, helper as h\nfrom pkg import (\n  inner,  # why\n)\n",
      "helper.py": "",
      "pkg/__init__.py": "",
      "pkg/inner.py": "def f():\n    from .deep import g\n",
      "pkg/deep.py": "",
    };
    for (const [file, code] of Object.entries(files)) write(join(dir, file), code);
    await finish(dir);
    for (const [file, code] of Object.entries(files)) {
      write(join(dir, file), `${code}# edited\n`);
      expect(await missing(dir), file).toEqual(["mine_s0"]);
      await finish(dir);
    }
    write(join(dir, "unrelated.py"), "");
    expect(await missing(dir)).toEqual([]);
    write(join(dir, "val.bin"), shard(2001));
    expect(await missing(dir)).toEqual(["mine_s0"]);
  });
});

describe("a preset", () => {
  const clipOf = (dir: string) => open(dir).settings.recipe.clip;

  it("that improves leaves a study with the values that it first ran with", async () => {
    const dir = makeStudy({ extends: "cpu" });
    const { cpu } = PRESETS;
    onTestFinished(() => void Object.assign(PRESETS, { cpu }));
    await finish(dir);
    PRESETS.cpu = { ...cpu, recipe: { ...cpu.recipe, clip: 0.5 } };
    expect([dir, makeStudy({ extends: "cpu" })].map(clipOf)).toEqual([1, 0.5]);
    expect(await missing(dir)).toEqual([]);
  });
});

describe("an imported optimizer", () => {
  const arms = [{ name: "mine", optimizer: { import: "mine.Fast" }, probe: false, seeds: 1 }];
  async function missingWith(dir: string, hash?: string): Promise<string[]> {
    const work = await findWork(
      open(dir),
      {},
      { fetch: false, fingerprint: async () => Object(hash && { "mine.Fast": hash }) },
    );
    await savePlanned(open(dir), work);
    for (const task of work.missing) writeRecord(dir, task);
    return work.missing.map(labelTask);
  }

  it("runs again when its code changes, and not when the change is undone", async () => {
    const dir = makeStudy({ arms });
    const runs = [];
    for (const hash of ["a", "a", "b", "a"]) runs.push((await missingWith(dir, hash)).length);
    expect(runs).toEqual([1, 0, 1, 0]);
    expect((await loadStudy(open(dir))).runs).toHaveLength(1);
  });

  it("keeps results that were made where its code could not be seen, until it changes", async () => {
    const dir = makeStudy({ arms });
    const runs = [];
    for (const hash of [undefined, "a", undefined, "a", "b"])
      runs.push((await missingWith(dir, hash)).length);
    expect(runs).toEqual([1, 0, 0, 0, 1]);
  });
});

describe("an arm", () => {
  const withArm = (changes: object) =>
    makeStudy({ seeds: 1, arms: ["ref", { name: "b", optimizer: "ref", ...changes }] });

  it("may train on another corpus, and has the ids of a study on that corpus", async () => {
    const corpus = { ...SMALL.corpus, train: "other.bin" };
    const [dir, alone] = [withArm({ corpus }), makeStudy({ corpus })];
    for (const folder of [dir, alone]) write(join(folder, "other.bin"), shard(9000, 3));
    const task = (await finish(dir)).at(-1) as Task;
    expect(task.id).toBe((await workOf(alone)).missing[0]?.id);
    rmSync(join(dir, "other.bin"));
    const { plan, runs } = await loadStudy(open(dir));
    expect([runs.length, corpusOf(plan, task)?.train[0]?.tokens]).toEqual([2, 9000]);
  });

  it("with another model, batch or context has its own probe, and the study's validation windows", async () => {
    const { missing } = await workOf(withArm({ model: "gpt-7m", recipe: { batch: 1, context: 8 } }));
    expect(missing).toMatchObject([
      { kind: "probe", model: "gpt-tiny", batch: 2 },
      { kind: "probe", model: "gpt-7m", batch: 1, context: 8 },
      { arm: "ref" },
      { arm: "b", model: "gpt-7m", validation: { rows: 4, context: 16, sampling: "shuffle" } },
    ]);
  });

  it.each([
    [{ corpus: { ...SMALL.corpus, vocab: 128 } }, "over different vocabularies"],
    [{ corpus: { train: "val.bin", val: "train.bin", vocab: 64 } }, "on different validation shards"],
    [{ recipe: { context: 32 } }, "on different samples"],
  ])("with %j is refused before it trains", async (changes, message) => {
    await expect(workOf(withArm(changes))).rejects.toThrow(message);
    expect((await workOf(withArm({ ...changes, reference: null }))).missing.length).toBeGreaterThan(0);
  });
});

describe("what is missing", () => {
  it("includes failures, and results that are half-written", async () => {
    const dir = makeStudy();
    const [failed, cutRecord, cutCurve] = (await finish(dir)) as [Task, Task, Task];
    writeRecord(dir, failed, { status: "failed" });
    write(taskFile(dir, cutRecord, "json"), '{"status": "ok"');
    write(taskFile(dir, cutCurve, "csv"), "step,elapsed_s,loss,lr\n0,0,4,1\n1,0");
    expect(await missing(dir)).toEqual(["ref_s0", "flash_s0", "flash_s1"]);
  });

  it("includes a damaged result, which is named as such in any --out, and set aside to run again", async () => {
    const dir = makeStudy();
    const [cut, altered] = (await finish(dir)) as [Task, Task];
    write(taskFile(dir, cut, "csv"), "step,elapsed_s,loss,lr\n0,0,4,1\n");
    writeRecord(dir, altered, { final_loss: "3" });
    for (const out of [dir, scratchFolder()]) {
      const { failures, pending } = await loadStudy(open(dir, { out }));
      expect([failures.map(({ message }) => message), pending]).toEqual([
        [expect.stringContaining("CSV, it is cut short"), expect.stringContaining("final_loss is wrong")],
        [],
      ]);
    }
    const work = await workOf(dir);
    expect(work.missing).toEqual([cut, altered]);
    await savePlanned(open(dir), work, { checkpoints: true });
    expect(existsSync(taskFile(dir, altered, "json"))).toBe(false);
    expect(existsSync(join(dir, ".work", "damaged", `${altered.name}.json`))).toBe(true);
  });

  it("comes with a warning if its warm-up is longer than the run", async () => {
    expect((await workOf(makeStudy({ recipe: { steps: 100 } }))).notes).toEqual([
      expect.stringContaining("in ref (300 steps of 100) and flash (300 steps of 100), so"),
    ]);
  });

  it("includes an arm's probe that goes by another name", async () => {
    const study = open(
      makeStudy({ arms: [{ name: "base", optimizer: "ref" }], probes: [{ variants: ["ref", "flash"] }] }),
    );
    const work = await findWork(study, { only: "probes", arms: ["base"] }, { fetch: false });
    expect(work.missing.map(labelTask)).toEqual(["ref_gpt-tiny"]);
  });

  it("can be narrowed", async () => {
    const study = open(makeStudy({ arms: ["ref", "flash"], seeds: 1 }));
    const select = async (selection: object) => (await findWork(study, selection, { fetch: false })).missing;
    expect((await select({ only: "probes" })).map(labelTask)).toEqual(["ref_gpt-tiny", "flash_gpt-tiny"]);
    const [run] = await select({ only: "runs", arms: ["flash"] });
    expect(run?.name).toMatch(/^flash_s0-/);
    expect(await select({ skip: new Set([run?.id]) })).toHaveLength(3);
    await expect(select({ arms: ["flsh"] })).rejects.toThrow('Did you mean "flash"?');
  });
});

describe("a finished study", () => {
  it("stays finished when it is moved and its shards and source are gone", async () => {
    const dir = makeStudy({ arms: [USER_ARM] });
    write(join(dir, "opt.py"), "def make(): ...\n");
    await finish(dir);
    for (const file of ["train.bin", "val.bin", "opt.py", "sources"])
      rmSync(join(dir, file), { recursive: true });
    const moved = join(scratchFolder(), "moved");
    renameSync(dir, moved);
    expect(await missing(moved)).toEqual([]);
    editStudy(moved, { arms: [USER_ARM], corpus: { ...SMALL.corpus, description: "Reworded" } });
    expect(await workOf(moved)).toMatchObject({ missing: [], plan: { corpus: { description: "Reworded" } } });
    editStudy(moved, { arms: [USER_ARM], corpus: { train: "typo.bin", val: "val.bin" } });
    await expect(workOf(moved)).rejects.toThrow("no such file");
  });

  it("is copied to another --out, which is then a study of its own, and is itself not written to", async () => {
    const dir = makeStudy({ arms: [USER_ARM] });
    write(join(dir, "opt.py"), "def make(): ...\n");
    await finish(dir);
    const look = { at: "2026-01-01T00:00:00Z", margin: 0.01, comparisons: [] };
    writeJson(join(dir, "history.json"), { format: 1, seen: [look] });
    const [before, out] = [readTree(dir), scratchFolder()];
    await finish(dir, { out });
    await finish(dir, { out });
    expect(readTree(dir)).toEqual(before);
    rmSync(dir, { recursive: true });
    expect(await missing(out)).toEqual([]);
    expect(JSON.parse(readFileSync(join(out, "history.json"), "utf8")).seen).toEqual([
      { ...look, metric: "val_loss" },
    ]);
  });

  it.each(["<<<<<<< HEAD", '{"format": 1, "numerics": 1, "corpus": 3}'])(
    "is refused, and left as it is, when its inputs.json is %s",
    async (damage) => {
      const dir = makeStudy({ corpus: "sotu" });
      await finish(dir);
      write(join(dir, "inputs.json"), damage);
      const before = readTree(dir);
      await expect(async () => loadStudy(open(dir))).rejects.toThrow("inputs.json is damaged");
      expect(readTree(dir)).toEqual(before);
    },
  );

  it("holds no absolute path", async () => {
    const [data, out] = [makeStudy(), scratchFolder()];
    await finish("cpu", { out, train: join(data, "train.bin"), val: join(data, "val.bin") });
    expect(Object.values(readTree(out)).join()).not.toMatch(/"\//);
    expect(await missing(out)).toEqual([]);
  });
});

describe("results of another numerics version", () => {
  async function finishWith(numerics: number): Promise<{ dir: string; tasks: Task[] }> {
    const study = open(makeStudy());
    const planned = planStudy(study, { ...(await readInputs(study)), numerics });
    await savePlanned(study, planned);
    for (const task of planned.tasks) writeRecord(study.out, task, { numerics });
    return { dir: study.out, tasks: planned.tasks };
  }

  it("stand for as long as nothing new must run", async () => {
    const { dir, tasks } = await finishWith(pretraining.numerics - 1);
    writeRecord(dir, tasks[0] as Task, { status: "failed" });
    expect(await workOf(dir)).toMatchObject({
      missing: [],
      plan: { numerics: pretraining.numerics - 1, tasks },
    });
  });

  it("are never mixed with new ones, and stay on disk", async () => {
    const { dir, tasks } = await finishWith(pretraining.numerics - 1);
    editStudy(dir, { seeds: 3 });
    const work = await workOf(dir);
    expect(work.missing).toHaveLength(6);
    expect(work.notes[0]).toContain("cannot be mixed");
    await finish(dir);
    expect(tasks.every((task) => existsSync(taskFile(dir, task, "json")))).toBe(true);
  });

  it("are not replaced by an older Yardstick", async () => {
    const { dir } = await finishWith(pretraining.numerics + 1);
    editStudy(dir, { seeds: 3 });
    await expect(workOf(dir)).rejects.toThrow("Upgrade yardstick-kit");
  });
});
