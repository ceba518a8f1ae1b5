import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { yardstick } from "../../testing/command";
import { scratchFolder } from "../../testing/scratch";
import { judgeGpus, judgeSurvey } from "./doctor";

it("names a missing Python and the cure", async () => {
  const env = { PATH: scratchFolder(), YARDSTICK_PYTHON: "", YARDSTICK_CACHE: scratchFolder() };
  const { exitCode, stdout } = await yardstick(["doctor"], { env });
  expect(exitCode).toBe(1);
  expect(stdout).toMatch(/^problem Python .*Install one, or set YARDSTICK_PYTHON/m);
});

it("installs nothing", async () => {
  const cache = join(scratchFolder(), "cache");
  const { stdout } = await yardstick(["doctor"], { env: { YARDSTICK_PYTHON: "", YARDSTICK_CACHE: cache } });
  expect(stdout).toMatch(/^note +PyTorch +not set up yet/m);
  expect(stdout).toMatch(/disk .* GiB free/);
  expect(existsSync(cache)).toBe(false);
});

it("calls an unusable GPU a problem, and says what becomes of other vendors' GPUs", () => {
  const info = { torch: "2", cuda: null, rocm: null, devices: [], fault: "Cause. Cure." };
  expect(judgeGpus(info, "nvidia")).toMatchObject([{ level: "problem", text: "Cause. Cure." }]);
  expect(judgeGpus({ ...info, rocm: "7.0" }, "amd")).toMatchObject([{ level: "problem" }]);
  expect(judgeGpus(info, "amd")).toMatchObject([{ level: "note", text: expect.stringContaining("ROCm") }]);
  expect(judgeGpus(null, "apple")).toMatchObject([
    { level: "note", text: expect.stringContaining("on the CPU") },
  ]);
  expect(judgeGpus(info, null)).toMatchObject([{ level: "note", text: expect.stringContaining("no GPU") }]);
});

it("names the build that a GPU gets, and what Triton lacks", () => {
  const survey = { gpus: ["V100"], pip: ["torch==2+cu126"], fault: null, compiler_fault: "No gcc." };
  expect(judgeSurvey(survey, true)).toMatchObject([
    { level: "ok", text: "V100, for which torch==2+cu126 is taken" },
    { level: "problem", text: "No gcc." },
  ]);
});
