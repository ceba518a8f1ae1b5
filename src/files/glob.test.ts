import fc from "fast-check";
import { expect, it } from "vitest";
import { globMatcher } from "./glob";

it.each([
  ["adamw*", "adamw/seed 1", true],
  ["*loss", ".val/loss", true],
  ["run [1]*", "run [1] (b)", true],
  ["run [1]*", "run 1", false],
  ["{a,b}?", "a1", false],
  ["!a", "b", false],
  ["s?", "s10", false],
])("%s against %s is %s", (pattern, name, expected) => {
  expect(globMatcher(pattern)(name)).toBe(expected);
});

it("takes every sign but * and ? as itself", () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab./\\[](){}!+@|^$,-:'\" \né"), maxLength: 6 });
  const property = fc.property(text, text, text, text, (start, middle, end, other) => {
    expect(globMatcher(`${start}*${end}`)(start + middle + end)).toBe(true);
    expect(globMatcher(`${start}?${end}`)(start + middle + end)).toBe(middle.length === 1);
    expect(globMatcher(start)(other)).toBe(start === other);
  });
  fc.assert(property, { seed: 3, numRuns: 500 });
});
