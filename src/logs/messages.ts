import { InputError } from "../core/errors";
import { whole } from "../stats/words/numbers";

const MOST_LISTED = 30;
const LONGEST_QUOTE = 160;

/** Users' text for a message: on one line, without control codes, and not too long. */
export function quote(text: string): string {
  return JSON.stringify(text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text);
}

/** Names to choose from, one a line. */
export function listNames(names: string[]): string {
  const distinct = [...new Set(names)];
  const lines = distinct.slice(0, MOST_LISTED).map(quote);
  if (distinct.length > MOST_LISTED) lines.push(`and ${distinct.length - MOST_LISTED} more`);
  return lines.map((line) => `\n  ${line}`).join("");
}

export const refusal = ({ file }: { file: string }, why: string) => new InputError(`${file}: ${why}`);

/** For files of which any may be unreadable: the cause is noted, and the rest are read. */
export function attempt<T>(notes: string[], read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    notes.push(`Not read: ${error.message}`);
    return undefined;
  }
}

export const MAX_RUNS = 2_000;
const LIMITS = {
  lines: [3_000_000, "Keep only the losses, or thin them."],
  characters: [4_000_000, "Remove it, or keep only the losses."],
  runs: [MAX_RUNS, "Give fewer; if these are one run's losses, add a step column."],
  columns: [50_000, "Export fewer runs or metrics."],
  values: [20_000_000, "Name fewer runs, or export the metric as CSV."],
  files: [200_000, "Name the folder that holds the runs."],
  GiB: [4, "Export the metric as CSV."],
} as const;

export function checkLimit(where: string, size: number, unit: keyof typeof LIMITS, line?: number): void {
  const [most, cure] = LIMITS[unit];
  if (size <= most) return;
  const what = line ? `line ${line} is ` : "";
  throw new InputError(`${where}: ${what}over the limit of ${whole(most)} ${unit}. ${cure}`);
}
