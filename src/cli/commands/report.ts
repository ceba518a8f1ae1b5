import type { Command } from "commander";
import type { OpenOptions } from "../../design/open";
import type { RerunOptions } from "../../report/rerun";
import { addGateOptions, applyGate, type GateOptions } from "../gate";
import { interruptibly } from "../interrupts";
import { addLaunchOptions, addStudyOptions, STUDY_OR_DEFAULT } from "../study-options";

const GO_ON = "Interrupted. Finished runs are kept: run the same command to go on.";

export function register(program: Command): void {
  const command = program
    .command("report")
    .description("run what is missing, rerun the notebooks, and write report.html and verdicts.json")
    .argument("[study]", STUDY_OR_DEFAULT);
  addGateOptions(addLaunchOptions(addStudyOptions(command)))
    .option("--no-run", "show the results that there are, and run nothing")
    .addHelpText(
      "after",
      "\nExamples:\n  yardstick report cpu\n  yardstick report my-study --no-run\n  yardstick report my-study --require no-worse --markdown answer.md",
    )
    .action(async (name: string | undefined, flags: OpenOptions & RerunOptions & GateOptions) => {
      const { openStudy } = await import("../../design/open.js");
      const { writeReport } = await import("../../report/report.js");
      await interruptibly(async (signal) => {
        const written = await writeReport(openStudy(name, flags), { ...flags, signal });
        console.log(written.text);
        process.exitCode = written.failed ? 1 : 0;
        await applyGate(flags, written);
      }, GO_ON);
    });
}
