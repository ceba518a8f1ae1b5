import { setImmediate } from "node:timers/promises";
import { type Converter, createConverter } from "tslab/dist/converter";
import { createExecutor, type Executor } from "tslab/dist/executor";
import { InputError } from "../../errors";
import { RESET_CELL } from "./spec";

/** Bad input needs its message, not a stack. */
function printError(first: unknown, ...rest: unknown[]): void {
  console.error(first instanceof InputError ? first.message : first, ...rest);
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
    const ok = await executor.execute(code);
    await setImmediate(); // Node reports an unhandled rejection only after the current turn.
    return ok && !strayError;
  }
  return { ...executor, execute };
}
