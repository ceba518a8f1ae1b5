import { InputError } from "../core/errors";
import { whole } from "../stats/words/numbers";

export const MAX_LINES = 3_000_000;
export const MAX_LINE_LENGTH = 4_000_000;
export const MAX_RUNS = 2_000;

/** Refuses before any parsing, in one pass that allocates nothing. */
export function checkLines(file: string, text: string): void {
  for (let start = 0, line = 1; start < text.length; line++) {
    const found = text.indexOf("\n", start);
    const end = found < 0 ? text.length : found;
    if (end - start > MAX_LINE_LENGTH) {
      throw new InputError(
        `${file}: line ${line} is over the limit of ${whole(MAX_LINE_LENGTH)} characters. Remove it, or keep only the losses.`,
      );
    }
    if (line > MAX_LINES) {
      throw new InputError(
        `${file}: over the limit of ${whole(MAX_LINES)} lines. Keep only the losses, or thin them.`,
      );
    }
    start = end + 1;
  }
}

export function checkRunCount(where: string, runs: number): void {
  if (runs <= MAX_RUNS) return;
  throw new InputError(
    `${where}: over the limit of ${whole(MAX_RUNS)} runs. Give fewer; if these are one run's losses, add a step column.`,
  );
}
