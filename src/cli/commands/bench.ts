import type { Command } from "commander";

async function bench(args: string[]): Promise<void> {
  const { runBenchmark } = await import("../../launch/python/bench.js");
  process.exitCode = await runBenchmark(args, { onMessage: console.error });
}

export function register(program: Command): void {
  program
    .command("bench")
    .description("measure the trainer's and the optimizers' speed on this machine's GPU")
    .argument("[args...]", "for `python -m yardstick.bench`; `yardstick bench -- --help` lists them")
    .allowUnknownOption()
    .addHelpText(
      "after",
      "\nExamples:\n  yardstick bench\n  yardstick bench --baseline path/to/gpt2_train.py",
    )
    .action(bench);
}
