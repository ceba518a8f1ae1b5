import { execa } from "execa";
import { hasGpu } from "../../core/gpu";
import { withExtras } from "./extras";
import type { SetupOptions } from "./interpreter";
import { setUpPython } from "./packages";

/** Runs the Python benchmark on this terminal, and gives its exit code. */
export async function runBenchmark(args: string[], options: SetupOptions): Promise<number> {
  const base = await setUpPython(["base"], options);
  const { executable, env } = await withExtras(base, { requires: [], flashoptim: null }, hasGpu(), options);
  const { exitCode } = await execa(executable, ["-m", "yardstick.bench", ...args], {
    env,
    stdio: "inherit",
    reject: false,
  });
  return exitCode ?? 1;
}
