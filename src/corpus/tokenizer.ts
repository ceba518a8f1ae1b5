import { BytePairEncodingCore } from "gpt-tokenizer/BytePairEncodingCore";
import gpt2Ranks from "gpt-tokenizer/bpeRanks/r50k_base";
import { R50K_TOKEN_SPLIT_REGEX } from "gpt-tokenizer/encodingParams/constants";
import { InputError } from "../core/errors";

/** The longest run of letters, of digits, of signs or of spaces. Each is tokenised as a whole. */
const MAX_WORD = 1_000_000;

/**
 * GPT-2's byte-pair encoding, cut to its earliest merges when `vocab` is below 50,257. No text encodes to the
 * last id, not even `<|endoftext|>`. `file` is named if a word is too long.
 */
export function createEncoder(vocab: number): (text: string, file?: string) => number[] {
  const core = new BytePairEncodingCore({
    bytePairRankDecoder: gpt2Ranks.slice(0, vocab - 1),
    tokenSplitRegex: R50K_TOKEN_SPLIT_REGEX,
    mergeCacheSize: 0,
  });
  const cache = new PieceCache((piece) => {
    if (piece.length > MAX_WORD) throw new RangeError("A word is too long to tokenise.");
    return core.encodeNative(piece);
  });
  // GPT-2's pattern covers every character, so each piece starts where the last one ended.
  const nextPiece = new RegExp(R50K_TOKEN_SPLIT_REGEX.source, R50K_TOKEN_SPLIT_REGEX.flags.replace("g", "y"));
  return (text, file) => {
    const tokens: number[] = [];
    nextPiece.lastIndex = 0;
    try {
      for (let start = 0; nextPiece.test(text); start = nextPiece.lastIndex) {
        cache.append(tokens, text, start, nextPiece.lastIndex);
      }
    } catch (error) {
      // The pattern itself overflows the stack on a far longer word.
      if (!(error instanceof RangeError)) throw error;
      throw new InputError(`${file} has a word of over ${MAX_WORD} characters. Break it up, or take it out.`);
    }
    return tokens;
  };
}

const SLOTS = 1 << 18;
const STORE_UNITS = 1 << 22;
/** Longer pieces seldom come twice. */
const LONGEST_PIECE = 64;
/** An entry's two lengths, its characters, and at most three tokens for each of those. */
const LARGEST_ENTRY = 2 + 4 * LONGEST_PIECE;

/**
 * The tokens of words that were seen before, in fixed memory. It looks a word up where it stands in the
 * text: a `Map` needs a new string for each, which is slower, and the library's keeps whole documents alive.
 */
export class PieceCache {
  /** Where in `store` the latest piece with each hash starts; 0 for none. */
  private readonly slots = new Uint32Array(SLOTS);
  /** Entries of: the number of characters, the number of tokens, the characters, the tokens. */
  private readonly store = new Uint16Array(STORE_UNITS);
  private used = 1;

  constructor(private readonly encode: (piece: string) => number[]) {}

  /** Adds the tokens of `text.slice(start, end)` to `tokens`. */
  append(tokens: number[], text: string, start: number, end: number): void {
    const slot = hash(text, start, end) % SLOTS;
    const entry = this.slots[slot] as number;
    if (this.holds(entry, text, start, end)) {
      const first = entry + 2 + end - start;
      const last = first + (this.store[entry + 1] as number);
      for (let at = first; at < last; at++) tokens.push(this.store[at] as number);
      return;
    }
    const piece = text.slice(start, end);
    const encoded = this.encode(piece);
    for (const token of encoded) tokens.push(token);
    if (piece.length <= LONGEST_PIECE) this.remember(slot, piece, encoded);
  }

  private holds(entry: number, text: string, start: number, end: number): boolean {
    if (this.store[entry] !== end - start) return false;
    for (let i = start, at = entry + 2; i < end; i++, at++) {
      if (this.store[at] !== text.charCodeAt(i)) return false;
    }
    return true;
  }

  private remember(slot: number, piece: string, tokens: number[]): void {
    if (this.used + LARGEST_ENTRY > STORE_UNITS) {
      this.slots.fill(0);
      this.used = 1;
    }
    this.slots[slot] = this.used;
    this.store[this.used++] = piece.length;
    this.store[this.used++] = tokens.length;
    for (let i = 0; i < piece.length; i++) this.store[this.used++] = piece.charCodeAt(i);
    for (const token of tokens) this.store[this.used++] = token;
  }
}

/** FNV-1a, without its weak lowest bits. */
function hash(text: string, start: number, end: number): number {
  let value = 0x811c9dc5;
  for (let i = start; i < end; i++) value = Math.imul(value ^ text.charCodeAt(i), 0x01000193);
  return value >>> 4;
}
