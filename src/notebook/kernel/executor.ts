import { setImmediate } from "node:timers/promises";
import { inspect } from "node:util";
import { type Converter, createConverter } from "tslab/dist/converter";
import { createExecutor, type Executor } from "tslab/dist/executor";
import { InputError } from "../../core/errors";
import { expandShorthands } from "./compiler";
import { RESET_CELL } from "./spec";

const COMPILED_LINE = /^(evalmachine|node:|\/).*:\d+\n.*\n.*\n\n/;
const KERNEL_FRAMES = /\n +at .*(evalmachine|node:|[\\/]tslab[\\/]|[\\/]kernel[\\/]).*\d\)?/g;

/** Bad input needs no stack, and no error needs the compiled cell's line or the kernel's own frames. */
function printError(first: unknown, ...rest: unknown[]): void {
  if (first instanceof InputError) console.error(first.message);
  else if (!(first instanceof Error)) console.error(first, ...rest);
  else console.error(inspect(first).replace(COMPILED_LINE, "").replace(KERNEL_FRAMES, ""));
}

function createTslabExecutor(folder: string): Executor {
  const node = createConverter();
  let browser: Converter | undefined;
  const converters = {
    node,
    get browser(): Converter {
      browser ??= createConverter({ isBrowser: true });
      return browser;
    },
    close(): void {
      node.close();
      browser?.close();
    },
  };
  return createExecutor(folder, converters, { log: console.log, error: printError });
}

/**
 * Node takes SIGINT for itself during a cell's synchronous part. If that part added a listener, as starting
 * a process or importing a lock library does, the signal is not handed back, and the next one is fatal.
 */
function listenForInterruptsAgain(): void {
  const listeners = process.rawListeners("SIGINT") as NodeJS.SignalsListener[];
  process.removeAllListeners("SIGINT");
  for (const listener of listeners) process.on("SIGINT", listener);
}

/** tslab's executor, which would call a cell `ok` although one of its promises or callbacks threw. */
export function createCellExecutor(folder: string): Executor {
  const executor = createTslabExecutor(folder);
  let strayError = false;
  const onStrayError = (error: unknown): void => {
    strayError = true;
    printError(error);
  };
  process.on("uncaughtException", onStrayError).on("unhandledRejection", onStrayError);

  async function execute(code: string): Promise<boolean> {
    if (code.trim() === RESET_CELL) {
      executor.reset();
      process.chdir(folder);
      return true;
    }
    strayError = false;
    const running = executor.execute(expandShorthands(code));
    listenForInterruptsAgain();
    const ok = await running;
    await setImmediate(); // Node reports an unhandled rejection only after the current turn.
    return ok && !strayError;
  }
  return { ...executor, execute };
}
