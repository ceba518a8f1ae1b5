import { type Command, Option } from "commander";
import { WAIVABLE } from "../../core/checks";
import type { CompareLogsOptions } from "../../logs/compare/compare";
import { addGateOptions, applyGate, type GateOptions } from "../gate";
import { numberFlag } from "../numbers";
import { addLogOptions } from "./curves";

const EXAMPLES = `
A file is one run, or a list of final values. FILE#PATTERN picks runs from a file or folder of several.

Examples:
  yardstick compare --ref adamw/*.log --candidate lion/*.log
  yardstick compare --ref 'runs#adamw*' --candidate 'runs#lion*' --metric val/acc --names AdamW Lion
  yardstick compare --ref adamw/*.log --candidate muon/*.log --target 3.28 --html verdict.html`;

const positive = (example: number) =>
  numberFlag((value) => value > 0, `a positive number, such as ${example}`);
const BETTER = new Option("--better <way>", "which way is better, where the name does not say");
const AT = new Option("--at <where>", "compare each run's last value, whatever its step");

export function register(program: Command): void {
  const command = program
    .command("compare")
    .description("say from training logs whether a candidate is no worse")
    .requiredOption("--ref <file...>", "the reference's logs")
    .requiredOption("--candidate <file...>", "the candidate's logs")
    .option(
      "--metric <name>",
      "the series to compare, by name or pattern (default: validation, else training loss)",
    )
    .option("--candidate-metric <name>", "the candidate's series, where it is not the reference's")
    .addOption(BETTER.choices(["higher", "lower"]))
    .option(
      "--margin <gap>",
      "the largest gap that you do not care about, in the metric's unit (default: one that suits the metric)",
      positive(0.01),
    )
    .option("--step <n>", "compare at this step, not at the last common one", positive(1000))
    .addOption(AT.choices(["end"]))
    .option(
      "--target <value>",
      "compare the steps that each side takes to reach this value",
      numberFlag(() => true, "a number, such as 3.28"),
    )
    .option("--paired", "runs that record no seed share one, in the order given")
    .option("--names <name...>", "what to call the reference and the candidate")
    .addOption(new Option("--accept <code...>", "do not let these checks block the answer").choices(WAIVABLE))
    .option("--html <file>", "also write the verdict and its figures as one offline page");
  addGateOptions(addLogOptions(command))
    .addHelpText("after", EXAMPLES)
    .action(async (options: CompareLogsOptions & GateOptions & { json?: boolean; html?: string }) => {
      const { compareLogs } = await import("../../logs/compare/compare.js");
      const { formatComparison } = await import("../../verdict/text.js");
      const compared = compareLogs(options);
      if (options.html !== undefined) {
        const { writeComparisonPage } = await import("../comparison-file.js");
        writeComparisonPage(options.html, compared);
        console.error(`Wrote ${options.html}`);
      }
      const { comparison } = compared;
      console.log(options.json ? JSON.stringify(comparison) : formatComparison(comparison));
      await applyGate(options, { comparisons: [comparison] });
    });
}
