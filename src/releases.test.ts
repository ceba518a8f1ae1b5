/** A folder that a release wrote opens whole. src/testing/releases/make.ts made the fixtures. */

import { readFileSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { packagePath } from "./core/paths";
import { readTree, workOf } from "./design/testing/studies";
import { setUpPython } from "./launch/python/packages";
import { filesIn, ON_CPU } from "./testing/command";
import { archiveOf, Checkout, FINISHED, GAPS_FILE } from "./testing/releases/checkout";
import { scratchFolder } from "./testing/scratch";

const today = new Checkout(packagePath(), scratchFolder());
const GAPS: Record<string, object> = JSON.parse(readFileSync(GAPS_FILE, "utf8"));

/** For `toMatchObject`: the same value, with each number to this many significant digits. */
function near(value: unknown, digits = 9): object {
  const close = (number: number) => expect.closeTo(number, digits - Math.log10(Math.abs(number) || 1));
  return JSON.parse(JSON.stringify(value), (_, item) => (typeof item === "number" ? close(item) : item));
}

const contents = (files: string[]) => files.map((file) => readFileSync(file, "utf8"));
const resultFiles = (dir: string, extension = ".json") =>
  ["runs", "probes"].flatMap((part) => filesIn(dir, part, extension));

async function curvesOf(dir: string) {
  const { runs, failures, pending } = await today.load(dir);
  expect([...failures, ...pending]).toEqual([]);
  return Object.fromEntries(runs.map(({ label, train, val }) => [label, [...train.values, ...val.values]]));
}

test.each([...FINISHED, ...today.recorded()])(
  "%s opens whole, has nothing to train, gives the same gaps, and is left as it was",
  async (name) => {
    const dir = today.locate(name);
    const before = readTree(dir);
    const results = await today.load(dir);
    expect([...results.failures, ...results.pending]).toEqual([]);
    expect(results.plan.tasks.map((task) => `${task.name}.json`).sort()).toEqual(
      resultFiles(dir)
        .map((file) => basename(file))
        .sort(),
    );
    const { runs, auxiliary = [], probes, splitError } = results;
    const shown = [...runs, ...auxiliary, ...probes, splitError].flatMap((result) => result?.id ?? []);
    expect(shown.sort()).toEqual(
      contents(resultFiles(dir))
        .map((text) => JSON.parse(text).id)
        .sort(),
    );
    expect(await workOf(dir, { out: scratchFolder() })).toMatchObject({ missing: [], more: false });
    expect(today.gaps(results)).toMatchObject(near(GAPS[name] ?? {}));
    expect(readTree(dir)).toEqual(before);
  },
);

test.each(FINISHED)("%s retrains nothing in its own folder, even without the user's files", async (name) => {
  const dir = today.unpack(name);
  const before = contents(resultFiles(dir));
  for (const file of "train.bin val.bin model.py mine.py train.sh train.csv val.csv tiny".split(" "))
    rmSync(join(dir, file), { recursive: true, force: true });
  expect((await today.command("run", dir)).stdout).toContain("Nothing to run");
  expect(contents(resultFiles(dir))).toEqual(before);
  expect(today.gaps(await today.load(dir))).toMatchObject(near(GAPS[name]));
});

test.each(["0.1.0/finished", "0.2.0/tuned"])("%s opens in a folder that is read-only", async (name) => {
  const dir = today.unpack(name);
  const before = readTree(dir);
  // Root may write anywhere, so it becomes another user once the library is loaded.
  const program = `const ys = require(${JSON.stringify(packagePath())});
    process.chdir(process.argv[1]);
    if (process.getuid() === 0) process.setuid(65534);
    ys.loadStudy(ys.openStudy(".")).then((results) => console.log(results.runs.length, results.pending.length));`;
  await execa("chmod", ["-R", "a+rX,a-w", dir]);
  await execa("chmod", ["a+x", dirname(dir), dirname(dirname(dir))], { reject: false });
  const { stdout } = await execa(process.execPath, ["-e", program, dir]).finally(() =>
    execa("chmod", ["-R", "u+w", dir]),
  );
  expect(stdout).toBe(`${(await today.load(dir)).runs.length} 0`);
  expect(readTree(dir)).toEqual(before);
});

describe.each(["0.1.0", "0.2.0"])("an interrupted study of %s", (release) => {
  /** CPUs round differently, and bf16 weights make the most of it. */
  async function expectResumed(dir: string): Promise<void> {
    const { adamax_s1, ...undisturbed } = await curvesOf(today.unpack(`${release}/finished`));
    expect(await curvesOf(dir)).toMatchObject(near(undisturbed, 3));
    // Adamax has since lost its weight decay, so its new run must not pass for one of the old.
    const adamax = (await today.load(dir)).runs.filter(({ arm }) => arm === "adamax");
    expect(adamax[1]?.environment).not.toEqual(adamax[0]?.environment);
    const resumed = filesIn(dir, "runs", ".log").filter((log) =>
      /resumed at/.test(readFileSync(log, "utf8")),
    );
    expect(resumed).toEqual([expect.stringContaining("flash_s1"), expect.stringContaining("mine_s1")]);
  }

  test("takes the results of its exported job", async () => {
    const dir = today.unpack(`${release}/interrupted`);
    await today.command("merge", dir, archiveOf(`${release}/job-results`));
    expect(await curvesOf(dir)).toEqual(await curvesOf(today.unpack(`${release}/finished`)));
    expect((await workOf(dir)).missing).toEqual([]);
  });

  test("goes on from its checkpoints in its unfinished export, and leaves its finished runs alone", async () => {
    const [dir, job] = [today.unpack(`${release}/interrupted`), today.unpack(`${release}/job`)];
    const finished = resultFiles(dir, "").filter((file) => !/(flash|mine)_s1/.test(file));
    const before = contents(finished);
    await today.command("export", dir, job, "--shards");
    const { executable, env } = await setUpPython(["base"]);
    const options = { cwd: job, env: { ...env, ...ON_CPU, PYTHONPATH: job } };
    await execa(executable, ["-m", "yardstick", "plan.json", "--workers", "1"], options);
    await today.command("merge", dir, job);
    await expectResumed(dir);
    expect(contents(finished)).toEqual(before);
  }, 900_000);
});
