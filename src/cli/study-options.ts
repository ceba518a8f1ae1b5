import { type Command, Option } from "commander";
import { numberFlag } from "./numbers";

export const PRESET_LIST = "cpu, quick, gpu, finetune, original, claims or paper";
export const STUDY = `a study folder, a study.json, or a preset: ${PRESET_LIST}`;
export const STUDY_OR_DEFAULT = `${STUDY} (default: this folder's study, else gpu with an NVIDIA GPU, else cpu)`;

/** Where a study runs. */
export function addLaunchOptions(command: Command): Command {
  const hours = numberFlag((value) => value > 0, "a number of hours above 0, such as 2.5");
  return command
    .addOption(
      new Option("--backend <name>", "where to run").choices(["local", "slurm", "hf-jobs"]).default("local"),
    )
    .option(
      "--max-gpu-hours <hours>",
      "start no run that would take the study past this many GPU-hours",
      hours,
    )
    .option("--yes", "hf-jobs: spend without asking");
}

/** The options that `openStudy` takes. */
export function addStudyOptions(command: Command): Command {
  return command
    .option("--out <dir>", "where to write (default: the study's own, or out/NAME for a preset)")
    .option("--train <shards...>", "training shards to use in place of the study's corpus")
    .option("--val <shard>", "the validation shard that goes with --train");
}

export function addSelectionOptions(command: Command): Command {
  return command
    .addOption(new Option("--only <kind>", "only the probes, or only the runs").choices(["probes", "runs"]))
    .option("--arms <names...>", "only these arms");
}
