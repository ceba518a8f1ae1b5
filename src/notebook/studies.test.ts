import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { requireRunnable } from "../design/study";
import { scratchFolder, write } from "../testing/scratch";
import { REPORT_VARIABLE } from "./display";
import { run } from "./run";
import { changeStudy, createStudy, loadStudy, openStudy } from "./studies";

const scratch = scratchFolder();
const COMMAND = { command: ["echo", "{seed}", "{lr}", "{width}"], vars: { lr: 1, width: 2 }, seeds: 2 };
const fileOf = (name: string) => join(scratch, name, "study.json");
const create = (name: string, changes = {}) => createStudy(join(scratch, name), { ...COMMAND, ...changes });
const edit = (name: string, changes: object) =>
  writeFileSync(fileOf(name), JSON.stringify({ ...COMMAND, ...changes }));
const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
afterEach(() => {
  warn.mockClear();
  vi.unstubAllEnvs();
});

test("a study is made, changed and made again, and its file follows", () => {
  const study = create("made");
  changeStudy(study, { vars: { lr: 3 }, seeds: undefined, margin: 0.5 });
  expect(study.settings).toMatchObject({ vars: { lr: 3, width: 2 }, seeds: 10, margin: 0.5 });
  expect(openStudy(join(scratch, "made"))).toEqual(study);
  expect(create("made", { seeds: 4 }).settings).toMatchObject({ seeds: 4 });
});

test("a command runs where its script is: beside the notebook, or in the study's folder", () => {
  const cwd = vi.spyOn(process, "cwd").mockReturnValue(scratch);
  onTestFinished(() => cwd.mockRestore());
  const settings = { command: ["python", "train.py", "{seed}"] };
  for (const folder of [".", "own"]) write(join(scratch, folder, "train.py"), "");
  expect(["beside", "own"].map((name) => createStudy(name, settings).settings?.cwd)).toEqual([
    "..",
    undefined,
  ]);
});

test("bad settings write nothing", () => {
  expect(() => create("bad", { seed: 3 })).toThrow(/seeds/);
  expect(existsSync(join(scratch, "bad"))).toBe(false);
  const study = create("good");
  const before = readFileSync(fileOf("good"), "utf8");
  expect(() => changeStudy(study, { margin: -1 })).toThrow(/margin/);
  expect(readFileSync(fileOf("good"), "utf8")).toBe(before);
});

test("a person's file is changed only on request, and a preset never", () => {
  const study = create("edited");
  edit("edited", { $comment: "mine", seeds: 7 });
  changeStudy(study, { margin: 0.5 });
  expect(() => create("edited")).toThrow("changeStudy");
  expect(openStudy(fileOf("edited")).settings).toMatchObject({ $comment: "mine", seeds: 7, margin: 0.5 });
  expect(() => changeStudy(openStudy("cpu"), { seeds: 2 })).toThrow('extends: "cpu"');
});

test.each([
  ["run", run],
  ["loadStudy", loadStudy],
])("%s takes up an edit of study.json, and says so once", async (name, resultsOf) => {
  vi.stubEnv(REPORT_VARIABLE, "read");
  const study = { ...create(name) };
  edit(name, { seeds: 3 });
  expect((await resultsOf(study)).plan.tasks).toHaveLength(3);
  await resultsOf(study);
  expect(warn.mock.calls).toEqual([[expect.stringContaining("Using its new seeds.")]]);
});

test("settings that a program changed in memory stand, unless the file has changed too", async () => {
  const study = requireRunnable(create("memory"));
  study.settings.margin = 0.25;
  expect((await loadStudy(study)).plan.metrics[0].margin).toBe(0.25);
  edit("memory", { seeds: 3 });
  await expect(loadStudy(study)).rejects.toThrow("Call openStudy again");
});
