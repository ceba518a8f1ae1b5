import { expect, it } from "vitest";
import { yardstick } from "../testing/command";

it.each([
  ["stdout", ["fit", "--help"], 0],
  ["stderr", ["fit"], 2],
] as const)("keeps its exit code when nobody reads its %s", async (stream, args, exitCode) => {
  const command = yardstick([...args]);
  command[stream].destroy();
  expect(await command).toMatchObject({ exitCode, stderr: "" });
});
