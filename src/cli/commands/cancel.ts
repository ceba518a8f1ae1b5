import type { Command } from "commander";
import { count } from "../../stats/words/numbers";

export function register(program: Command): void {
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
