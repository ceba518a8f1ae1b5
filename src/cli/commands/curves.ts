import type { Command } from "commander";
import type { ReadLogOptions } from "../../logs/log";

export const addLogOptions = (command: Command): Command =>
  command
    .option("--x <column>", "the column that counts progress; 'row' counts rows, 'none' makes each a run")
    .option("--pattern <regex>", "read printed logs with this regular expression's named groups")
    .option("--json", "print JSON");

export function register(program: Command): void {
  addLogOptions(program.command("curves"))
    .description("list the series in a training log")
    .argument("<file>", "a log or tracker's store of any supported format, or a folder of runs")
    .option("--metric <name>", "also list this series, by name or pattern; '*' lists all")
    .addHelpText("after", "\nExample:\n  yardstick curves out/checkpoint-7000/trainer_state.json")
    .action(async (file: string, options: ReadLogOptions & { json?: boolean }) => {
      const { readLog } = await import("../../logs/read.js");
      const { formatLog, listLog } = await import("../../logs/listing.js");
      const log = readLog(file, options);
      for (const note of log.notes) console.error(`note: ${note}`);
      console.log(options.json ? JSON.stringify(listLog(log)) : formatLog(log));
    });
}
