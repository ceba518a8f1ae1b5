import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { packagePath } from "../core/paths";
import { lacksShared, sharedPath } from "../testing/needs";
import { scratchFolder, write } from "../testing/scratch";
import { PRESET_NAMES } from "../workloads/trainer/settings";
import { initStudy } from "./init";
import { loadStudy } from "./load";
import { openStudy, studyEnvironment } from "./open";
import { editStudy, finish, makeStudy, open, workOf } from "./testing/studies";

afterEach(() => void vi.unstubAllEnvs());

describe("openStudy", () => {
  it("writes a preset to out/NAME, and a folder to itself", () => {
    const dir = makeStudy();
    expect(openStudy("gpu")).toMatchObject({ name: "gpu", dir: null, out: resolve("out/gpu") });
    expect(openStudy(dir)).toMatchObject({ dir, out: dir });
    expect(openStudy(join(dir, "study.json"))).toEqual(openStudy(dir));
  });

  it("gives a kernel the same study through the environment, unless a cell names another", () => {
    const study = openStudy("gpu", { out: scratchFolder(), train: ["a.bin", "b c.bin"], val: "val.bin" });
    for (const [name, value] of Object.entries(studyEnvironment(study))) vi.stubEnv(name, value);
    expect(openStudy()).toEqual(study);
    expect(openStudy("cpu")).toMatchObject({ out: resolve("out/cpu"), shards: null });
  });

  it("says what is wrong with a name", () => {
    expect(() => openStudy("gpuu")).toThrow("gpuu: no such study");
    expect(() => openStudy(scratchFolder())).toThrow("has no study.json");
    expect(() => openStudy("gpu", { train: "a.bin" })).toThrow("Give both --train and --val");
  });

  it("never overwrites a study.json that a person has edited", async () => {
    const [dir, out] = [makeStudy(), scratchFolder()];
    await finish(dir, { out });
    editStudy(dir, { seeds: 3 });
    await finish(dir, { out });
    const copy = join(out, "study.json");
    write(copy, readFileSync(copy, "utf8").replace('"seeds": 3', '"seeds": 4'));
    await expect(finish(dir, { out })).rejects.toThrow("holds other settings");
    expect(open(out).settings.seeds).toBe(4);
  });

  it("names the cure when --out cannot be written", async () => {
    const out = join(write(join(scratchFolder(), "file"), ""), "out");
    await expect(loadStudy(openStudy("cpu", { out }))).rejects.toThrow("Choose another folder with --out");
  });

  it("loads a study that has not fetched its corpus yet", async () => {
    const { plan, pending } = await loadStudy(openStudy("gpu", { out: scratchFolder() }));
    expect([plan.corpus, pending.length]).toEqual([null, 22]);
  });

  it.skipIf(lacksShared())("reads a folder of the original scripts", async () => {
    const study = openStudy(sharedPath("origin/sample-output"), { out: scratchFolder() });
    expect(study.settings).toBeNull();
    expect((await loadStudy(study)).runs).toHaveLength(4);
  });
});

describe("initStudy", () => {
  it.each(PRESET_NAMES)("writes the %s preset's study", async (preset) => {
    const dir = scratchFolder();
    initStudy(dir, { preset });
    expect((await workOf(dir)).tasks).toEqual((await workOf(preset, { out: scratchFolder() })).tasks);
  });

  it("spells out the tuning, which is most of the finetune preset's runs", () => {
    const dir = scratchFolder();
    initStudy(dir, { preset: "finetune" });
    expect(JSON.parse(readFileSync(join(dir, "study.json"), "utf8")).tune).toEqual({ lr: "auto" });
  });

  it("adds the schema and the notebooks, and replaces nothing", () => {
    const dir = scratchFolder();
    const names = readdirSync(packagePath("notebooks")).filter((name) => name.endsWith(".ipynb"));
    const own = write(join(dir, "notebooks", `${names[0]}`), "mine");
    initStudy(dir, { preset: "cpu", train: join(dir, "data/t.bin"), val: join(dir, "data/v.bin") });
    expect(readdirSync(join(dir, "notebooks"))).toEqual(names);
    expect(readFileSync(own, "utf8")).toBe("mine");
    const { $schema = "", corpus } = open(dir).settings;
    expect(corpus).toEqual({ train: ["data/t.bin"], val: "data/v.bin" });
    expect(JSON.parse(readFileSync(join(dir, $schema), "utf8")).title).toBe("Yardstick study");
    expect(() => initStudy(dir)).toThrow("exists already");
  });
});
