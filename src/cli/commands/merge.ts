import type { Command } from "commander";
import { InputError } from "../../core/errors";
import type { OpenOptions } from "../../design/open";
import type { Merged } from "../../launch/exchange/merge";
import { terminalProgress } from "../../launch/terminal";
import { count } from "../../stats/words/numbers";
import { addStudyOptions, STUDY } from "../study-options";

function describe({ results, failures, checkpoints, kept, foreign, rejected: damaged }: Merged): string {
  const others = { failures, checkpoints, "done here already": kept, "not in this study": foreign, damaged };
  const counts = Object.entries(others).flatMap(([what, { length }]) => (length ? `${what}: ${length}` : []));
  return [`new results: ${results.length}`, ...counts].join("; ");
}

async function merge(name: string, paths: string[], flags: OpenOptions): Promise<void> {
  const { openStudy } = await import("../../design/open.js");
  const { mergeStudy } = await import("../../launch/exchange/merge.js");
  const study = openStudy(name, flags);
  for (const [index, path] of paths.entries()) {
    const printer = terminalProgress();
    const merged = await mergeStudy(study, path, { onProgress: printer.update }).finally(printer.close);
    console.log(`${path}: ${describe(merged)}`);
    const faults = merged.rejected.map(
      ({ file, reason }) => `${file} was left out: ${reason}. Copy it again.`,
    );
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
  const command = program
    .command("merge")
    .description("add the results of an export or another study, where their setups match")
    .argument("<study>", STUDY)
    .argument("<results...>", "folders, or .tar.gz archives of them");
  addStudyOptions(command).addHelpText("after", "\nExample:\n  yardstick merge cpu job").action(merge);
}
