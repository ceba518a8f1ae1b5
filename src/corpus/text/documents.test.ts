import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { parquetWriteBuffer } from "hyparquet-writer";
import { describe, expect, it } from "vitest";
import { InputError } from "../../core/errors";
import { put, sandbox } from "../testing/files";
import { createEncoder } from "../tokenizer";
import { type Reading, readDocuments } from "./documents";
import { type DocumentUnit, HEAD_CHARACTERS, type Piece, plainDocuments } from "./plain";

/** Each document as the pieces that it came in. */
async function collect(batches: AsyncIterable<Piece[]>): Promise<string[][]> {
  const documents: string[][] = [];
  for await (const batch of batches) {
    for (const { text, first } of batch) {
      if (first) documents.push([]);
      documents.at(-1)?.push(text);
    }
  }
  return documents;
}

async function read(name: string, content: string | Uint8Array, reading: Partial<Reading> = {}) {
  const file = put(sandbox(), name, content);
  const batches = readDocuments(
    file,
    { fields: ["text"], documents: "paragraph", ...reading },
    { onBytes() {} },
  );
  return (await collect(batches)).map((pieces) => pieces.join(""));
}

const TEXTS = ["Première ligne\n  indented", "😀 second"];
const PLAIN = `${TEXTS.join("\n\n")}\n`;
const JSON_LINES = TEXTS.map((text, id) => `${JSON.stringify({ id, text })}\n`).join("");
const parquet = (name: string): Uint8Array => {
  const columnData = [
    { name: "id", data: [1, 2], type: "INT32" as const },
    { name, data: TEXTS, type: "STRING" as const },
  ];
  return new Uint8Array(parquetWriteBuffer({ columnData, rowGroupSize: 1 }));
};

describe.each([PLAIN, JSON_LINES])("%j", (clean) => {
  it.each<[string, string | Buffer]>([
    ["as it is", clean],
    ["gzipped in two parts", Buffer.concat([gzipSync(clean.slice(0, 9)), gzipSync(clean.slice(9))])],
    ["with a byte-order mark and CRLF", `\ufeff${clean.replaceAll("\n", "\r\n")}`],
    ["as UTF-16LE", Buffer.from(`\ufeff${clean}`, "utf16le")],
    ["as UTF-16BE", Buffer.from(`\ufeff${clean}`, "utf16le").swap16()],
    ["among blank lines", `\n \n${clean}\n\n`],
    ["without a last line end", clean.trimEnd()],
  ])("reads the same %s", async (_, content) => {
    expect(await read("no-extension", content)).toEqual(TEXTS);
  });
});

describe("readDocuments", () => {
  it("reads plain text by line or as a whole, and JSON as text when told to", async () => {
    expect(await read("a.txt", PLAIN, { documents: "line" })).toEqual([
      "Première ligne",
      "  indented",
      "😀 second",
    ]);
    expect(await read("a.txt", PLAIN, { documents: "file" })).toEqual([PLAIN]);
    expect(await read("a.json", JSON_LINES, { documents: "file", format: "text" })).toEqual([JSON_LINES]);
  });

  it("reads a Parquet column across row groups", async () => {
    expect(await read("a.parquet", parquet("body"), { fields: ["body"] })).toEqual(TEXTS);
  });

  it("joins a character and a line end that a chunk's end cuts in two", async () => {
    const start = "a ".repeat(2 ** 15).slice(1);
    expect(await read("a.txt", `${start}\r\nb`, { documents: "file" })).toEqual([`${start}\nb`]);
    expect(await read("a.txt", `${start}😀`, { documents: "file" })).toEqual([`${start}😀`]);
  });

  it.each<[string, string | Uint8Array, string]>([
    ["a.jsonl", `${JSON_LINES}{"text": "cu`, "line 3 is not a JSON object, or is cut short"],
    [
      "a.jsonl",
      '{"id": 1, "content": "x"}',
      'line 1 has no text under "text". Choose with --field: "content"',
    ],
    ["a.jsonl", '{"text": ["x"]}', "None of its fields holds plain text"],
    ["a", '[\n  {"text": "x"}\n]', "jq -c"],
    ["a.parquet", parquet("body"), 'Choose with --field: "body"'],
    ["a.parquet", parquet("text").subarray(0, -20), "damaged or unusual Parquet"],
    ["a.txt.gz", gzipSync(PLAIN).subarray(0, -10), "damaged gzip"],
    ["a.txt.xz", Buffer.from("\xfd7zXZ\0rest", "latin1"), "unxz"],
    ["a.txt", Buffer.from(PLAIN, "latin1"), "not valid UTF-8"],
    ["a.bin", Buffer.alloc(100), "is not text"],
    ["a.csv", "id,text\n1,x\n", "is a table"],
  ])("refuses a bad %s (%#)", async (name, content, cause) => {
    const failure = await read(name, content).catch((error) => error);
    expect(failure).toBeInstanceOf(InputError);
    expect(failure.message).toContain(name);
    expect(failure.message).toContain(cause);
  });
});

it("gives plain text the same documents and tokens wherever its chunks end", async () => {
  const encode = createEncoder(50_257);
  const atoms = fc.constantFrom(
    " ",
    "  ",
    "\n",
    "\n\n",
    "\t",
    "\u0085",
    "\u00a0",
    "the",
    "'s",
    "'",
    "12",
    "!",
    "😀",
  );
  const chunks = fc.array(fc.string({ unit: atoms, maxLength: 6 }), { maxLength: 12 });
  const units = fc.constantFrom<DocumentUnit>("file", "paragraph", "line");
  const head = "a".padEnd(HEAD_CHARACTERS + 1, " longer");
  const tokensOf = async (parts: string[], unit: DocumentUnit): Promise<string[]> => {
    const documents = await collect(plainDocuments("a.txt", Readable.from(parts), unit));
    return documents.map((pieces) => pieces.flatMap((piece) => encode(piece)).join());
  };
  const property = fc.asyncProperty(chunks, units, async (parts, unit) => {
    expect(await tokensOf([head, ...parts], unit)).toEqual(await tokensOf([head + parts.join("")], unit));
    if (unit === "file")
      expect(await tokensOf([head, ...parts], unit)).toEqual([encode(head + parts.join("")).join()]);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
