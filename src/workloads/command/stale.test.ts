/** Real runs of a Python script, and what makes them start again. */

import { cpSync, readFileSync, rmSync, statSync, truncateSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, it } from "vitest";
import { loadStudy } from "../../design/load";
import { openStudy } from "../../design/open";
import { requireRunnable } from "../../design/study";
import { readTree } from "../../design/testing/studies";
import { findWork } from "../../design/work";
import { exportStudy } from "../../launch/exchange/export";
import { runStudy } from "../../launch/run";
import { scratchFolder, write } from "../../testing/scratch";
import { compareStudy } from "../../verdict/study";

const SCRIPT = `import glob, os, random, sys
sys.path.append("site-packages")
import lib
random.seed(1337)
level = sum(float(open(name).read()) for name in glob.glob("data/*.txt"))
if os.path.exists("more.json"): level += float(open("more.json").read())
open("big.bin"); open("model.bin", "w").write(str(random.random()))
print("step 1 val_loss", level + lib.LEVEL + random.random() / 1000)`;

function install(dir: string, version: number): void {
  rmSync(join(dir, "site-packages"), { recursive: true, force: true });
  write(join(dir, "site-packages", "lib.py"), `LEVEL = ${version}`);
  write(join(dir, "site-packages", `lib-${version}.0.dist-info`, "METADATA"), "");
}

function makeProject(settings: object): string {
  const dir = scratchFolder();
  write(join(dir, "train.py"), SCRIPT);
  write(join(dir, "data", "0.txt"), "1");
  truncateSync(write(join(dir, "big.bin"), ""), 2 ** 21);
  install(dir, 1);
  const study = { command: ["python3", "-B", "train.py"], injectSeed: true, ...settings };
  write(join(dir, "study.json"), JSON.stringify(study));
  return dir;
}

/** What a run would say first, and nothing if it has nothing to do. */
async function why(dir: string): Promise<string[]> {
  const { missing, notes } = await findWork(requireRunnable(openStudy(dir)), {}, { fetch: false });
  expect(missing.length > 0).toBe(notes.length > 0);
  return notes.map((note) => note.replace(/^The runs of "(\w+)" start again/, "$1"));
}

async function losses(dir: string): Promise<number[]> {
  await runStudy(openStudy(dir));
  return (await loadStudy(openStudy(dir))).runs.map(({ val }) => val.values[0] as number);
}

it("reruns after a change to what a run read, says why, and takes old runs back when it is undone", async () => {
  const dir = makeProject({ seeds: 2, arms: ["a"] });
  const first = await losses(dir);
  expect([new Set(first).size, first.map(Math.round)]).toEqual([2, [2, 2]]);
  for (const name of ["notes.txt", "model.bin", "data/README.md"]) write(join(dir, name), "unread");
  utimesSync(join(dir, "big.bin"), 1, 1);
  expect(await why(dir)).toEqual([]);

  for (const [name, reason] of [
    ["data/1.txt", "the files data/*.txt have changed"],
    ["more.json", "more.json is new"],
  ] as const) {
    write(join(dir, name), "1");
    expect(await why(dir)).toEqual([`a: ${reason}.`]);
    rmSync(join(dir, name));
  }
  install(dir, 2);
  expect(await why(dir)).toEqual(["a: lib is now 2.0, not 1.0."]);
  install(dir, 1);

  // Neither its size nor its time tells of this edit.
  const big = readFileSync(join(dir, "big.bin"));
  utimesSync(write(join(dir, "big.bin"), Buffer.from(big).fill(1, 9, 10)), 1, 1);
  expect([statSync(join(dir, "big.bin")).mtimeMs, await why(dir)]).toEqual([
    1000,
    ["a: big.bin has changed."],
  ]);
  write(join(dir, "big.bin"), big);

  write(join(dir, "more.json"), "5");
  expect((await losses(dir)).map(Math.round)).toEqual([7, 7]);
  const moved = scratchFolder();
  cpSync(dir, moved, {
    recursive: true,
    filter: (path) => !/\/(data|train\.py|more\.json|\.work)$/.test(path),
  });
  expect([await why(moved), (await losses(moved)).map(Math.round)]).toEqual([[], [7, 7]]);
  rmSync(join(dir, "more.json"));
  expect([await why(dir), await losses(dir)]).toEqual([[], first]);
  rmSync(join(dir, "data"), { recursive: true });
  expect(await why(dir)).toEqual([]);
});

it("runs a revision on its whole tree, and passes a branch that changes nothing that runs read", async () => {
  const dir = makeProject({ seeds: 2, arms: [{ name: "main", revision: "main" }, "branch"] });
  const git = (...args: string[]) =>
    execa("git", ["-c", "user.name=a", "-c", "user.email=a@b", ...args], { cwd: dir });
  const token = `ghp_${"a1B".repeat(12)}`;
  write(join(dir, "deploy.yaml"), token);
  await git("init", "-b", "main");
  await git("add", "train.py", "data", "deploy.yaml");
  await git("commit", "-m", "one");
  write(join(dir, "deploy.yaml"), "edited");
  const job = join(scratchFolder(), "job");
  await exportStudy(openStudy(dir), job);
  expect(Object.keys(readTree(job)).join()).toMatch(/revisions\/\w+\/data\/0\.txt/);
  expect(Object.values(readTree(job)).join()).not.toContain(token);

  const answer = async () => compareStudy(await loadStudy(openStudy(dir)))[0]?.answer;
  expect([(await losses(dir)).map(Math.round), await answer()]).toEqual([[2, 2, 2, 2], "yes"]);
  await git("commit", "-am", "nothing that is read");
  expect(await why(dir)).toEqual([]);
  write(join(dir, "more.json"), "3");
  await git("add", "more.json");
  expect(await why(dir)).toEqual(["branch: more.json is new."]);
  expect([(await losses(dir)).map(Math.round), await answer()]).toEqual([[2, 2, 5, 5], "no"]);
  await git("commit", "-m", "two");
  expect(await why(dir)).toEqual(["main: more.json is new."]);
});
