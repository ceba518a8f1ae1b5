/** `--require` and `--markdown`, which let CI act on the answers of `report` and `compare`. */

import { type Command, Option } from "commander";
import type { Comparison, Savings } from "../stats/types";

export interface GateOptions {
  require?: "no-worse";
  markdown?: string;
}

interface Judged {
  comparisons: Comparison[];
  savings?: Savings[];
  /** Doubts about all of the comparisons. */
  notes?: string[];
}

const NOT_SHOWN_NO_WORSE = 3;

export function addGateOptions(command: Command): Command {
  return command
    .addOption(
      new Option("--require <answer>", "exit with 3 unless every answer is yes").choices(["no-worse"]),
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
  const unmet = comparisons.filter(({ answer }) => answer !== "yes");
  if (options.require === undefined || (comparisons.length > 0 && unmet.length === 0)) return;
  const answers = unmet.map(
    ({ candidate, scale, answer }) =>
      `the answer for ${candidate}${scale === null ? "" : ` at ${scale}`} is ${answer}`,
  );
  console.error(`--require no-worse is not met: ${answers.join("; ") || "there is no comparison"}.`);
  process.exitCode = NOT_SHOWN_NO_WORSE;
}
