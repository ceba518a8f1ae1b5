import type { Command } from "commander";
import { InputError } from "../../core/errors";
import type { OpenOptions } from "../../design/open";
import type { ExportOptions } from "../../launch/exchange/export";
import { terminalProgress } from "../../launch/terminal";
import { count } from "../../stats/words/numbers";
import { addSelectionOptions, addStudyOptions, STUDY } from "../study-options";

async function exportMissing(name: string, folder: string, flags: OpenOptions & ExportOptions) {
  const { openStudy } = await import("../../design/open.js");
  const { exportStudy } = await import("../../launch/exchange/export.js");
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

async function merge(name: string, paths: string[], flags: OpenOptions): Promise<void> {
  const { openStudy } = await import("../../design/open.js");
  const { mergeStudy } = await import("../../launch/exchange/merge.js");
  const study = openStudy(name, flags);
  const printer = terminalProgress();
  for (const [index, path] of paths.entries()) {
    const merged = await mergeStudy(study, path, { onProgress: printer.update }).finally(printer.close);
    const { results, failures, checkpoints, kept, foreign, rejected: damaged } = merged;
    const others = {
      failures,
      checkpoints,
      "done here already": kept,
      "not in this study": foreign,
      damaged,
    };
    const counts = Object.entries(others).map(([what, { length }]) => (length ? `; ${what}: ${length}` : ""));
    console.log(`${path}: new results: ${results.length}${counts.join("")}`);
    const faults = damaged.map(({ file, reason }) => `${file} was left out: ${reason}. Copy it again.`);
    if (faults.length > 0) throw new InputError(faults.join("\n"));
    if (merged.matched === 0) {
      throw new InputError(
        `${path} holds nothing for this study. It needs runs/ or probes/ made with the same settings, corpus and sources.`,
      );
    }
    const left = `${count(merged.left, "task")}${merged.more ? ", and perhaps more rounds" : ""}`;
    if (merged.left > 0 && index === paths.length - 1)
      console.log(`Still to run: ${left}. Run or export the study again.`);
  }
  console.log(`The results are in ${study.out}`);
}

export function register(program: Command): void {
  addSelectionOptions(addStudyOptions(program.command("export")))
    .description("write a study's missing runs to a folder that needs only Python")
    .argument("<study>", STUDY)
    .argument("<folder>", "a new folder, or an earlier export to refresh")
    .option("--shards", "copy the token shards in too")
    .addHelpText("after", "\nExample:\n  yardstick export cpu job --shards")
    .action(exportMissing);
  addStudyOptions(program.command("merge"))
    .description("add the results of an export or another study, where their setups match")
    .argument("<study>", STUDY)
    .argument("<results...>", "folders, or .tar.gz archives of them")
    .addHelpText("after", "\nExample:\n  yardstick merge cpu job")
    .action(merge);
}
