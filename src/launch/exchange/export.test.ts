import { existsSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { create } from "tar";
import { describe, expect, it } from "vitest";
import type { Task } from "../../core/plan";
import { openStudy } from "../../design/open";
import {
  editStudy,
  finish,
  makeStudy,
  readTree,
  SMALL,
  shard,
  workOf,
  writeRecord,
} from "../../design/testing/studies";
import { taskFile } from "../../store/store";
import { filesIn, numbersOf, ON_CPU, waitUntil, yardstick } from "../../testing/command";
import { scratchFolder, write } from "../../testing/scratch";
import { setUpPython } from "../python/packages";
import { shardsOf } from "../stage";
import { exportStudy } from "./export";
import { mergeStudy } from "./merge";

async function archive(folder: string): Promise<string> {
  const file = join(scratchFolder(), "results.tar.gz");
  await create({ file, cwd: folder, gzip: true, prefix: "job" }, ["."]);
  return file;
}

it("a study goes out, runs in parts by Python alone, and comes back with the numbers of a local run", async () => {
  const { executable, env } = await setUpPython(["base"]);
  const settings = { seeds: 1, recipe: { ...SMALL.recipe, steps: 200, evalEvery: 50 } };
  const [dir, local] = [makeStudy(settings), makeStudy(settings)];
  const exportAndRun = async (whileRunning: (job: string, stop: () => void) => Promise<void>) => {
    const [made, job] = [scratchFolder(), join(scratchFolder(), "elsewhere")];
    expect(await yardstick(["export", dir, made, "--shards"])).toMatchObject({ exitCode: 0 });
    renameSync(made, job);
    const alone = { ...ON_CPU, ...env, PYTHONPATH: "", PYTHONSAFEPATH: "" };
    const python = execa(executable, ["-m", "yardstick", "plan.json", "--workers=1"], {
      cwd: job,
      env: alone,
      reject: false,
    });
    await whileRunning(job, () => python.kill());
    return { job, exitCode: (await python).exitCode };
  };

  const first = await exportAndRun(async (job, stop) => {
    const hasRows = () => filesIn(job, "runs", ".csv").some((file) => readFileSync(file).includes("\n1,"));
    await waitUntil(hasRows, "training starts").then(stop);
  });
  expect(first.exitCode).toBe(3);
  expect((await yardstick(["merge", dir, await archive(first.job)])).stdout).toContain("checkpoints: ");

  const second = await exportAndRun(async () => {});
  expect(await yardstick(["merge", dir, second.job])).toMatchObject({ exitCode: 0 });
  expect(Object.values(readTree(join(dir, "runs"))).join()).toContain("resumed at step");
  expect(filesIn(dir, ".work/checkpoints", ".pt")).toEqual([]);
  await yardstick(["run", local, "--workers=1"]);
  expect(numbersOf(dir)).toHaveLength(2);
  expect(numbersOf(dir)).toEqual(numbersOf(local));
}, 900_000);

describe("export", () => {
  it("holds only what is missing, with its sources and requirements, and no path of this machine", async () => {
    const dir = makeStudy();
    await finish(dir);
    write(join(dir, "opt.py"), "import helper\n");
    write(join(dir, "helper.py"), "");
    const mine = { name: "mine", optimizer: { file: "opt.py", factory: "make", requires: ["six==1.16.0"] } };
    editStudy(dir, { arms: [...SMALL.arms, mine] });
    const job = scratchFolder();
    const { tasks, absentShards } = await exportStudy(openStudy(dir), job);
    expect([tasks, absentShards.map(({ path }) => path)]).toEqual([
      3,
      ["shards/train.bin", "shards/val.bin"],
    ]);
    const tree = readTree(job);
    expect(Object.keys(tree).filter((file) => /^sources\/\w+\/(opt|helper)\.py$/.test(file))).toHaveLength(2);
    expect(tree["requirements.txt"]).toMatch(/^torch==.*\nnumpy==.*\nsix==1.16.0\n$/);
    expect(Object.values(tree).join()).not.toContain(dir);
  });

  it("holds an arm's own corpus, and no shard that the missing runs do not read", async () => {
    const corpus = { ...SMALL.corpus, train: "other/train.bin" };
    const dir = makeStudy({
      arms: [...SMALL.arms, { name: "other", optimizer: "ref", corpus, probe: false }],
    });
    write(join(dir, "other", "train.bin"), shard(20_000, 5));
    const [all, own] = [scratchFolder(), scratchFolder()];
    await exportStudy(openStudy(dir), all, { shards: true });
    const shards = shardsOf(JSON.parse(readFileSync(join(all, "plan.json"), "utf8")));
    expect(shards.map(({ path }) => existsSync(join(all, path)))).toEqual([true, true, true]);
    const { absentShards } = await exportStudy(openStudy(dir), own, { arms: ["other"] });
    expect(absentShards.map(({ path }) => path)).toEqual(["shards/train.bin", "shards/val.bin"]);
  });

  it("refreshes an earlier export without losing its results, and refuses any other folder", async () => {
    const [dir, job] = [makeStudy(), scratchFolder()];
    await exportStudy(openStudy(dir), job);
    writeRecord(job, (await workOf(dir)).tasks[0] as Task);
    expect((await exportStudy(openStudy(dir), job)).tasks).toBe(3);
    expect((await workOf(dir)).missing).toHaveLength(3);
    await expect(exportStudy(openStudy(dir), dir)).rejects.toThrow("is not an export");
  });
});

describe("merge", () => {
  it("takes from another study what matches, under this study's names", async () => {
    const other = makeStudy({ seeds: 3, arms: [{ name: "baseline", optimizer: "ref", probe: false }] });
    await finish(other);
    const dir = makeStudy();
    const { results, foreign } = await mergeStudy(openStudy(dir), other);
    expect(results.map(({ name }) => name.split("-")[0])).toEqual(["ref_s0", "ref_s1"]);
    expect(foreign).toEqual([expect.stringMatching(/^baseline_s2-/)]);
    expect((await workOf(dir)).missing).toHaveLength(2);
  });

  it("brings a run's weights, also after its record, but no link and not another run's", async () => {
    const [dir, other] = [makeStudy(), makeStudy()];
    const [late, theirs, fresh] = (await finish(other)) as [Task, Task, Task];
    writeRecord(dir, late);
    writeRecord(dir, theirs, { finished_at: "2020-01-01T00:00:00Z" });
    for (const { name } of [late, theirs, fresh])
      write(join(other, "weights", name, "sub", "model.bin"), name);
    symlinkSync(join(other, "study.json"), join(other, "weights", fresh.name, "link"));
    const expected = Object.fromEntries([late, fresh].map(({ name }) => [`${name}/sub/model.bin`, name]));
    for (const source of [await archive(other), other]) {
      rmSync(join(dir, "weights"), { recursive: true, force: true });
      await mergeStudy(openStudy(dir), source);
      expect(readTree(join(dir, "weights"))).toEqual({ ...expected, ".gitignore": "*\n" });
      expect(readdirSync(join(dir, "weights", fresh.name))).toEqual(["sub"]);
    }
  });

  it("replaces a failure, but never a result", async () => {
    const [dir, other] = [makeStudy(), makeStudy()];
    const [kept, failed] = (await finish(other)) as [Task, Task];
    writeRecord(dir, kept, { elapsed_s: 77 });
    writeRecord(dir, failed, { status: "failed" });
    const merged = await mergeStudy(openStudy(dir), await archive(other));
    expect([merged.kept.length, merged.results.length]).toEqual([1, 3]);
    expect(readFileSync(taskFile(dir, kept, "json"), "utf8")).toContain('"elapsed_s":77');
  });

  it.each(["a folder each", "the same paths", "no packing"])(
    "takes the best of two jobs that come together, with %s",
    async (layout) => {
      const [dir, parent] = [makeStudy(), scratchFolder()];
      const [first, second] = (await workOf(dir)).tasks as [Task, Task];
      writeRecord(join(parent, "a"), first);
      writeRecord(join(parent, "a"), second, { status: "failed" });
      writeRecord(join(parent, "b"), first, { status: "failed" });
      writeRecord(join(parent, "b"), second);
      const jobs = layout === "a folder each" ? ["a", "b"] : ["-C", "a", ".", "-C", "../b", "."];
      await execa("tar", ["-czf", "both.tar.gz", ...jobs], { cwd: parent });
      const { results, failures, kept, rejected } = await mergeStudy(
        openStudy(dir),
        layout === "no packing" ? parent : join(parent, "both.tar.gz"),
      );
      expect([results.length, failures, kept, rejected]).toEqual([2, [], [], []]);
      expect((await workOf(dir)).missing).toHaveLength(2);
    },
  );

  it("leaves out cut, altered and linked files, and says so", async () => {
    const [dir, other] = [makeStudy(), makeStudy()];
    const [cut, altered, linked] = (await finish(other)) as [Task, Task, Task];
    write(taskFile(other, cut, "csv"), "step,elapsed_s,loss,lr\n");
    writeRecord(other, altered, { task: { ...altered, initSeed: 99 } });
    renameSync(taskFile(other, linked, "csv"), join(other, "outside"));
    symlinkSync(join(other, "outside"), taskFile(other, linked, "csv"));
    for (const source of [other, await archive(other)]) {
      const { exitCode, stderr } = await yardstick(["merge", dir, source]);
      expect([exitCode, stderr.match(/was left out/g)?.length]).toEqual([2, 3]);
    }
    expect((await workOf(dir)).missing).toHaveLength(3);
    expect(existsSync(taskFile(dir, linked, "csv"))).toBe(false);
  });

  it("refuses a cut archive, and results of other settings", async () => {
    const [dir, other] = [makeStudy(), makeStudy({ dataSeed: 5 })];
    await finish(other);
    const file = await archive(other);
    expect(await yardstick(["merge", dir, file])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("holds nothing"),
    });
    write(file, readFileSync(file).subarray(0, 700));
    await expect(mergeStudy(openStudy(dir), file)).rejects.toThrow("cannot be unpacked");
    rmSync(file);
    await expect(mergeStudy(openStudy(dir), file)).rejects.toThrow("no such folder or archive");
  });
});
