import { expect, it } from "vitest";
import { decodeText } from "./text";

it.each([
  ["UTF-8 with a mark", Buffer.from("\ufeffcafé\r\nx\ry")],
  ["UTF-16 with a mark", Buffer.from("\ufeffcafé\r\nx\ny", "utf16le")],
  ["big-endian UTF-16 without one", Buffer.from("café\nx\ny", "utf16le").swap16()],
  ["Windows-1252, with Python's doubled returns", Buffer.from("café\r\r\nx\ny", "latin1")],
  ["UTF-8 cut inside a character", Buffer.from("café\nx\nyé").subarray(0, -1)],
])("decodes %s", (_, bytes) => {
  expect(decodeText(bytes)).toBe("café\nx\ny");
});
