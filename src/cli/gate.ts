/** `--require`, `--markdown` and `--latex`, which let CI act on the answers of `run`, `report` and `compare`. */

import { type Command, Option } from "commander";
import type { Answers } from "../report/answers";
import type { Comparison } from "../stats/types";

export interface GateOptions {
  require?: keyof typeof REQUIREMENTS;
  markdown?: string;
  latex?: string;
}

type Judged = Pick<Answers, "comparisons"> & Partial<Answers>;

const REQUIREMENTS = {
  "no-worse": ({ answer }: Comparison) => answer === "yes",
  better: ({ showsGain }: Comparison) => showsGain,
};
const NOT_MET = 3;
const TABLES = ["markdown", "latex"] as const;

export function addGateOptions(command: Command): Command {
  const requirement = "exit with 3 unless every answer is yes, or also shows a gain";
  return command
    .addOption(new Option("--require <answer>", requirement).choices(Object.keys(REQUIREMENTS)))
    .option("--markdown <file>", "also write the answers as a short table for a pull request")
    .option("--latex <file>", "also write them as a table for a paper")
    .hook("preAction", async () => {
      // Before the work, which may be hours of training.
      for (const flag of TABLES) {
        const file = command.opts<GateOptions>()[flag];
        if (file !== undefined) (await import("./comparison-file.js")).checkTarget(file, `--${flag}`);
      }
    });
}

/** Writes the tables, and sets the exit code if the requirement is not met. It prints to standard error only. */
export async function applyGate(options: GateOptions, judged: Judged): Promise<void> {
  const { comparisons, savings = [], notes = [] } = judged;
  for (const flag of TABLES) {
    const file = options[flag];
    if (file === undefined) continue;
    const { writeTarget } = await import("./comparison-file.js");
    const { pullRequestTable } = await import("../report/pull-request.js");
    const { latexTable } = await import("../report/latex.js");
    const table = flag === "latex" ? latexTable(comparisons) : pullRequestTable(comparisons, savings, notes);
    writeTarget(file, `--${flag}`, table);
  }
  if (options.require === undefined) return;
  const meets = REQUIREMENTS[options.require];
  const unmet = comparisons.filter((comparison) => !meets(comparison));
  if (comparisons.length > 0 && unmet.length === 0) return;
  const { hasSeveralMetrics } = await import("../stats/words/metric.js");
  const isSeveral = hasSeveralMetrics(comparisons);
  const answers = unmet.map(
    ({ candidate, scale, metric, answer }) =>
      `the answer for ${candidate}${scale === null ? "" : ` at ${scale}`}${isSeveral ? ` in ${metric}` : ""} is ${answer === "yes" ? "yes, but shows no gain" : answer}`,
  );
  const cause = answers.join("; ") || "there is no comparison";
  console.error(`--require ${options.require} is not met: ${cause}.`);
  process.exitCode = NOT_MET;
}
