import type { Command } from "commander";

export function register(program: Command): void {
  program
    .command("curves")
    .description("list the loss series in a training log")
    .argument("<file>", "a log of any supported format, or a folder of runs")
    .option("--json", "print JSON")
    .addHelpText("after", "\nExample:\n  yardstick curves out/checkpoint-7000/trainer_state.json")
    .action(async (file: string, options: { json?: boolean }) => {
      const { readLog } = await import("../../logs/read.js");
      const { formatLog, listLog } = await import("../../logs/listing.js");
      const log = readLog(file);
      for (const note of log.notes) console.error(`note: ${note}`);
      console.log(options.json ? JSON.stringify(listLog(log)) : formatLog(log));
    });
}
