import { existsSync, readFileSync, renameSync } from "node:fs";
import { basename, join } from "node:path";
import { execa } from "execa";
import { describe, expect, it } from "vitest";
import { loadStudy } from "../design/load";
import { openStudy } from "../design/open";
import type { SettingsInput } from "../design/settings/schema";
import { readTree } from "../design/testing/studies";
import { COMMAND, filesIn, ON_CPU, processesOf, SCRIPT, waitUntil, yardstick } from "../testing/command";
import { scratchFolder, write } from "../testing/scratch";
import { exportStudy } from "./exchange/export";
import { mergeStudy } from "./exchange/merge";
import type { Progress } from "./progress";
import { setUpPython } from "./python/packages";
import { runStudy } from "./run";

function makeStudy(settings: SettingsInput = {}, script = SCRIPT): string {
  const dir = join(scratchFolder(), "study");
  write(join(dir, "train.sh"), script);
  write(join(dir, "study.json"), JSON.stringify({ ...COMMAND, ...settings }));
  return dir;
}

it("gives a command the user's own variables and folder, and writes no secret down", async () => {
  const [dir, out] = [makeStudy({}, `cat data.txt\n${SCRIPT}`), scratchFolder()];
  write(join(dir, "data.txt"), "beside the script\n");
  const env = { WANDB_API_KEY: "only-for-the-command", PYTHONPATH: "/mine", PYTHONSAFEPATH: undefined };
  expect((await yardstick(["run", dir, "--dry-run"])).stdout).not.toContain("To download");
  const { stdout, stderr } = await yardstick(["run", dir, "--out", out], { env });
  expect(stdout, stderr).toContain("4 done.");
  const log = readFileSync(filesIn(out, "runs", ".log")[0] as string, "utf8");
  for (const line of [/^beside the script$/m, /^PYTHONPATH=.*startup:\/mine$/m, /^WANDB_API_KEY=/m])
    expect(log).toMatch(line);
  expect(log).not.toMatch(/PYTHONSAFEPATH|YARDSTICK_RESTORE/);
  expect(Object.values(readTree(out)).join()).not.toContain(env.WANDB_API_KEY);
  expect((await yardstick(["run", dir, "--out", out, "--dry-run"])).stdout).toContain("0 of 4 tasks");
});

it("refuses a command that spells out a secret", async () => {
  const env = { HF_TOKEN: "an-example-of-a-token" };
  const dir = makeStudy({
    command: ["sh", "train.sh", "{seed}", "{arm}", env.HF_TOKEN],
    vars: {},
    arms: [{ name: "a" }],
  });
  const fresh = join(scratchFolder(), "new");
  const before = readTree(dir);
  for (const args of [
    ["run", dir],
    ["export", dir, fresh],
    ["init", fresh, "--command", `train {seed} --token=${env.HF_TOKEN}`],
  ]) {
    const { exitCode, stderr } = await yardstick(args, { env });
    expect([exitCode, stderr]).toEqual([2, expect.stringContaining("holds the value of HF_TOKEN")]);
  }
  expect(readTree(dir)).toEqual(before);
});

it("shows its rounds as one count, and tries a failure once", async () => {
  const dir = makeStudy({}, `[ "$1$2" != 12 ] || exit 1\n${SCRIPT}`);
  const seen: Progress[] = [];
  const outcome = await runStudy(openStudy(dir), { onProgress: (progress) => seen.push(progress) });
  expect(outcome).toMatchObject({ ran: 3, left: 0, failures: [{ task: "other_s1" }] });
  const ends = seen.filter(({ message }) => /^\w+ (done|FAILED)/.test(message ?? ""));
  expect(ends.map(({ done }) => done)).toEqual([1, 2, 3, 4]);
  expect(ends.at(-1)).toMatchObject({ total: 4, fraction: 1 });
  const { stdout } = await yardstick(["run", dir, "--dry-run"]);
  expect(stdout).toMatch(/other: 1 run, \d+ s at the \d+ s a run measured on .*\n +sh train\.sh 1 2 \{out\}/);
});

it("stops after a first run without the metric", async () => {
  const dir = makeStudy({ metric: { name: "score", better: "higher" } });
  expect(await yardstick(["run", dir])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("val_loss"),
  });
  expect(filesIn(dir, "runs", ".json")).toHaveLength(1);
});

it("keeps one deadline over its rounds", async () => {
  const dir = makeStudy({}, `[ "$1$2" = 01 ] || sleep 100\n${SCRIPT}`);
  const { ran, left } = await runStudy(openStudy(dir), { deadlineS: 2 });
  // On a very slow machine, even the first round is cut short.
  expect([ran, left]).toEqual(ran > 0 ? [1, 3] : [0, 1]);
});

