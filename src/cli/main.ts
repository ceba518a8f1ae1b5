#!/usr/bin/env node
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Command, CommanderError } from "commander";
import { InputError } from "../core/errors";
import { packageVersion } from "../core/paths";

/** commander keeps the last of two values in silence. Options that collect their values pass. */
function refuseRepeats(command: Command): void {
  for (const option of command.options) {
    let first: unknown;
    command.on(`option:${option.name()}`, (value) => {
      first ??= value;
      if (value === first || Array.isArray(command.getOptionValue(option.attributeName()))) return;
      command.error(`error: ${option.long} takes one value, but was given ${first} and ${value}`);
    });
  }
}

/** A reader that has left, as `head` does, neither stops a study nor changes its exit code. */
function ignoreClosedPipe(error: NodeJS.ErrnoException): void {
  if (error.code !== "EPIPE") throw error;
}
for (const stream of [process.stdout, process.stderr]) stream.on("error", ignoreClosedPipe);

const program = new Command("yardstick")
  .description("Is a cheaper way of training no worse, beyond seed noise, and what does it save?")
  .version(packageVersion())
  .configureHelp({ sortSubcommands: true })
  .exitOverride();
// Each file there adds its commands, and loads the library only when one of them runs.
const folder = join(__dirname, "commands");
for (const file of readdirSync(folder))
  if (file.endsWith(".js")) require(join(folder, file)).register(program);
program.commands.forEach(refuseRepeats);

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else if (error instanceof InputError) {
    console.error(`yardstick: ${error.message}`);
    process.exitCode = 2;
  } else {
    console.error(error);
    process.exitCode = 1;
  }
});
