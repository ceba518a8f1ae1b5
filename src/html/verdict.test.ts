import { expect, test } from "vitest";
import { armOf } from "../stats/testing/runs";
import { compareRuns } from "../verdict/compare";
import { seedsNote } from "./verdict";

test.each([
  [0, "undecided", /^3 pairs; needs about \d+ seeds$/],
  [0.07, "no", /^3 pairs$/],
])("a noisy gap of %d is %s, and only an undecided one asks for seeds", (gap, answer, note) => {
  const found = compareRuns(armOf("ref", [3, 3, 3]), armOf("lean", [2.967 + gap, 3 + gap, 3.033 + gap]));
  expect(found).toMatchObject({ answer });
  expect(seedsNote(found)).toMatch(note);
});
