"use strict";
var __importDefault =
  (this && this.__importDefault) || ((mod) => (mod && mod.__esModule ? mod : { default: mod }));
Object.defineProperty(exports, "__esModule", { value: true });
exports.createTokenizer = createTokenizer;
const BytePairEncodingCore_1 = require("gpt-tokenizer/BytePairEncodingCore");
const r50k_base_1 = __importDefault(require("gpt-tokenizer/bpeRanks/r50k_base"));
const constants_1 = require("gpt-tokenizer/encodingParams/constants");
/** The cache's keys are slices that keep their whole document alive, so it is emptied this often. */
const CHARACTERS_PER_CACHE = 1 << 24;
/** GPT-2's byte-pair encoding, cut to its earliest merges when `vocab` is below 50,257. */
function createTokenizer(vocab) {
  const separator = vocab - 1;
  const core = new BytePairEncodingCore_1.BytePairEncodingCore({
    bytePairRankDecoder: r50k_base_1.default.slice(0, separator),
    tokenSplitRegex: constants_1.R50K_TOKEN_SPLIT_REGEX,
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
