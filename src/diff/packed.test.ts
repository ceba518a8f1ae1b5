/** Fine-tuning's packed engine, held to the eager one by `diff`. `test_packed.py` does so for its CUDA graphs. */

import { join } from "node:path";
import { expect, test } from "vitest";
import { packagePath } from "../core/paths";
import { setUpPython } from "../launch/python/packages";
import { yardstick } from "../testing/command";
import { scratchFolder } from "../testing/scratch";

test("packing changes only rounding, with windows and experts too, and recurrent layers need their fall-back", async () => {
  const { executable, env } = await setUpPython(["base", "dev", "finetuning"]);
  const cwd = scratchFolder();
  const diff = async (flag: string, way: string) => {
    const script = [executable, packagePath("python", "tests", "packed_training.py"), way];
    const steps = flag === "--save" ? ["--steps", "3"] : [];
    const args = ["diff", "--json", ...steps, flag, join(cwd, "eager.json"), "--", ...script];
    const { stdout, stderr, exitCode } = await yardstick(args, {
      cwd,
      env: { ...env, PYTHONSAFEPATH: "", OMP_NUM_THREADS: "1" },
    });
    expect([0, 3], stderr).toContain(exitCode);
    return stdout;
  };
  await diff("--save", "eager");
  expect(JSON.parse(await diff("--against", "packed"))).toMatchObject({ answer: "rounding" });
  const { answer, first } = JSON.parse(await diff("--against", "unchecked"));
  expect([answer, first.step, first.part]).toEqual(["different", 1, "gradient"]);
  expect(new Set(first.tensors.map((name: string) => name.split(".")[0]))).toEqual(
    new Set(["mamba", "lfm2"]),
  );
}, 900_000);
