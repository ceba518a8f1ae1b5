import type { Command } from "commander";
import { InputError } from "../../core/errors";
import type { OpenOptions } from "../../design/open";
import type { RunOptions, RunOutcome } from "../../launch/run";
import { terminalProgress } from "../../launch/terminal";
import { count } from "../../stats/words/numbers";
import { addGateOptions, applyGate, type GateOptions } from "../gate";
import { INTERRUPTED, interruptibly } from "../interrupts";
import { numberFlag } from "../numbers";
import { addLaunchOptions, addSelectionOptions, addStudyOptions, STUDY_OR_DEFAULT } from "../study-options";

type Flags = OpenOptions & RunOptions & GateOptions & { json?: boolean; dryRun?: boolean; deadline?: number };

const positiveInteger = numberFlag((value) => Number.isInteger(value) && value > 0, "a whole number above 0");

function describeOutcome({ ran, failures, left, interrupted, detached }: RunOutcome, out: string): string {
  if (detached)
    return "The work goes on. Run the same command to attach to it, or `yardstick cancel` to stop it.";
  const counts = [
    `${ran} done`,
    failures.length > 0 && `${failures.length} without a result`,
    left > 0 && `${left} left`,
  ].filter(Boolean);
  const isCutShort = interrupted || left > 0 || failures.some(({ status }) => status === "skipped");
  const isWhole = !isCutShort && failures.length === 0;
  const cure = isCutShort ? "Run the same command to go on." : "Fix the cause, then run the same command.";
  return [
    ...failures.map(({ task, status, message, log }) =>
      message.includes("\n")
        ? `${task} ${status} (${log}): ${message.replaceAll("\n", "\n  ")}`
        : `${task} ${status}: ${message} (${log})`,
    ),
    isWhole && ran === 0 ? "Nothing to run." : `${interrupted ? "Interrupted: " : ""}${counts.join(", ")}.`,
    isWhole ? `The results are in ${out}` : cure,
  ].join("\n");
}

function exitCode({ failures, left, interrupted, detached, crashed }: RunOutcome, flags: Flags): number {
  if (detached) return 0;
  if (interrupted) return INTERRUPTED;
  const isStranded = left > 0 && (crashed || !flags.deadline);
  return isStranded || failures.some(({ status }) => status === "failed") ? 1 : 0;
}

async function run(name: string | undefined, flags: Flags): Promise<void> {
  const { openStudy } = await import("../../design/open.js");
  const study = openStudy(name, flags);
  if (flags.dryRun) {
    if (flags.require) throw new InputError("--dry-run gives no answer to --require. Leave one of them out.");
    const { describeDryRun } = await import("../../launch/dry-run.js");
    return console.log(await describeDryRun(study, flags));
  }
  await interruptibly(async (signal) => {
    const { runStudy } = await import("../../launch/run.js");
    const printer = terminalProgress();
    const options = { ...flags, deadlineS: flags.deadline, onProgress: printer.update, signal };
    const outcome = await runStudy(study, options).finally(printer.close);
    const print = flags.json ? console.error : console.log;
    print(describeOutcome(outcome, study.settings ? study.out : study.source));
    process.exitCode = exitCode(outcome, flags);
    if (outcome.interrupted || (outcome.detached && !flags.require)) return;
    const { answersOf, describeAnswers, verdictsOf } = await import("../../report/answers.js");
    const answers = await answersOf(study, flags.arms);
    const text = flags.json ? JSON.stringify(verdictsOf(answers)) : describeAnswers(answers).join("\n");
    if (text) console.log(text);
    await applyGate(flags, answers);
  });
}

export function register(program: Command): void {
  addGateOptions(addLaunchOptions(addSelectionOptions(addStudyOptions(program.command("run")))))
    .description("do a study's missing runs and probes, and print its answers")
    .argument("[study]", STUDY_OR_DEFAULT)
    .option("--json", "print the answers as JSON")
    .option("--dry-run", "print what would run and its cost")
    .option(
      "--workers <n>",
      "local: the most runs at once (default: one per GPU or CPU core)",
      positiveInteger,
    )
    .option("--deadline <seconds>", "local: checkpoint and stop after this long", positiveInteger)
    .option("--detach", "cluster: return once the work is submitted")
    .addHelpText(
      "after",
      "\nExamples:\n  yardstick run cpu\n  yardstick run gpu --train train.bin --val val.bin\n  yardstick run . --require no-worse --markdown answer.md\n  yardstick run paper --dry-run",
    )
    .action(run);
  program
    .command("cancel")
    .description("end a study's jobs on Slurm or Hugging Face Jobs, keeping results and checkpoints")
    .argument("[study]", "a preset, a study.json or a study folder, as it was given to `run`")
    .option("--out <dir>", "the folder that was given to `run`")
    .addHelpText("after", "\nExample:\n  yardstick cancel my-study")
    .action(async (name: string | undefined, options: { out?: string }) => {
      const { openStudy } = await import("../../design/open.js");
      const { cancelStudy } = await import("../../launch/backends/cancel.js");
      const study = openStudy(name, options);
      const jobs = await cancelStudy(study);
      const ended = `Ended ${count(jobs, "job")}. Results and checkpoints are kept.`;
      console.log(jobs > 0 ? ended : `${study.out} has no jobs on a cluster.`);
    });
}
