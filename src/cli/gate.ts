/** `--require` and `--markdown`, which let CI act on the answers of `run`, `report` and `compare`. */

import { type Command, Option } from "commander";
import type { Comparison, Savings } from "../stats/types";

export interface GateOptions {
  require?: keyof typeof REQUIREMENTS;
  markdown?: string;
}

interface Judged {
  comparisons: Comparison[];
  savings?: Savings[];
  /** What to know of all of the comparisons. */
  notes?: string[];
}

const REQUIREMENTS = {
  "no-worse": ({ answer }: Comparison) => answer === "yes",
  better: ({ showsGain }: Comparison) => showsGain,
};
const NOT_MET = 3;

export function addGateOptions(command: Command): Command {
  return command
    .addOption(
      new Option(
        "--require <answer>",
        "exit with 3 unless every answer is yes, or also shows a gain",
      ).choices(Object.keys(REQUIREMENTS)),
    )
    .option("--markdown <file>", "also write the answers as a short table for a pull request")
    .hook("preAction", async () => {
      // Before the work, which may be hours of training.
      const { markdown } = command.opts<GateOptions>();
      if (markdown !== undefined) (await import("./comparison-file.js")).checkTarget(markdown, "--markdown");
    });
}

/** Writes the table, and sets the exit code if the requirement is not met. It prints to standard error only. */
export async function applyGate(
  options: GateOptions,
  { comparisons, savings = [], notes = [] }: Judged,
): Promise<void> {
  if (options.markdown !== undefined) {
    const { writeTarget } = await import("./comparison-file.js");
    const { pullRequestTable } = await import("../report/pull-request.js");
    writeTarget(options.markdown, "--markdown", pullRequestTable(comparisons, savings, notes));
  }
  if (options.require === undefined) return;
  const meets = REQUIREMENTS[options.require];
  const unmet = comparisons.filter((comparison) => !meets(comparison));
  if (comparisons.length > 0 && unmet.length === 0) return;
  const isSeveral = comparisons.some(({ metric }) => metric !== comparisons[0]?.metric);
  const answers = unmet.map(
    ({ candidate, scale, metric, answer }) =>
      `the answer for ${candidate}${scale === null ? "" : ` at ${scale}`}${isSeveral ? ` in ${metric}` : ""} is ${answer === "yes" ? "yes, but shows no gain" : answer}`,
  );
  console.error(
    `--require ${options.require} is not met: ${answers.join("; ") || "there is no comparison"}.`,
  );
  process.exitCode = NOT_MET;
}
