#!/usr/bin/env node
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Command, CommanderError } from "commander";
import { InputError } from "../core/errors";
import { packageVersion } from "../core/paths";

/** Each file in `commands/` adds its command, and loads the library only when that command runs. */
interface CommandModule {
  register(program: Command): void;
}

async function main(): Promise<void> {
  const program = new Command("yardstick")
    .description("Does a cheaper optimizer cost any quality beyond seed noise, and what does it save?")
    .version(packageVersion())
    .exitOverride();
  const folder = join(__dirname, "commands");
  for (const file of readdirSync(folder).filter((name) => name.endsWith(".js"))) {
    (require(join(folder, file)) as CommandModule).register(program);
  }
  await program.parseAsync();
}

main().catch((error: unknown) => {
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
