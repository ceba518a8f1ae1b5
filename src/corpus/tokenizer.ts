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
const SLOT_UNITS = 24;

/**
 * The tokens of words that were seen before, in fixed memory. It looks a word up where it stands in the
 * text: a `Map` needs a new string for each, which is slower, and the library's keeps whole documents alive.
 */
export class PieceCache {
  /** The latest piece with each hash: its number of characters, its number of tokens, the characters, the tokens. */
  private readonly slots = new Uint16Array(SLOTS * SLOT_UNITS);

  constructor(private readonly encode: (piece: string) => number[]) {}

  /** Adds the tokens of `text.slice(start, end)` to `tokens`. */
  append(tokens: number[], text: string, start: number, end: number): void {
    const { slots } = this;
    const slot = (hash(text, start, end) % SLOTS) * SLOT_UNITS;
    const length = end - start;
    let isKnown = slots[slot] === length;
    for (let i = 0; isKnown && i < length; i++) isKnown = slots[slot + 2 + i] === text.charCodeAt(start + i);
    if (isKnown) {
      for (let i = 0; i < (slots[slot + 1] as number); i++)
        tokens.push(slots[slot + 2 + length + i] as number);
      return;
    }
    const encoded = this.encode(text.slice(start, end));
    for (const token of encoded) tokens.push(token);
    // Longer pieces seldom come twice.
    if (2 + length + encoded.length > SLOT_UNITS) return;
    slots.set([length, encoded.length], slot);
    for (let i = 0; i < length; i++) slots[slot + 2 + i] = text.charCodeAt(start + i);
    slots.set(encoded, slot + 2 + length);
  }
}

/** FNV-1a, without its weak lowest bits. */
function hash(text: string, start: number, end: number): number {
  let value = 0x811c9dc5;
  for (let i = start; i < end; i++) value = Math.imul(value ^ text.charCodeAt(i), 0x01000193);
  return value >>> 4;
}
