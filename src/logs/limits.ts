import { InputError } from "../core/errors";
import { whole } from "../stats/words/numbers";

export const MAX_LINES = 3_000_000;
export const MAX_LINE_LENGTH = 4_000_000;
/** Longer printed lines are dumps of data, on which patterns would take minutes. */
export const MAX_PRINTED_LINE = 20_000;
export const MAX_RUNS = 2_000;

/** Refuses before any parsing. Each block but the last ends with a line. */
export function checkLines(file: string, blocks: Iterable<string>): void {
  let line = 1;
  for (const text of blocks) {
    for (let start = 0; start < text.length; line++) {
      const end = text.indexOf("\n", start) + 1 || text.length + 1;
      if (end - 1 - start > MAX_LINE_LENGTH) {
        throw new InputError(
          `${file}: line ${line} is over the limit of ${whole(MAX_LINE_LENGTH)} characters. Remove it, or keep only the losses.`,
        );
      }
      if (line > MAX_LINES) {
        throw new InputError(
          `${file}: over the limit of ${whole(MAX_LINES)} lines. Keep only the losses, or thin them.`,
        );
      }
      start = end;
    }
  }
}

export function checkRunCount(where: string, runs: number): void {
  if (runs <= MAX_RUNS) return;
  throw new InputError(
    `${where}: over the limit of ${whole(MAX_RUNS)} runs. Give fewer; if these are one run's losses, add a step column.`,
  );
}
