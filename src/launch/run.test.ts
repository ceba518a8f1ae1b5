import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { loadStudy } from "../design/load";
import { openStudy } from "../design/open";
import { editStudy, makeStudy, readTree, SMALL, shard, workOf } from "../design/testing/studies";
import { filesIn, processesOf, recordsIn, yardstick } from "../testing/command";
import { scratchFolder, write } from "../testing/scratch";
import { pretraining } from "../workloads/pretraining";
import { isSlowOnCpu } from "./backend";
import type { Progress } from "./progress";
import { setUpPython } from "./python/packages";
import { runStudy } from "./run";

const NO_PYTHON = { env: { YARDSTICK_PYTHON: "/no/such/python" } };

// Each worker process takes seconds to import torch.
vi.setConfig({ testTimeout: 600_000 });

beforeAll(() => setUpPython(["base"]).then(() => {}), 900_000);

describe("a study of the user's own, with awkward names", () => {
  const TOKEN = "hf_notARealTokenAtAll";
  const NAMES = ['=SUM(A1) "it\'s" </script>', "../../-escape"] as const;
  const SOURCE = `
import os, torch
from rates import SCALE

def model(vocab, context, width):
    print(os.environ)
    return torch.nn.Sequential(torch.nn.Embedding(vocab, width), torch.nn.Linear(width, vocab))

def make(model, lr):
    return torch.optim.SGD(model.parameters(), lr=lr * SCALE)
`;
  const dir = makeStudy({
    model: { file: "mine.py", factory: "model", args: { width: 8 } },
    arms: [
      { name: NAMES[0], optimizer: { import: "torch.optim.Adamax" }, probe: false },
      { name: NAMES[1], optimizer: { file: "mine.py", factory: "make" } },
    ],
  });
  write(join(dir, "mine.py"), SOURCE);
  write(join(dir, "rates.py"), "SCALE = 10\n");

  it("runs, with results on standard output and progress on standard error", async () => {
    const { exitCode, stdout, stderr } = await yardstick(["run", dir], { env: { HF_TOKEN: TOKEN } });
    expect({ exitCode, stdout }, stderr).toEqual({
      exitCode: 0,
      stdout: expect.stringContaining(`5 done.\nThe results are in ${dir}\nIs ${NAMES[1]} no worse`),
    });
    expect(stderr).toContain(`${NAMES[0]}_s1 done`);
    const { runs, probes } = await loadStudy(openStudy(dir));
    expect(runs.map(({ arm }) => arm)).toEqual([NAMES[0], NAMES[0], NAMES[1], NAMES[1]]);
    expect(probes).toMatchObject([{ variant: NAMES[1], n_params: 64 * 8 * 2 + 64 }]);
  });

  it("keeps tokens out of its files, and bytecode out of its folder", () => {
    const tree = readTree(dir);
    expect(Object.values(tree).join()).toContain("environ(");
    expect(Object.values(tree).join()).not.toContain(TOKEN);
    expect(Object.keys(tree).join()).not.toContain("__pycache__");
  });

  it("then needs no Python, shards or source, and is not written to", async () => {
    for (const file of ["train.bin", "val.bin", "mine.py", ".work"])
      rmSync(join(dir, file), { recursive: true });
    const [before, out] = [readTree(dir), scratchFolder()];
    const again = await yardstick(["run", dir, "--out", out], NO_PYTHON);
    expect(again).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("Nothing to run.") });
    expect((await loadStudy(openStudy(dir, { out }))).runs).toHaveLength(4);
    expect(readTree(dir)).toEqual(before);
  });
});

it("records each fault with its cause, goes on, and tries again next time", async () => {
  const FAULTS = `
import errno, os, time, torch

def make(model, lr, fault):
    if os.environ.get("FAULTY"):
        if fault == "crash": os.abort()
        if fault == "out-of-memory": torch.empty(2**60, dtype=torch.uint8)
        if fault == "disk-full": raise OSError(errno.ENOSPC, "No space left on device")
    return torch.optim.SGD(model.parameters(), lr=lr)
`;
  const causes = ["crash", "disk-full", "out-of-memory"];
  const arms = [...causes, "sound"].map((fault) => {
    return { name: fault, optimizer: { file: "faults.py", factory: "make", args: { fault } }, probe: false };
  });
  const dir = makeStudy({ seeds: 1, arms });
  write(join(dir, "faults.py"), FAULTS);
  const first = await yardstick(["run", dir, "--workers=1"], { env: { FAULTY: "1" }, cwd: dir });
  expect(first).toMatchObject({
    exitCode: 1,
    stdout: expect.stringContaining("1 done, 3 without a result."),
  });
  expect((await loadStudy(openStudy(dir))).failures.map(({ cause }) => cause)).toEqual(causes);

  expect(await yardstick(["run", dir, "--workers=1"])).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining("3 done."),
  });
  expect(recordsIn(dir).map(({ status }) => status)).toEqual(["ok", "ok", "ok", "ok"]);
});

