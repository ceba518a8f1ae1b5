import { BytePairEncodingCore } from "gpt-tokenizer/BytePairEncodingCore";
import gpt2Ranks from "gpt-tokenizer/bpeRanks/r50k_base";
import { R50K_TOKEN_SPLIT_REGEX } from "gpt-tokenizer/encodingParams/constants";
import { PieceCache } from "./piece-cache";
import { MAX_WORD } from "./text/pieces";

export interface Tokenizer {
  /** The last id, which stands before each document. No text encodes to it, not even `<|endoftext|>`. */
  separator: number;
  /** Throws a `RangeError` on a word longer than `MAX_WORD`. */
  encode(text: string): number[];
}

/** GPT-2's byte-pair encoding, cut to its earliest merges when `vocab` is below 50,257. */
export function createTokenizer(vocab: number): Tokenizer {
  const separator = vocab - 1;
  const core = new BytePairEncodingCore({
    bytePairRankDecoder: gpt2Ranks.slice(0, separator),
    tokenSplitRegex: R50K_TOKEN_SPLIT_REGEX,
    mergeCacheSize: 0,
  });
  const cache = new PieceCache((piece) => {
    if (piece.length > MAX_WORD) throw new RangeError("A word is too long to tokenise.");
    return core.encodeNative(piece);
  });
  // GPT-2's pattern covers every character, so each piece starts where the last one ended.
  const nextPiece = new RegExp(R50K_TOKEN_SPLIT_REGEX.source, R50K_TOKEN_SPLIT_REGEX.flags.replace("g", "y"));
  return {
    separator,
    encode(text) {
      const tokens: number[] = [];
      nextPiece.lastIndex = 0;
      for (let start = 0; nextPiece.test(text); start = nextPiece.lastIndex) {
        cache.append(tokens, text, start, nextPiece.lastIndex);
      }
      return tokens;
    },
  };
}
