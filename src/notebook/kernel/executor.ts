import { setImmediate } from "node:timers/promises";
import { type Converter, createConverter } from "tslab/dist/converter";
import { createExecutor, type Executor } from "tslab/dist/executor";
import { RESET_CELL } from "../display";
import { isDrawable, show } from "../show";
import { expandShorthands, placeToInspect } from "./compiler";
import { type Cell, type CellError, describeDiagnostics, describeThrown, scriptName } from "./errors";
import { linesOfLastCell } from "./source-maps";

/** Enough to reach from deep in the library to the cell that called it. */
const STACK_FRAMES = 50;

/** `compareLogs` gives its comparison beside the results. */
function showLastExpression(value: unknown): void {
  const drawable = [value, Object(value).comparison].find(isDrawable);
  if (drawable) show(drawable);
  else console.log(value);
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

/**
 * tslab's executor, which would only print errors, call a cell `ok` although one of its promises or callbacks
 * threw, and print the fields of a figure that is a cell's last expression.
 */
export function createCellExecutor(folder: string, onError: (error: CellError) => void): Executor {
  Error.stackTraceLimit = STACK_FRAMES;
  const cells: Cell[] = [];
  let failed = false;
  const fail = (error: CellError): void => {
    failed = true;
    onError(error);
  };
  const onThrown = (thrown: unknown): void => fail(describeThrown(thrown, cells));
  process.on("uncaughtException", onThrown).on("unhandledRejection", onThrown);

  const node = createConverter();
  const convert: Converter["convert"] = (declarations, code) => {
    const cell = cells.at(-1) as Cell;
    const converted = node.convert(declarations, code);
    if (converted.diagnostics.length > 0) {
      fail(describeDiagnostics(converted.diagnostics, cell));
      return { diagnostics: [], declOutput: declarations };
    }
    cell.findLine = linesOfLastCell();
    return { ...converted, output: `${converted.output}\n//# sourceURL=${scriptName(cell)}` };
  };
  // tslab runs no cell that is marked for the browser, so that needs no compiler of its own.
  const converters = { node: { ...node, convert }, browser: node, close: node.close };
  const executor = createExecutor(folder, converters, {
    log: showLastExpression,
    // With a format, this is a finding in a cell that declares a module, which does not fail for it.
    error: (first, ...rest) => (rest.length > 0 ? console.error(first, ...rest) : onThrown(first)),
  });

  async function execute(source: string): Promise<boolean> {
    cells.push({ number: cells.length + 1, source });
    if (source.trim() === RESET_CELL) {
      executor.reset();
      process.chdir(folder);
      return true;
    }
    failed = false;
    const running = executor.execute(expandShorthands(source)).catch(onThrown);
    listenForInterruptsAgain();
    await running;
    await setImmediate(); // Node reports an unhandled rejection only after the current turn.
    return !failed;
  }
  return { ...executor, execute, inspect: (code, at) => executor.inspect(code, placeToInspect(code, at)) };
}
