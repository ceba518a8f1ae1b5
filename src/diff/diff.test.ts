/** Real scripts through the command. Each start of torch takes seconds, so the tests share a golden file. */

import { cpSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { execa } from "execa";
import { beforeAll, describe, expect, test } from "vitest";
import { packagePath } from "../core/paths";
import { processesOf, waitUntil, yardstick } from "../testing/command";
import { scratchFolder, write } from "../testing/scratch";

const PATH = [dirname(process.env.YARDSTICK_PYTHON ?? ""), process.env.PATH].join(delimiter);
const TIMEOUT_MS = 300_000;

function diffIn(cwd: string, args: string[], env = {}) {
  return yardstick(["diff", ...args], { cwd, env: { PATH, OMP_NUM_THREADS: "1", ...env } });
}

function snapshot(dir: string) {
  const entries = readdirSync(dir, { recursive: true, withFileTypes: true });
  const paths = entries.map((entry) => [join(entry.parentPath, entry.name), entry.isFile()] as const);
  return Object.fromEntries(paths.map(([path, isFile]) => [path, isFile && readFileSync(path, "latin1")]));
}

const TRAIN = `import os, torch, mine.settings
model = torch.nn.Linear(8, 2)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
def closure():
    optimizer.zero_grad()
    (model(torch.randn(4, 8)).square().mean() * mine.settings.SCALE * int(open("data/scale").read())).backward()
while True:
    optimizer.step(closure)
    torch.save(model.state_dict(), os.environ["CHECKPOINT"])
`;

test(
  "--base runs the revision's code on the same data, and leaves everything as it was",
  async () => {
    const home = scratchFolder();
    const project = join(home, "project");
    const git = (...args: string[]) =>
      execa("git", ["-c", "user.name=a", "-c", "user.email=a@b", ...args], { cwd: project });
    write(join(project, "train.py"), TRAIN);
    write(
      join(project, "run.sh"),
      "export PYTHONPATH=$SOURCES\nrm -r out; mkdir out\npython train.py >out/log\ntouch $AFTER\n",
    );
    write(join(project, "src/mine/settings.py"), "SCALE = 1\n");
    write(join(project, ".gitignore"), "data\nout\n");
    await git("init");
    await git("add", ".");
    await git("commit", "-m", "first");
    write(join(project, "src/mine/settings/__init__.py"), "SCALE = 2\n");
    rmSync(join(project, "src/mine/settings.py"));
    write(join(project, "out/log"), "yesterday's");
    symlinkSync(dirname(write(join(home, "data/scale"), "1")), join(project, "data"));
    const env = {
      CHECKPOINT: write(join(home, "model.pt"), "weights"),
      SOURCES: join(project, "src"),
      AFTER: join(home, "after"),
    };
    const [before, temporary, reports] = [snapshot(home), scratchFolder(), scratchFolder()];
    const files = ["--html", join(reports, "a.html"), "--markdown", join(reports, "a.md")];
    const { exitCode, stdout, stderr } = await diffIn(
      project,
      ["--base", "HEAD", "--json", ...files, "--", "sh", "run.sh"],
      { ...env, TMPDIR: temporary },
    );
    expect(exitCode, String(stderr)).toBe(3);
    expect(JSON.parse(String(stdout))).toMatchObject({
      answer: "different",
      first: { step: 1, part: "gradient", tensor: expect.stringMatching(/weight|bias/) },
      summary: expect.stringContaining("2 times the reference's"),
    });
    expect(String(stderr).match(/Running/g)).toHaveLength(3);
    expect([snapshot(home), readdirSync(temporary), await processesOf(temporary)]).toEqual([before, [], []]);
    expect(readFileSync(join(reports, "a.md"), "utf8")).toContain("**different**");
    expect(readFileSync(join(reports, "a.html"), "utf8")).toContain("Different from step 1");
  },
  TIMEOUT_MS,
);

describe("a golden file", { timeout: TIMEOUT_MS }, () => {
  const project = scratchFolder();
  const against = (command: string) =>
    diffIn(project, ["--against", "golden.json", "--", ...command.split(" ")]);

  beforeAll(async () => {
    cpSync(packagePath("src/diff/testing/loop.py"), join(project, "loop.py"));
    const { stdout, stderr } = await diffIn(project, [
      "--save",
      "golden.json",
      "--",
      "python",
      "loop.py",
      "clip",
    ]);
    expect(stdout, String(stderr)).toContain("Saved 12 steps");
  }, TIMEOUT_MS);

  test("holds an unseeded script in one start, whatever line ends git gave the file", async () => {
    const file = join(project, "golden.json");
    write(file, `\uFEFF${readFileSync(file, "utf8").replaceAll("\n", "\r\n")}`);
    const { exitCode, stdout, stderr } = await against("python loop.py clip workers");
    expect([exitCode, stdout, stderr]).toEqual([
      0,
      expect.stringMatching(/^Identical/),
      "Running the candidate for 12 steps",
    ]);
    expect(readdirSync(project).sort()).toEqual(["golden.json", "loop.py"]);
  });

  test.each(["ddp", "fsdp"])("holds two ranks of %s against one process", async (kind) => {
    const { stdout, stderr } = await against(
      `python -m torch.distributed.run --standalone --nproc-per-node 2 loop.py clip ${kind}`,
    );
    expect(stdout, String(stderr)).toMatch(/^Rounding/);
  });

  test("a crash gives the script's own error", async () => {
    const { exitCode, stderr } = await against("python loop.py clip crash");
    expect([exitCode, stderr]).toEqual([
      2,
      expect.stringMatching(/code 1 after 3 optimizer steps.*a planted fault/s),
    ]);
  });

  test.each([
    [["--steps", "5", "--against", "golden.json", "--", "true"], /holds 12 steps/],
    [["--against", "loop.py", "--", "true"], /not a whole golden file/],
    [["--save", "loop.py", "--", "true"], /exists and is not a golden file/],
    [["--base", "main", "--", "true"], /Cannot read the revision main/],
    [["--ref", "true"], /--ref "COMMAND" with --candidate/],
    [["--steps", "0", "--ref", "true", "--candidate", "true"], /whole number/],
    [["--against", "golden.json", "--", "no-such-program"], /candidate cannot run/],
    [["--ref", "python -c 1", "--candidate", "true"], /never imported PyTorch/],
    [["--ref", "python -c 'import torch'", "--candidate", "true"], /without an optimizer step/],
    [["--ref", "python -E loop.py", "--candidate", "true"], /lacks the hook/],
    [["--steps", "40", "--ref", "python loop.py", "--candidate", "true"], /ended after 32 of 40 steps/],
  ])("%j is refused", async (args, words) => {
    const { exitCode, stderr } = await diffIn(project, args);
    expect([exitCode, stderr]).toEqual([2, expect.stringMatching(words)]);
  });
});

test.each(["SIGINT", "SIGKILL"] as const)("%s leaves no process", { timeout: TIMEOUT_MS }, async (signal) => {
  const project = scratchFolder();
  const mark = `waits-${process.pid}-${signal}`;
  write(join(project, "run.sh"), `python -c 'import time; time.sleep(200)' ${mark}`);
  const running = diffIn(project, ["--ref", "sh run.sh", "--candidate", "true"], { TMPDIR: scratchFolder() });
  await waitUntil(async () => (await processesOf(mark)).length > 0, "the script runs");
  running.kill(signal);
  expect((await running).exitCode).toBe(signal === "SIGINT" ? 130 : undefined);
  await waitUntil(async () => (await processesOf(mark)).length === 0, "the script has ended");
});
