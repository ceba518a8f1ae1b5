import type { Command } from "commander";
import { quote } from "shlex";
import type { InitOptions } from "../../design/init";
import { PRESET_LIST } from "../study-options";

async function init(dir: string, flags: Omit<InitOptions, "command"> & { command?: string }): Promise<void> {
  const { initStudy } = await import("../../design/init.js");
  const { refuseSecretsIn } = await import("../../files/secrets.js");
  const { splitCommand } = await import("../../workloads/command/init.js");
  const words = flags.command === undefined ? undefined : splitCommand(flags.command);
  refuseSecretsIn(words ?? [], "--command");
  const edits = initStudy(dir, { ...flags, command: words });
  const listed = edits.map((edit) => `  - ${edit}\n`).join("");
  const advice = listed ? `In study.json:\n${listed}Then:` : "Edit them, then:";
  console.log(`Wrote study.json and notebooks/ in ${dir}. ${advice}`);
  for (const next of ["run DIR --dry-run", "report DIR", "lab DIR"]) {
    console.log(`  yardstick ${next.replace("DIR", () => quote(dir))}`);
  }
}

export function register(program: Command): void {
  program
    .command("init")
    .description("start a study, with notebooks of its own")
    .argument("<dir>", "the study's folder")
    .option("--command <command>", "your own training script, with {seed}, and {out} for its logs")
    .option("--metric <name>", "what its runs are judged by, as it logs it (default: val_loss)")
    .option("--arms <names...>", "its arms, for {arm}; the first is the reference")
    .option("--preset <name>", `${PRESET_LIST} (default: gpu with a GPU, else cpu)`)
    .option("--train <shards...>", "training shards to use in place of the preset's corpus")
    .option("--val <shard>", "the validation shard that goes with --train")
    .addHelpText(
      "after",
      '\nExamples:\n  yardstick init my-study --command "python train.py --seed {seed} --logdir {out}"\n  yardstick init my-study --preset cpu',
    )
    .action(init);
}
