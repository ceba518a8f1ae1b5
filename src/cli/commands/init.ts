import type { Command } from "commander";
import type { InitOptions } from "../../design/init";
import { quote } from "../../launch/backends/shell";

async function init(dir: string, flags: InitOptions): Promise<void> {
  const { initStudy } = await import("../../design/init.js");
  initStudy(dir, flags);
  const quoted = /^[\w./-]+$/.test(dir) ? dir : quote(dir);
  console.log(`Wrote study.json and notebooks/ in ${dir}. Edit them, then:`);
  console.log(`  yardstick run ${quoted} --dry-run\n  yardstick report ${quoted}\n  yardstick lab ${quoted}`);
}

export function register(program: Command): void {
  program
    .command("init")
    .description("start a study, with notebooks of its own")
    .argument("<dir>", "the study's folder")
    .option("--preset <name>", "cpu, gpu, original, claims or paper (default: gpu with a GPU, else cpu)")
    .option("--train <shards...>", "training shards to use in place of the preset's corpus")
    .option("--val <shard>", "the held-out shard that goes with --train")
    .addHelpText("after", "\nExample:\n  yardstick init my-study --preset cpu")
    .action(init);
}