it("records a hang and a probe's time-out, and leaves no process", async () => {
  const optimizer = { file: "hang.py", factory: "make" };
  const dir = makeStudy({ seeds: 1, arms: [{ name: "hang", optimizer }], hangTimeoutS: 1, probeTimeoutS: 1 });
  write(join(dir, "hang.py"), "import time\ntime.sleep(1000)\n");
  expect(await yardstick(["run", dir])).toMatchObject({ exitCode: 1 });
  expect((await loadStudy(openStudy(dir))).failures.map(({ cause }) => cause)).toEqual(["timeout", "hang"]);
  expect(await processesOf(dir)).toEqual([]);
});

it("records a run that the job's budget has no time for as skipped", async () => {
  const dir = makeStudy({ jobBudget: { totalS: 400, reserveS: 300, minRunS: 300 } });
  expect(await yardstick(["run", dir])).toMatchObject({
    exitCode: 0,
    stdout: expect.stringContaining("ref_s0 skipped"),
  });
  expect(recordsIn(dir).map(({ status }) => status)).toEqual(Array(4).fill("skipped"));
});

it("reports progress to a caller, and stops at its signal with a checkpoint", async () => {
  vi.stubEnv("CUDA_VISIBLE_DEVICES", "");
  const dir = makeStudy({ recipe: { ...SMALL.recipe, steps: 1_000_000 } });
  const controller = new AbortController();
  const onProgress = ({ active: [run] }: Progress) => run && run.step > 0 && controller.abort();
  const listeners = process.listenerCount("SIGINT");
  const outcome = await runStudy(openStudy(dir), { workers: 1, onProgress, signal: controller.signal });
  vi.unstubAllEnvs();
  expect(outcome).toEqual({
    ran: 0,
    failures: [],
    left: 4,
    interrupted: true,
    detached: false,
    crashed: false,
  });
  expect(filesIn(dir, ".work/checkpoints", ".pt")).toHaveLength(1);
  expect(await processesOf(dir)).toEqual([]);
  expect(process.listenerCount("SIGINT")).toBe(listeners);
});

describe("refuses before any training", () => {
  const patched = (offset: number, value: number) => {
    const bytes = shard(2000);
    bytes.writeUInt16LE(value, offset);
    return bytes;
  };

  it.each([
    ["a wrong magic", patched(0, 1), /magic|not a token shard/],
    ["a wrong version", patched(4, 9), /version/],
    ["a cut shard", shard(2000).subarray(0, 3000), /cut/],
    ["a token outside the vocabulary", patched(2000, 64), /vocab/],
    ["a shard shorter than the context", shard(10), /context/],
  ])("%s", async (_, bytes, cause) => {
    const dir = makeStudy();
    write(join(dir, "train.bin"), bytes);
    const { exitCode, stderr } = await yardstick(["run", dir]);
    expect(exitCode).toBe(2);
    expect(stderr).toMatch(cause);
    expect(stderr).toContain("train.bin");
    expect(existsSync(join(dir, "runs"))).toBe(false);
  });

  it("a newer study format, and a Python that does not start", async () => {
    const dir = makeStudy();
    expect(await yardstick(["run", dir], NO_PYTHON)).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("YARDSTICK_PYTHON"),
    });
    editStudy(dir, { format: 99 });
    expect(await yardstick(["run", dir])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("Upgrade"),
    });
  });
});

it("does not take a Python that crashed for one that met its deadline", async () => {
  const dir = makeStudy();
  const hooks = join(dir, "hooks");
  write(join(hooks, "sitecustomize.py"), "import os, sys\nif '--lifeline' in sys.orig_argv: os._exit(70)\n");
  const result = await yardstick(["run", dir, "--deadline", "600"], { env: { PYTHONPATH: hooks } });
  expect(result).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("exited with 70") });
});

it("takes only GPU-sized presets for days of work on a CPU", async () => {
  const isSlow = async (preset: string) =>
    isSlowOnCpu(pretraining, (await workOf(preset, { out: scratchFolder() })).tasks);
  expect([await isSlow("cpu"), await isSlow("gpu")]).toEqual([false, true]);
});

it("gives the paper's cost without Python, a download or a file", async () => {
  const cwd = scratchFolder();
  const { exitCode, stdout } = await yardstick(["run", "paper", "--dry-run"], {
    cwd,
    env: { ...NO_PYTHON.env, HF_HUB_OFFLINE: "1" },
  });
  expect(exitCode).toBe(0);
  // 13 runs of 20,000 x 491,520 tokens, at 500k a second.
  expect(stdout).toContain("128B tokens, 71.0 h (71 GPU-hours)");
  expect(stdout).toMatch(
    /Training: 13 runs, 128B tokens, [\d.]+k days .*\n.*one CPU core.*\nThere is no GPU here\. With one: /,
  );
  expect(stdout).toContain("500k tokens/s for GPT-2 124M on one H100");
  expect(readdirSync(cwd)).toEqual([]);
});
