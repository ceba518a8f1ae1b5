import type { Command } from "commander";
import { quote, split } from "shlex";
import { InputError } from "../../core/errors";
import type { InitOptions } from "../../design/init";
import type { SettingsInput } from "../../design/settings/schema";
import { PRESET_LIST } from "../study-options";

const SHELL_OPERATOR = /^(\|\|?|&&?|;|\d?>>?(&\d)?|<)$/;

function splitCommand(text: string): string[] {
  let words: string[];
  try {
    words = split(text);
  } catch (error) {
    throw new InputError(
      `--command cannot be split into arguments (${(error as Error).message}). Check its quotes.`,
    );
  }
  const operator = words.find((word) => SHELL_OPERATOR.test(word));
  if (operator) {
    throw new InputError(
      `--command runs with no shell, so ${operator} would be an argument. Put those steps in a script.`,
    );
  }
  return /^[A-Za-z_]\w*=/.test(words[0] ?? "") ? ["env", ...words] : words;
}

function thingsToEdit({ command, arms = [], files }: SettingsInput, hasMetric: boolean): string[] {
  if (!command) return [];
  const hasVars = arms.some((arm) => typeof arm === "object" && arm.vars);
  return [
    ...(hasVars ? ['give each arm its "vars"'] : []),
    ...(arms.length < 2
      ? ['add an arm to compare, with "vars", a "command" or a git "revision" of its own']
      : []),
    ...(hasMetric ? [] : ['name the "metric" as your script logs it']),
    'set the "margin": the largest gap that you would accept, in the unit of the metric',
    ...(files ? [] : ['list your code under "files", so that an edit reruns it']),
  ];
}

async function init(
  dir: string,
  { command, ...flags }: Omit<InitOptions, "command"> & { command?: string },
): Promise<void> {
  const { initStudy } = await import("../../design/init.js");
  const { refuseSecretsIn } = await import("../../launch/secrets.js");
  const words = command === undefined ? undefined : splitCommand(command);
  refuseSecretsIn(words ?? [], "--command");
  const edits = thingsToEdit(initStudy(dir, { ...flags, command: words }), flags.metric !== undefined);
  const advice =
    edits.length > 0
      ? `In study.json:\n${edits.map((edit) => `  - ${edit}\n`).join("")}Then:`
      : "Edit them, then:";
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
