import { BytePairEncodingCore } from "gpt-tokenizer/BytePairEncodingCore";
import gpt2Ranks from "gpt-tokenizer/bpeRanks/r50k_base";
import { R50K_TOKEN_SPLIT_REGEX } from "gpt-tokenizer/encodingParams/constants";

/** The cache's keys are slices that keep their whole document alive, so it is emptied this often. */
const CHARACTERS_PER_CACHE = 1 << 24;

export interface Tokenizer {
  /** The last id, which stands before each document. No text encodes to it, not even `<|endoftext|>`. */
  separator: number;
  encode(text: string): number[];
}

/** GPT-2's byte-pair encoding, cut to its earliest merges when `vocab` is below 50,257. */
export function createTokenizer(vocab: number): Tokenizer {
  const separator = vocab - 1;
  const core = new BytePairEncodingCore({
    bytePairRankDecoder: gpt2Ranks.slice(0, separator),
    tokenSplitRegex: R50K_TOKEN_SPLIT_REGEX,
  });
  let sinceCleared = 0;
  return {
    separator,
    encode(text) {
      sinceCleared += text.length;
      if (sinceCleared > CHARACTERS_PER_CACHE) {
        core.clearMergeCache();
        sinceCleared = 0;
      }
      return core.encodeNative(text);
    },
  };
}
