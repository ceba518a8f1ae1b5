import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { yardstick } from "../../testing/command";
import { scratchFolder } from "../../testing/scratch";
import { judgeCuda } from "./doctor";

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

it("tells a CPU build from an old driver, and from no card at all", () => {
  const judge = (cuda: string | null, gpu: boolean) => judgeCuda({ torch: "2", cuda, devices: [] }, gpu)[0];
  expect(judge(null, true)).toMatchObject({ level: "problem", text: expect.stringContaining("CPU build") });
  expect(judge("13.0", true)).toMatchObject({
    level: "problem",
    text: expect.stringContaining("Update the driver"),
  });
  expect(judge(null, false)).toMatchObject({ level: "note" });
});
