import type { Command } from "commander";
import type { DiffOptions } from "../../diff/diff";
import { interruptibly } from "../interrupts";

const NOT_SHOWN_THE_SAME = 3;

const EXAMPLES = `
It exits with 0 for identical and rounding, with 3 for different and undecided, and with 2 if a side cannot run.

Examples:
  yardstick diff --base main -- python train.py
  yardstick diff --ref "python train.py" --candidate "python train.py --fused"
  yardstick diff --save golden.json -- python train.py
  yardstick diff --against golden.json -- python train.py`;

type Flags = DiffOptions & { json?: boolean; html?: string; markdown?: string };

async function run(command: string[], flags: Flags): Promise<void> {
  const { diff } = await import("../../diff/diff.js");
  const { diffMarkdown, diffPage } = await import("../../report/diff-page.js");
  const { checkTarget, writeTarget } = await import("../comparison-file.js");
  if (flags.html !== undefined) checkTarget(flags.html, "--html");
  if (flags.markdown !== undefined) checkTarget(flags.markdown, "--markdown");
  await interruptibly(async (signal) => {
    const result = await diff({ ...flags, command, signal, onMessage: console.error });
    const { readings, ...answer } = result;
    console.log(flags.json ? JSON.stringify(answer) : [answer.summary, ...answer.notes].join("\n"));
    if (flags.html !== undefined) writeTarget(flags.html, "--html", diffPage(result));
    if (flags.markdown !== undefined) writeTarget(flags.markdown, "--markdown", diffMarkdown(result));
    if (answer.answer !== "identical" && answer.answer !== "rounding") process.exitCode = NOT_SHOWN_THE_SAME;
  });
}

export function register(program: Command): void {
  program
    .command("diff")
    .description("say from a few steps whether a change to a PyTorch script computes the same thing")
    .argument("[command...]", "after --: the training command, for --base, --save and --against")
    .option("--base <revision>", "hold the working tree against this git revision")
    .option("--ref <command>", "the reference, as a line for the shell")
    .option("--candidate <command>", "the candidate, as a line for the shell")
    .option("--save <file>", "write a golden file")
    .option("--against <file>", "hold the command against a golden file")
    .option("--steps <n>", "optimizer steps to compare (default: 12)", Number)
    .option("--json", "print JSON")
    .option("--html <file>", "also write the answer and its figure as one offline page")
    .option("--markdown <file>", "also write the answer as a short table for a pull request")
    .addHelpText("after", EXAMPLES)
    .action(run);
}
