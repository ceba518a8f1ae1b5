import type { Command } from "commander";

export function register(program: Command): void {
  program
    .command("cancel")
    .description("end a study's jobs on Slurm or Hugging Face Jobs, keeping results and checkpoints")
    .argument("[study]", "a preset, a study.json or a study folder, as it was given to `run`")
    .option("--out <dir>", "the folder that was given to `run`")
    .addHelpText("after", "\nExample:\n  yardstick cancel my-study")
    .action(async (name: string | undefined, options: { out?: string }) => {
      const { openStudy } = await import("../../study/open.js");
      const { cancelStudy } = await import("../../launch/backends/cancel.js");
      const study = openStudy(name, options);
      const count = await cancelStudy(study);
      const ended = `Ended ${count} ${count === 1 ? "job" : "jobs"}. Results and checkpoints are kept.`;
      console.log(count > 0 ? ended : `${study.out} has no jobs on a cluster.`);
    });
}
