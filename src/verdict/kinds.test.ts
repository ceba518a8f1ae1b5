import { expect, test } from "vitest";
import { scratchFolder } from "../testing/scratch";
import { HONEST, SPOILED } from "./testing/kinds";
import { play } from "./testing/play";

test.each(HONEST)("the gate passes: $name", async (kind) => {
  expect(await play(kind, scratchFolder(), 0)).toBe("yes");
});

test.each(SPOILED)("the gate says no, or why it cannot tell: $name", async (kind) => {
  expect(["no", "blocked", "refused"]).toContain(await play(kind, scratchFolder(), 0));
});
