import { existsSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { CommandTask, Task } from "../../core/plan";
import { labelTask } from "../../core/tasks";
import { loadStudy } from "../../design/load";
import { savePlanned } from "../../design/planning";
import { parseSettings } from "../../design/settings/parse";
import type { SettingsInput } from "../../design/settings/schema";
import { listTasks } from "../../design/tasks";
import { finish, open, readTree, workOf, writeCommandResult } from "../../design/testing/studies";
import { findWork } from "../../design/work";
import { taskFile } from "../../store/store";
import { yardstick } from "../../testing/command";
import { scratchFolder, write } from "../../testing/scratch";
import { compareStudy } from "../../verdict/study";
import { firstSettings } from "./init";
import { command } from "./workload";

const STUDY = {
  command: ["python", "train.py", "--seed", "{seed}", "--lr={lr}", "{out}"],
  vars: { lr: 0.1 },
  seeds: 2,
  arms: ["base", { name: "fast", vars: { lr: 0.2 } }],
} satisfies SettingsInput;

function edit(dir: string, changes: SettingsInput = {}): string {
  write(join(dir, "study.json"), JSON.stringify({ ...STUDY, ...changes }));
  return dir;
}

function makeStudy(changes: SettingsInput = {}): string {
  const dir = edit(scratchFolder(), changes);
  write(join(dir, "train.py"), "import helper\n");
  write(join(dir, "helper.py"), "");
  return dir;
}

const missing = async (dir: string) => (await workOf(dir)).missing.map(labelTask);
const ALL = ["base_s0", "fast_s0", "fast_s1", "base_s1"];

describe("a command", () => {
  it("gets each value as one argument, whatever text it holds", () => {
    const holds = (value: string) => {
      const input = {
        command: ["run", "{seed}", "a={v}", "{{v}}", '{"k": 1}', "{arm}", "{out}", "{{out}}"],
        vars: { v: value },
        seeds: [7],
      };
      const { tasks } = listTasks(parseSettings(input, "study.json"), () => undefined).plan;
      expect((tasks[0] as CommandTask).command).toEqual([
        "run",
        "7",
        `a=${value}`,
        "{v}",
        '{"k": 1}',
        "baseline",
        "{out}",
        "{{out}}",
      ]);
    };
    fc.assert(fc.property(fc.oneof(fc.string(), fc.constantFrom("{seed}", "$& $(x); y")), holds), {
      seed: 1,
    });
  });

  it.each<[SettingsInput, string]>([
    [{ command: ["python", "train.py", "{lr}"] }, "command: has no {seed}"],
    [{ vars: { lr: 1, wd: 2 } }, "vars.wd: the command has no {wd}"],
    [
      { arms: ["base", { name: "b", vars: { LR: 2 } }] },
      "arms[1].vars.LR: the command has no {LR}, so this value would change nothing",
    ],
    [{ vars: { lr: null } }, '{lr} has no value for the arm "base"'],
    [{ vars: { lr: 1, seed: 2 } }, "{seed} is built in"],
    [{ arms: ["a", "b"] }, "the same setup on the same seed"],
    [{ recipe: { lr: 1 } }, "recipe: is for the built-in trainer"],
    [{ arms: [{ name: "a", optimizer: "flash" }] }, "arms[0].optimizer: is for the built-in trainer"],
    [{ command: undefined }, 'vars: is for a study with a "command"'],
    [{ command: "python train.py" as never }, "must be a list of arguments"],
    [{ arms: [{ name: "a", revision: "--output=x" }] }, "must be a git branch"],
  ])("with %j is refused", (changes, message) => {
    expect(() => parseSettings({ ...STUDY, ...changes }, "study.json")).toThrow(message);
  });
});

describe("its identity", () => {
  it("follows the script, what that imports, and the variables, but no label or metric", async () => {
    const dir = makeStudy();
    await finish(dir);
    edit(dir, { timeoutS: 5, margin: 1, metric: "val_loss", arms: ["renamed", STUDY.arms[1] as never] });
    expect(await missing(dir)).toEqual([]);
    expect(await missing(edit(dir, { vars: { lr: 0.3 } }))).toEqual(["base_s0", "base_s1"]);
    write(join(edit(dir), "helper.py"), "# edited\n");
    expect(await missing(dir)).toEqual(ALL);
  });

  it("leaves out what the study and the script write", async () => {
    const dir = makeStudy({ files: ["."] });
    await finish(dir);
    expect(await missing(dir)).toEqual([]);
    const other = makeStudy({ command: [...STUDY.command, "--output", "result.json"] });
    await finish(other);
    write(join(other, "result.json"), "{}");
    expect(await missing(other)).toEqual([]);
  });

  it("takes an arm's files from a git revision", async () => {
    const arms = [{ name: "main", revision: "HEAD" }, "branch"];
    const dir = makeStudy({ arms, files: ["*.py", "run.sh"] });
    write(join(dir, "run.sh"), "#!/bin/sh\n");
    const git = (...args: string[]) =>
      execa("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd: dir });
    await expect(workOf(dir)).rejects.toThrow("Cannot read the revision HEAD");
    for (const args of [["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "x"]]) await git(...args);
    write(join(dir, "helper.py"), "new = 1\n");
    const [main, branch] = (await finish(dir)) as CommandTask[];
    const copy = (task: CommandTask | undefined, file: string) => join(dir, `${task?.files}`, file);
    expect([main, branch].map((task) => readFileSync(copy(task, "helper.py"), "utf8"))).toEqual([
      "",
      "new = 1\n",
    ]);
    expect(statSync(copy(main, "run.sh")).mode & 0o100).toBe(0o100);
    rmSync(join(dir, ".git"), { recursive: true });
    expect(await missing(dir)).toEqual([]);
  });

  it("refuses files that are not there", async () => {
    await expect(workOf(makeStudy({ files: ["train.py", "modle.py"] }))).rejects.toThrow(
      "modle.py matches nothing",
    );
    await expect(workOf(makeStudy({ files: ["../x.py"] }))).rejects.toThrow('Set "cwd"');
  });
});

describe("its runs", () => {
  it("start with one, and stop there if it gives no such metric", async () => {
    const dir = makeStudy({ metric: "val/acc" });
    const next = () => findWork(open(dir), {}, { fetch: true });
    const first = await next();
    expect([first.missing.map(labelTask), first.more]).toEqual([["base_s0"], true]);
    await savePlanned(open(dir), first);
    writeCommandResult(dir, first.missing[0] as Task, { "test/acc": 0.5, loss: 1 });
    await expect(next()).rejects.toThrow(/stopped after base_s0.*gave no "val\/acc".*"test\/acc"/);
    edit(dir, { metric: "test/acc" });
    expect((await next()).missing.map(labelTask)).toEqual(ALL.slice(1));
  });

  it("fail the study if a later arm gives no metric", async () => {
    const dir = makeStudy();
    for (const task of await finish(dir))
      if (labelTask(task).startsWith("fast")) writeCommandResult(dir, task, { accuracy: 0.5 });
    const { exitCode, stdout } = await yardstick(["run", dir]);
    expect(exitCode).toBe(1);
    expect(stdout).toMatch(
      /fast_s0 failed: The command gave no "val_loss".*2 without a result.*Fix the cause/s,
    );
  });

  it("keep to the files that they began with", async () => {
    const dir = makeStudy();
    const previous = await findWork(open(dir), {}, { fetch: true });
    writeCommandResult(dir, previous.missing[0] as Task, { val_loss: 1 });
    write(join(dir, "helper.py"), "# edited\n");
    const { missing, notes } = await findWork(open(dir), {}, { fetch: true, previous });
    expect([missing.length, notes]).toEqual([3, [expect.stringContaining("helper.py changed")]]);
  });

  it("are read back, also from a copy, and when the study has moved away from its script", async () => {
    const [dir, out] = [makeStudy(), scratchFolder()];
    await finish(dir);
    await loadStudy(open(dir, { out }));
    const moved = join(scratchFolder(), "moved");
    renameSync(out, moved);
    rmSync(dir, { recursive: true });
    const { runs, plan } = await loadStudy(open(moved));
    expect(runs.map(({ label, val }) => [label, val.values[0]])).toEqual([
      ["base_s0", 2],
      ["base_s1", 2.01],
      ["fast_s0", 2],
      ["fast_s1", 2.01],
    ]);
    expect(plan.arms[1]).toEqual({ name: "fast", reference: "base", vars: { lr: 0.2 } });
    expect(Object.values(readTree(moved)).join()).not.toMatch(/"\//);
  });

  it("carry doubts about their logs into the verdict", async () => {
    const dir = makeStudy({ metric: "accuracy" });
    for (const task of await finish(dir))
      writeCommandResult(dir, task, { accuracy: 0.99, val_accuracy: 0.9 });
    expect(compareStudy(await loadStudy(open(dir)))[0]?.warnings).toContainEqual({
      code: "imported-log",
      blocks: false,
      message: expect.stringMatching(/^In the logs of 4 runs.*is judged, not the "val_accuracy"/),
    });
  });

  it("have crashed if any of their metrics ends in null", () => {
    const folder = scratchFolder();
    const rows = [2, 1.5, 1, null].map((b, step) => JSON.stringify({ step, a: 1, b }));
    write(join(folder, "metrics.jsonl"), `${rows.join("\n")}\n`);
    const plan = { metrics: [{ name: "a" }, { name: "b" }] };
    expect(
      command.readOutput(folder, write(join(scratchFolder(), "run.log"), ""), plan as never),
    ).toMatchObject({
      crash: expect.any(String),
    });
  });

  it("are damaged when a log is cut, and then run again", async () => {
    const dir = makeStudy();
    const [task] = (await finish(dir)) as [Task];
    write(join(taskFile(dir, task, "out"), "metrics.jsonl"), "{");
    expect((await loadStudy(open(dir))).failures[0]?.message).toContain("its log metrics.jsonl has 1 bytes");
    expect(await missing(dir)).toEqual(["base_s0"]);
  });
});

describe("init --command", () => {
  it("writes a study that finds the script where the command was typed", async () => {
    const cwd = makeStudy();
    const command = `A=1 python train.py --name "a b" --seed {seed} --opt {arm}`;
    const { exitCode } = await yardstick(["init", "new", "--command", command, "--arms", "x", "y"], { cwd });
    expect([exitCode, open(join(cwd, "new")).settings]).toMatchObject([
      0,
      { cwd: "..", files: ["train.py"] },
    ]);
    const [, task] = (await workOf(join(cwd, "new"))).missing as CommandTask[];
    expect(task?.command).toEqual([
      "env",
      "A=1",
      "python",
      "train.py",
      "--name",
      "a b",
      "--seed",
      "0",
      "--opt",
      "y",
    ]);
  });

  it("offers to inject the seed into a Python script that takes none", () => {
    const { settings, edits } = firstSettings(scratchFolder(), ["python", "train.py"], {});
    expect([settings.injectSeed, edits[0]]).toEqual([true, expect.stringContaining('"injectSeed"')]);
  });

  it.each([
    ["./train", "has no {seed}"],
    ["python train.py {seed} | tee log", "no shell"],
    ['python "train.py {seed}', "Check its quotes"],
  ])("refuses %s", async (command, message) => {
    const dir = join(scratchFolder(), "new");
    const { exitCode, stderr } = await yardstick(["init", dir, "--command", command]);
    expect([exitCode, stderr, existsSync(dir)]).toEqual([2, expect.stringContaining(message), false]);
  });
});
