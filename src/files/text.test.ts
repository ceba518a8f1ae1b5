import { Readable } from "node:stream";
import { text as collect } from "node:stream/consumers";
import fc from "fast-check";
import { expect, it } from "vitest";
import { decodeStream, decodeText } from "./text";

const utf16 = (text: string) => Buffer.from(text, "utf16le");
const stream = (bytes: Buffer, size: number) => {
  const chunks = Array.from({ length: bytes.length / size + 1 }, (_, n) =>
    bytes.subarray(n * size, (n + 1) * size),
  );
  return collect(Readable.from(decodeStream("a.txt", bytes, Readable.from(chunks))));
};

it.each([
  ["UTF-8 with a mark", Buffer.from("\ufeff€ café\r\nx\ry")],
  ["UTF-16 with a mark", utf16("\ufeff€ café\r\nx\ny")],
  ["big-endian UTF-16 with a mark", utf16("\ufeff€ café\nx\ny").swap16()],
  ["Windows-1252, with Python's doubled returns", Buffer.from("\x80 café\r\r\nx\ny", "latin1")],
])("decodes %s", (_, bytes) => {
  expect(decodeText(bytes)).toBe("€ café\nx\ny");
});

it("keeps a Windows-1252 letter that is the last byte of a long file", () => {
  const text = `${"step,loss\n".repeat(50_000)}café`;
  expect(decodeText(Buffer.from(text, "latin1")).slice(-9)).toBe("loss\ncafé");
});

it("takes UTF-8 for UTF-8, with colour codes and the zeros that a crash leaves", () => {
  const part = fc.oneof(fc.string({ unit: "grapheme" }), fc.constantFrom("\x1b[0m", "█", "\0".repeat(50)));
  const property = fc.property(
    fc.array(part),
    (parts) => decodeText(Buffer.from(parts.join(""))) === parts.join(""),
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

it("gives the same text wherever the bytes are cut", async () => {
  const lines = fc.array(fc.constantFrom("a", "é", "😀", "\r", "\n"), { size: "medium" });
  const encodings = fc.constantFrom(
    (text: string) => Buffer.from(text),
    utf16,
    (text: string) => utf16(text).swap16(),
  );
  const property = fc.asyncProperty(
    lines,
    encodings,
    fc.integer({ min: 1, max: 7 }),
    async (letters, encode, size) => {
      const bytes = encode(`\ufeff${letters.join("")}`);
      const expected = letters.join("").replace(/\r\r?\n|\r/g, "\n");
      expect(decodeText(bytes)).toBe(expected);
      expect(await stream(bytes, size)).toBe(expected);
    },
  );
  await fc.assert(property, { seed: 2 });
});

it.each([
  ["another code page", Buffer.from([0xc6, 0xfc, 0xcb, 0xdc, 0x0a])],
  ["a cut character", Buffer.from("café").subarray(0, -1)],
])("refuses a stream with %s", async (_, bytes) => {
  await expect(stream(bytes, 2)).rejects.toThrow("a.txt is not valid UTF-8");
});
