import { type Command, Option } from "commander";

/** The options that `openStudy` takes. */
export function addStudyOptions(command: Command): Command {
  return command
    .option("--out <dir>", "the only folder written to (default: the study's own, or out/NAME for a preset)")
    .option("--train <shards...>", "training shards to use in place of the study's corpus")
    .option("--val <shard>", "the validation shard that goes with --train");
}

export function addSelectionOptions(command: Command): Command {
  return command
    .addOption(new Option("--only <kind>", "only the probes, or only the runs").choices(["probes", "runs"]))
    .option("--arms <names...>", "only these arms");
}
