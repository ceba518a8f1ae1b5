import { type Command, InvalidArgumentError } from "commander";
import type { CompareLogsOptions } from "../../logs/compare/compare";

const EXAMPLES = `
A file is one run, or a list of final losses. FILE#PATTERN picks runs from a file or folder of several.

Examples:
  yardstick compare --ref adamw/*.log --candidate lion/*.log
  yardstick compare --ref 'wandb.csv#adamw*' --candidate 'wandb.csv#lion*' --paired --html verdict.html`;

function parseMargin(text: string): number {
  const margin = Number(text);
  if (margin > 0 && Number.isFinite(margin)) return margin;
  throw new InvalidArgumentError("Give a positive number of nats, such as 0.01.");
}

export function register(program: Command): void {
  program
    .command("compare")
    .description("give a verdict from logs made elsewhere")
    .requiredOption("--ref <file...>", "the reference's logs")
    .requiredOption("--candidate <file...>", "the candidate's logs")
    .option(
      "--metric <name>",
      "the series to compare, by name or pattern (default: held-out, else training loss)",
    )
    .option("--margin <nats>", "the largest gap that you do not care about (default: 0.01)", parseMargin)
    .option("--paired", "the two sides share their seeds, in the order given")
    .option("--json", "print JSON")
    .option("--html <file>", "also write the verdict and its figures as one offline page")
    .addHelpText("after", EXAMPLES)
    .action(async (options: CompareLogsOptions & { json?: boolean; html?: string }) => {
      const { compareLogs } = await import("../../logs/compare/compare.js");
      const { formatComparison } = await import("../../stats/text.js");
      const compared = compareLogs(options);
      if (options.html !== undefined) {
        const { writeComparisonPage } = await import("../comparison-file.js");
        writeComparisonPage(options.html, compared);
        console.error(`Wrote ${options.html}`);
      }
      const { comparison } = compared;
      console.log(options.json ? JSON.stringify(comparison) : formatComparison(comparison));
    });
}
