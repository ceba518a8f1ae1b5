import { execa } from "execa";
import { InputError } from "../../core/errors";
import { hasGpu } from "../../core/gpu";
import { BUILT_IN_OPTIMIZERS } from "../../workloads/trainer/optimizers";
import { withExtras } from "./extras";
import type { SetupOptions } from "./interpreter";
import { setUpPython } from "./packages";

/** The libraries that it times beside our own optimizers, on a GPU. */
const RIVALS = ["bitsandbytes", "torchao"];

/** Runs the Python benchmark on this terminal, and gives its exit code. */
export async function runBenchmark(args: string[], options: SetupOptions): Promise<number> {
  const base = await setUpPython(["base"], options);
  const having = (requires: string[]) => withExtras(base, { requires }, hasGpu(), options);
  const rivals = (hasGpu() ? RIVALS : []).map((name) => BUILT_IN_OPTIMIZERS.get(name));
  const requires = rivals.flatMap((optimizer) => (optimizer?.kind === "import" ? optimizer.requires : []));
  const { executable, env } = await having(requires).catch((error: unknown) => {
    if (!(error instanceof InputError)) throw error;
    options.onMessage?.(`Going on without ${RIVALS.join(" and ")}: ${error.message}`);
    return having([]);
  });
  const terminal = execa({ env, stdio: "inherit", reject: false });
  return (await terminal(executable, ["-m", "yardstick.bench", ...args])).exitCode ?? 1;
}
