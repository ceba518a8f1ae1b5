import type { Command } from "commander";
import type { OpenOptions } from "../../design/open";
import type { ExportOptions } from "../../launch/exchange/export";
import { count } from "../../stats/words/numbers";
import { addSelectionOptions, addStudyOptions, STUDY } from "../study-options";

async function exportMissing(name: string, folder: string, flags: OpenOptions & ExportOptions) {
  const { openStudy } = await import("../../design/open.js");
  const { exportStudy } = await import("../../launch/exchange/export.js");
  const { terminalProgress } = await import("../../launch/terminal.js");
  const study = openStudy(name, flags);
  const printer = terminalProgress();
  const options = { ...flags, onProgress: printer.update };
  const { tasks, absentShards, steps } = await exportStudy(study, folder, options).finally(printer.close);
  if (tasks === 0) return console.log("Nothing is missing, so nothing was exported.");
  console.log(`Exported ${count(tasks, "task")} to ${folder}.`);
  const absent = absentShards.map(({ path }) => path).join(", ");
  if (absent) console.log(`Put the shards there, or export with --shards: ${absent}`);
  console.log(`In that folder: ${steps.join(" && ")}`);
}

export function register(program: Command): void {
  const command = program
    .command("export")
    .description("write a study's missing runs to a folder that needs only Python")
    .argument("<study>", STUDY)
    .argument("<folder>", "a new folder, or an earlier export to refresh");
  addSelectionOptions(addStudyOptions(command))
    .option("--shards", "copy the token shards in too")
    .addHelpText("after", "\nExample:\n  yardstick export cpu job --shards")
    .action(exportMissing);
}