it("says so when the study is moved in mid-run, and goes on in its new place", async () => {
  const hold = write(join(scratchFolder(), "hold"), "");
  const dir = makeStudy({}, `touch '${hold}.reached'; while [ -e '${hold}' ]; do sleep 0.1; done\n${SCRIPT}`);
  const running = yardstick(["run", dir]);
  await waitUntil(() => existsSync(`${hold}.reached`), "the command starts");
  renameSync(dir, `${dir} moved`);
  renameSync(hold, `${hold}.released`);
  const { exitCode, stderr } = await running;
  expect({ exitCode, stderr }).toEqual({
    exitCode: 2,
    stderr: expect.stringContaining("was moved or deleted"),
  });
  expect(stderr).not.toContain("Traceback");
  expect([existsSync(dir), await processesOf(dir)]).toEqual([false, []]);
  expect(await yardstick(["run", `${dir} moved`])).toMatchObject({ exitCode: 0 });
});

describe("a tuned study", () => {
  const TUNED = { tune: { level: [1, 2] }, arms: [{ name: "base" }], seeds: 2 };

  it("gives the cost of its later rounds, and keeps to a limit on cost", async () => {
    const dir = makeStudy(TUNED);
    expect((await yardstick(["run", dir, "--dry-run"])).stdout).toMatch(
      /base: 2 runs.*expected, about 4 runs.*at most 4 runs/s,
    );
    const { stdout, stderr } = await yardstick(["run", dir, "--max-gpu-hours", "1e-9"]);
    expect([stdout, stderr]).toEqual([
      expect.stringContaining("1 done"),
      expect.stringContaining("Stopped at the limit"),
    ]);
    expect(await yardstick(["run", dir, "--max-gpu-hours", "soon"])).toMatchObject({ exitCode: 2 });
  });

  it("is exported a round at a time, and merged with all of its rounds at once", async () => {
    const { executable } = await setUpPython(["command"]);
    const [dir, job] = [makeStudy(TUNED), scratchFolder()];
    const env = { ...ON_CPU, PYTHONPATH: "", PYTHONSAFEPATH: "" };
    const messages: unknown[] = [];
    const onProgress = ({ message }: Progress) => messages.push(message);
    for (const _ of ["tuning", "seeds"]) {
      expect((await exportStudy(openStudy(dir), job, { onProgress })).tasks).toBe(2);
      await execa(executable, ["-m", "yardstick", "plan.json"], { cwd: job, env });
    }
    expect(messages).toEqual([expect.stringContaining("Another round")]);
    const { results, foreign, left, more } = await mergeStudy(openStudy(makeStudy(TUNED)), job);
    expect([results.length, foreign, left, more]).toEqual([4, [], 0, false]);
  });
});

it("is exported whole, run as its instructions say, and merged without the script's checkpoints", async () => {
  const { executable } = await setUpPython(["command"]);
  const [dir, job] = [makeStudy(), join(scratchFolder(), "job")];
  expect((await yardstick(["export", dir, job])).stdout).toContain("Exported 4 tasks");
  expect(readFileSync(join(job, "requirements.txt"), "utf8")).not.toContain("torch");
  const env = { ...ON_CPU, PYTHONPATH: "", PYTHONSAFEPATH: "" };
  await execa(executable, ["-m", "yardstick", "plan.json"], { cwd: job, env });
  const [pack = ""] = /tar -czf .*/.exec(readFileSync(join(job, "HOW-TO-RUN.txt"), "utf8")) ?? [];
  await execa("sh", ["-c", pack], { cwd: job });
  const archive = join(job, "..", "results.tar.gz");
  expect((await execa("tar", ["-tzf", archive])).stdout).not.toContain("model.pt");
  expect((await yardstick(["merge", dir, archive])).stdout).toContain("new results: 4");
  expect(Object.keys(readTree(dir)).map((file) => basename(file))).not.toContain("model.pt");
  expect((await loadStudy(openStudy(dir))).runs.map(({ val }) => val.values.at(-1))).toEqual(
    expect.arrayContaining([6.1, 6.11, 6.2, 6.21]),
  );
});

it("leaves a folder of the user's own weights alone in a merge", async () => {
  const [ran, dir] = [makeStudy(), makeStudy()];
  await runStudy(openStudy(ran));
  const ignore = write(join(dir, "weights", ".gitignore"), "*.tmp\n");
  expect((await mergeStudy(openStudy(dir), ran)).results).toHaveLength(4);
  expect(readFileSync(ignore, "utf8")).toBe("*.tmp\n");
});
