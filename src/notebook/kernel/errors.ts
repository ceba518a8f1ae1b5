/** What went wrong in a cell, as the content of Jupyter's `error` message. */

import { inspect } from "node:util";
import { groups } from "d3-array";
import type { Diagnostic } from "tslab/dist/converter";
import { InputError } from "../../core/errors";
import type { LineFinder } from "./source-maps";

export interface CellError {
  ename: string;
  evalue: string;
  /** All that a front end shows, the message included. */
  traceback: string[];
}

export interface Cell {
  /** Its execution count, which a front end shows beside it. */
  number: number;
  source: string;
  findLine?: LineFinder;
}

/** What stack traces call a cell's code. */
export const scriptName = ({ number }: Cell): string => `yardstick-cell-${number}`;

const CELL_FRAME = /yardstick-cell-(\d+):(\d+):(\d+)/;
const KERNEL_FRAME = /node:|<anonymous>|[\\/]tslab[\\/]|[\\/]notebook[\\/]kernel[\\/]/;
const LONG_TYPE = /'\{[^']{120,}\}'/g;
const LONGEST_QUOTE = 120;

function quote(cell: Cell, line: number, current: Cell | undefined): string {
  const code = cell.source.split(/\r\n|[\r\n]/)[line - 1]?.trim() ?? "";
  const short = code.length > LONGEST_QUOTE ? `${code.slice(0, LONGEST_QUOTE)}…` : code;
  return `    at line ${line}${cell === current ? "" : ` of cell [${cell.number}]`}: ${short}`;
}

/** `cells` are all that have run, in order. Bad input needs none of the library's frames, and no error the kernel's. */
export function describeThrown(thrown: unknown, cells: Cell[]): CellError {
  if (!(thrown instanceof Error)) {
    const evalue = inspect(thrown);
    return { ename: "Uncaught", evalue, traceback: [`Uncaught ${evalue}`] };
  }
  const { name: ename, message: evalue, stack = "", cause } = thrown;
  const frames = (stack.match(/^ +at .*/gm) ?? []).flatMap((frame) => {
    const [, number, row, column] = CELL_FRAME.exec(frame) ?? [];
    const cell = cells[Number(number) - 1];
    if (!cell) return thrown instanceof InputError || KERNEL_FRAME.test(frame) ? [] : frame;
    const line = cell.findLine?.(Number(row), Number(column));
    return line ? quote(cell, line, cells.at(-1)) : [];
  });
  const causes =
    cause === undefined ? [] : [`Caused by ${describeThrown(cause, cells).traceback.join("\n")}`];
  return { ename, evalue, traceback: [`${ename}: ${evalue}`, ...new Set(frames), ...causes] };
}

/** The type checker's findings. It gives the steps of one explanation as several, all at one place. */
export function describeDiagnostics(diagnostics: Diagnostic[], cell: Cell): CellError {
  const traceback = groups(diagnostics, ({ start }) => start.offset).flatMap(([, steps]) => {
    const { start, fileName } = steps[0] as Diagnostic;
    return [
      `CompileError: ${steps.map(({ messageText }) => messageText.replace(LONG_TYPE, "'{…}'")).join("\n  ")}`,
      fileName ? `    at ${fileName}:${start.line + 1}` : quote(cell, start.line + 1, cell),
    ];
  });
  return { ename: "CompileError", evalue: diagnostics[0]?.messageText ?? "", traceback };
}
