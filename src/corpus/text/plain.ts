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

const SEPARATORS = { file: undefined, paragraph: /\n[ \t\n]*\n/, line: /\n(?:[ \t\n]*\n)?/ };

/** What counts as a document in plain text. */
export type DocumentUnit = keyof typeof SEPARATORS;

/**
 * Splits plain text into documents, and leaves out those that hold only white space. It reads up to white
 * space that follows a word: GPT-2 never joins the two sides of that in one token, and no separator spans it.
 */
export async function* plainDocuments(
  file: string,
  chunks: AsyncIterable<string>,
  unit: DocumentUnit,
): AsyncGenerator<Piece[]> {
  const separator = SEPARATORS[unit];
  let [held, isBegun] = ["", false];
  const split = (text: string): Piece[] =>
    (separator ? text.split(separator) : [text])
      .map((part, index) => ({ text: part, first: index > 0 || !isBegun }))
      .filter((piece) => !piece.first || piece.text.trim());
  for await (const chunk of chunks) {
    const end = lastWordEnd(chunk);
    if (end > 0) {
      const pieces = split(held + chunk.slice(0, end));
      const last = pieces.at(-1) as Piece;
      isBegun = !last.first || last.text.length >= HEAD_CHARACTERS;
      held = isBegun ? "" : last.text;
      yield isBegun ? pieces : pieces.slice(0, -1);
    }
    held += chunk.slice(end);
    if (held.length > MAX_CHARACTERS)
      throw new InputError(`${file} has over ${MAX_CHARACTERS} characters without a word's end. Split it.`);
  }
  // The line end that closes a file is no more part of its last document than the separators are.
  yield split(separator ? `${held}\n\n` : held);
}

/** Unicode's white space, which GPT-2's pattern means, differs from JavaScript's `\s`. */
const WORD_END = /^[^\s\p{White_Space}][ \t\n]$/u;

function lastWordEnd(text: string): number {
  let end = text.length - 1;
  while (end > 0 && !WORD_END.test(text.slice(end - 1, end + 1))) end--;
  return Math.max(end, 0);
}
