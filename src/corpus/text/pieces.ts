/** Part of a document. Long documents come in several, each cut where that changes no token. */
export interface Piece {
  text: string;
  /** A first piece holds the whole document, or at least `HEAD_CHARACTERS` of it. */
  first: boolean;
}

/** How much of a document decides its side of the split. */
export const HEAD_CHARACTERS = 1 << 16;

/** The longest JSON line, and the longest stretch of plain text without white space. */
export const MAX_CHARACTERS = 64_000_000;
