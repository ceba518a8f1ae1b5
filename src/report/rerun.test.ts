/** Reports whose cells start real trainers. */

import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { notebookOf, writeNotebook } from "../notebook/testing/notebooks";
import { descendantsOf, stillAlive, untilTraining, writeTinyStudy } from "../notebook/testing/training";
import { yardstick } from "../testing/command";
import { scratchFolder } from "../testing/scratch";

const scratch = scratchFolder();
const LAUNCH =
  'import * as ys from "yardstick-kit"; ys.show(ys.plotCurves(await ys.run(ys.openStudy(), { only: "runs" })));';
const TWO_NOTEBOOKS = ["1.ipynb", "2.ipynb"];

function makeStudy(name: string, steps: number, changes: object = {}, notebooks = ["1.ipynb"]): string {
  const folder = join(scratch, name);
  writeTinyStudy(folder, steps, changes);
  for (const file of notebooks) writeNotebook(join(folder, "notebooks"), notebookOf(file, LAUNCH));
  return folder;
}

test("cells launch what is missing, and a second report needs no Python", async () => {
  const folder = makeStudy("fresh", 20);
  const first = await yardstick(["report", folder]);
  expect(first.exitCode, first.stdout + first.stderr).toBe(0);
  expect(first.stderr).toContain("[4/4]");
  const verdicts = readFileSync(join(folder, "verdicts.json"), "utf8");
  expect(JSON.parse(verdicts).comparisons).toMatchObject([{ step: 20, n: { reference: 2, candidate: 2 } }]);
  expect(existsSync(join(folder, "history.json"))).toBe(true);

  const second = await yardstick(["report", folder], {
    env: { YARDSTICK_PYTHON: join(scratch, "no-python") },
  });
  expect(second.exitCode).toBe(0);
  expect(readFileSync(join(folder, "verdicts.json"), "utf8")).toBe(verdicts);
});

test("--max-gpu-hours holds for the cells' launches", async () => {
  const folder = makeStudy("limited", 20, {}, TWO_NOTEBOOKS);
  const { stdout, stderr } = await yardstick(["report", folder, "--max-gpu-hours", "1e-9"]);
  expect(stderr).toContain("Stopped at the limit");
  expect(stdout).toContain("3 runs not run");
});

test("a failed run is tried once, and the report is written and says so", async () => {
  const arms = ["ref", { name: "broken", optimizer: { file: "broken.py", factory: "make" } }];
  const folder = makeStudy("failing", 20, { seeds: 1, arms }, TWO_NOTEBOOKS);
  const tries = join(folder, "tries");
  const factory = `def make(model, lr):\n    open(${JSON.stringify(tries)}, "a").write("x")\n    raise ValueError("no luck")\n`;
  writeFileSync(join(folder, "broken.py"), factory);
  const { exitCode, stdout, stderr } = await yardstick(["report", folder]);
  expect(exitCode, stderr).toBe(1);
  expect(stdout).toMatch(/broken_s0 failed: .*no luck/);
  expect(readFileSync(tries, "utf8")).toBe("x");
  expect(readFileSync(join(folder, "report.html"), "utf8")).toMatch(/id="troubles".*no luck/s);
});

test("a study that cannot run exits with 2, unless it is only to be shown", async () => {
  const folder = makeStudy("refused", 20);
  const env = { YARDSTICK_PYTHON: join(scratch, "no-python") };
  const refused = await yardstick(["report", folder], { env });
  expect(refused.exitCode).toBe(2);
  expect(refused.stderr).toMatch(/yardstick: YARDSTICK_PYTHON: .* does not start/);

  const shown = await yardstick(["report", folder, "--no-run"], { env });
  expect(shown.exitCode).toBe(0);
  expect(shown.stdout).toContain("4 runs not run");
  expect(readdirSync(folder)).toContain("report.html");
});

test.each(["SIGINT", "SIGTERM", "SIGKILL"] as const)("%s leaves no kernel and no trainer", async (signal) => {
  const folder = makeStudy(signal, 1_000_000, { seeds: 1, arms: ["ref"] });
  const command = yardstick(["report", folder]);
  await untilTraining(folder);
  const started = descendantsOf(command.pid);
  expect(started.filter((process) => /kernel|python/i.test(process.command)).length).toBeGreaterThanOrEqual(
    3,
  );
  command.kill(signal);
  const { exitCode } = await command;
  if (signal !== "SIGKILL") expect([exitCode, stillAlive(started)]).toEqual([130, []]);
  await expect.poll(() => stillAlive(started), { timeout: 60_000 }).toEqual([]);
});
