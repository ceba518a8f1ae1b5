import { InputError } from "../core/errors";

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
