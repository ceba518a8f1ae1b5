import type { Command } from "commander";

export function register(program: Command): void {
  program
    .command("doctor")
    .description("check this machine's Python, GPUs and tools, and say how to fix what is missing")
    .addHelpText("after", "\nExample:\n  yardstick doctor")
    .action(async () => {
      const { examineMachine } = await import("../../launch/python/doctor.js");
      const findings = await examineMachine();
      for (const { level, topic, text } of findings) console.log(level.padEnd(8) + topic.padEnd(9) + text);
      process.exitCode = findings.some(({ level }) => level === "problem") ? 1 : 0;
    });
  program
    .command("bench")
    .description("measure the trainer's and the optimizers' speed on this machine's GPU")
    .argument("[args...]", "for `python -m yardstick.bench`; `yardstick bench -- --help` lists them")
    .allowUnknownOption()
    .addHelpText(
      "after",
      "\nExamples:\n  yardstick bench\n  yardstick bench --baseline path/to/gpt2_train.py",
    )
    .action(async (args: string[]) => {
      const { runBenchmark } = await import("../../launch/python/bench.js");
      process.exitCode = await runBenchmark(args, { onMessage: console.error });
    });
}
