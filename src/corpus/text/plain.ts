import { InputError } from "../../core/errors";
import { MAX_CHARACTERS } from "./decode";

/** Part of a document. Long documents come in several, each cut where that changes no token. */
export interface Piece {
  text: string;
  /** A first piece holds the whole document, or at least `HEAD_CHARACTERS` of it. */
  first: boolean;
}

/** How much of a document decides its side of the split. */
export const HEAD_CHARACTERS = 1 << 16;

/** What counts as a document in plain text. */
export type DocumentUnit = "file" | "paragraph" | "line";

const SEPARATORS: Record<DocumentUnit, RegExp | undefined> = {
  file: undefined,
  paragraph: /\n[ \t\n]*\n/,
  line: /\n(?:[ \t\n]*\n)?/,
};

/** Splits plain text into documents. Those that hold only white space are left out. */
export async function* plainDocuments(
  file: string,
  chunks: AsyncIterable<string>,
  unit: DocumentUnit,
): AsyncGenerator<Piece[]> {
  const separator = SEPARATORS[unit];
  let pending = "";
  let first = true;
  const take = (): Piece[] => {
    const pieces = first && !pending.trim() ? [] : [{ text: pending, first }];
    if (pieces.length > 0) first = false;
    pending = "";
    return pieces;
  };
  for await (const { text, last } of atWordEnds(file, chunks)) {
    const pieces: Piece[] = [];
    // The line end that closes a file is no more part of its last document than the separators are.
    const parts = separator ? (last ? `${text}\n\n` : text).split(separator) : [text];
    for (const [index, part] of parts.entries()) {
      if (index > 0) {
        pieces.push(...take());
        first = true;
      }
      pending += part;
    }
    if (last || pending.length >= HEAD_CHARACTERS) pieces.push(...take());
    yield pieces;
  }
}

/**
 * Cuts the text anew, just before white space that follows a word. GPT-2 never joins the two sides of
 * such a place in one token, and a run of line ends is never cut in two.
 */
async function* atWordEnds(file: string, chunks: AsyncIterable<string>) {
  let held = "";
  for await (const chunk of chunks) {
    const end = lastWordEnd(chunk);
    if (end > 0) {
      yield { text: held + chunk.slice(0, end), last: false };
      held = "";
    }
    held += chunk.slice(end);
    if (held.length > MAX_CHARACTERS)
      throw new InputError(`${file} has over ${MAX_CHARACTERS} characters without a word's end. Split it.`);
  }
  yield { text: held, last: true };
}

/** Unicode's white space, which GPT-2's pattern means, differs from JavaScript's `\s`. */
const WORD_END = /^[^\s\p{White_Space}][ \t\n]$/u;

function lastWordEnd(text: string): number {
  let end = text.length - 1;
  while (end > 0 && !WORD_END.test(text.slice(end - 1, end + 1))) end--;
  return Math.max(end, 0);
}
