import fc from "fast-check";
import { encode } from "gpt-tokenizer/encoding/gpt2";
import { expect, it } from "vitest";
import { createEncoder, PieceCache } from "./tokenizer";

it("gives any text the tokens that the library's own encoder does", () => {
  const ours = createEncoder(50_257);
  const awkward = fc.constantFrom(
    " ",
    "  ",
    "\n",
    "'s",
    "'",
    "the",
    "7",
    "\ud800",
    "\ufeff",
    "<|endoftext|>",
    "x".repeat(70),
  );
  const texts = fc.string({ unit: fc.oneof(awkward, fc.string({ unit: "binary", maxLength: 2 })) });
  const property = fc.property(texts, (text) => {
    expect(ours(text)).toEqual(encode(text, { disallowedSpecial: new Set() }));
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

it("remembers words, and stays right when they share a slot", () => {
  let misses = 0;
  const tokensOf = (word: string): number[] => [Number(word) % 50_000, Math.floor(Number(word) / 50_000)];
  const cache = new PieceCache((word) => {
    misses++;
    return tokensOf(word);
  });
  const words = Array.from({ length: 500_000 }, (_, i) => String(i));
  const wrong = words.filter((word) => {
    const tokens: number[] = [];
    cache.append(tokens, word, 0, word.length);
    cache.append(tokens, `(${word})`, 1, word.length + 1);
    return tokens.join() !== [...tokensOf(word), ...tokensOf(word)].join();
  });
  expect(wrong).toEqual([]);
  expect(misses).toBe(words.length);
});
