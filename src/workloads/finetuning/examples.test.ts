import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import Papa from "papaparse";
import { beforeEach, expect, test } from "vitest";
import type { Corpus } from "../../core/plan";
import { FakeHub } from "../../corpus/testing/fake-hub";
import { put, sandbox } from "../../corpus/testing/files";
import { examplesInput, prepareExamples } from "./examples";
import type { ExamplesSource } from "./settings";

const ROWS = [
  { q: 'Say "é",\nplease', a: "é" },
  { q: "6 × 7", a: 42 },
];
const PAIRS = { prompt: "q", answer: "a" };
const CHAT = { messages: "m" };
const ANSWER = { role: "assistant", content: "Yes" };

const jsonLines = (...rows: object[]): string => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

let baseDir: string;
beforeEach(() => {
  baseDir = sandbox();
});

async function rowsOf(name: string, content: string | Uint8Array, fields: Partial<ExamplesSource> = PAIRS) {
  put(baseDir, name, content);
  const { val } = await prepareExamples({ train: name, val: name, ...fields }, { baseDir });
  return readFileSync(val.path, "utf8");
}

const asChats = (rows: { q: string; a: unknown }[]): string =>
  jsonLines(
    ...rows.map(({ q, a }) => ({
      messages: [
        { role: "user", content: q },
        { role: "assistant", content: String(a) },
      ],
    })),
  );

async function parquet(columns: Record<string, unknown[]>): Promise<Buffer> {
  const { parquetWriteBuffer } = await import("hyparquet-writer");
  const columnData = Object.entries(columns).map(([name, data]) => ({ name, data }));
  return Buffer.from(parquetWriteBuffer({ columnData, rowGroupSize: 1 }));
}

test("every way of saving the same rows gives the same file", async () => {
  const files = {
    "a.jsonl": jsonLines(...ROWS),
    "b.jsonl": `\ufeff${jsonLines(...ROWS.map(({ q, a }, id) => ({ id, a, q }))).replaceAll("\n", "\r\n\r\n")}`,
    "c.jsonl.gz": gzipSync(jsonLines(...ROWS)),
    "array.json": JSON.stringify(ROWS, null, 2),
    "d.csv": Papa.unparse(ROWS),
    "e.csv": `My questions;\n\n${Papa.unparse(ROWS, { delimiter: ";" })}\n;\n`,
    "spaced.csv": Papa.unparse(ROWS, { delimiter: ", " }),
    "quoted.csv": Papa.unparse(ROWS, { delimiter: "; ", quotes: true }),
    "f.txt": Buffer.from(`\ufeff${Papa.unparse(ROWS, { delimiter: "\t" })}`, "utf16le"),
    "g.parquet": await parquet({ q: ROWS.map(({ q }) => q), a: ["é", "42"] }),
  };
  for (const [name, content] of Object.entries(files))
    expect(await rowsOf(name, content), name).toBe(asChats(ROWS));
});

test("any text comes through CSV as it does through JSON Lines", async () => {
  const text = fc.string({ unit: fc.constantFrom(...'x é,;\t"\n{\\') }).map((some) => `${some}.`);
  let count = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(fc.record({ q: text, a: text }), { minLength: 1 }), async (rows) => {
      expect(await rowsOf(`${count++}.csv`, Papa.unparse(rows))).toBe(asChats(rows));
      const spaced = Papa.unparse(rows, { delimiter: ", ", quotes: true });
      expect(await rowsOf(`${count++}.csv`, spaced)).toBe(asChats(rows));
    }),
    { seed: 1, numRuns: 25 },
  );
});

test("a study keeps the rows that it began with, until its file changes", async () => {
  const source = { train: "a.csv", val: "a.csv", ...PAIRS };
  const lookup = { baseDir, source: "", folders: [], fetch: true, shardFiles: new Map(), copies: new Map() };
  const read = async (known?: Corpus) => {
    const found = await examplesInput(source).find(known, lookup);
    return readFileSync(lookup.shardFiles.get(found?.val.sha256), "utf8");
  };
  put(baseDir, "a.csv", "q, a\n1, 2\n");
  const first = await prepareExamples(source, { baseDir }, 1);
  expect([await read(first), await read()]).toEqual([" 2", "2"].map((a) => asChats([{ q: "1", a }])));
  put(baseDir, "a.csv", "q, a\n1, 3\n");
  expect(await read(first)).toBe(asChats([{ q: "1", a: "3" }]));
});

test("chats in OpenAI's and ShareGPT's forms agree, and plain text is the default", async () => {
  const parts = [{ role: "user", content: [{ type: "text", text: "Hi" }], name: null }, ANSWER];
  const shared = [
    { from: "human", value: "Hi" },
    { from: "gpt", value: "Yes" },
  ];
  const wanted = asChats([{ q: "Hi", a: "Yes" }]);
  expect(await rowsOf("a.jsonl", jsonLines({ m: parts }), CHAT)).toBe(wanted);
  expect(await rowsOf("b.csv", Papa.unparse([{ m: JSON.stringify(shared) }]), CHAT)).toBe(wanted);
  expect(await rowsOf("c.jsonl", jsonLines({ text: "Hi", id: 1 }), {})).toBe('{"text":"Hi"}\n');
  const alpaca = jsonLines({ q: "Add", input: "1 2", a: 3 }, { q: "Hi", input: "", a: "Yes" });
  expect(await rowsOf("d.jsonl", alpaca, { prompt: ["q", "input"], answer: "a" })).toBe(
    asChats([{ q: "Add\n1 2", a: 3 }]) + wanted,
  );
});

test.each([
  ["a.jsonl", `${jsonLines(...ROWS)}\n{"q": "cut`, PAIRS, /a.jsonl, line 4 is not a JSON object/],
  ["a.json", JSON.stringify([...ROWS, 1]), PAIRS, /row 3 is not a JSON object/],
  ["a.jsonl", jsonLines(...ROWS, { q: "x", b: "y" }), PAIRS, /line 3 has no field "a". It has "q", "b"/],
  ["a.jsonl", jsonLines({ q: "x", a: null }), PAIRS, /line 1: "a" is empty/],
  ["a.jsonl", jsonLines({ q: ["x"], a: "y" }), PAIRS, /line 1: "q" is not text/],
  ["a.jsonl", jsonLines({ q: "x", a: "\ud83d" }), PAIRS, /line 1: "a" holds half of a Unicode character/],
  ["a.jsonl", "\n", PAIRS, /a.jsonl has no rows/],
  ["a.jsonl", jsonLines({ m: [{ role: "user", content: "x" }] }), CHAT, /no message from the assistant/],
  [
    "a.jsonl",
    jsonLines({ m: [{ role: "usr", content: "x" }, ANSWER] }),
    CHAT,
    /message 1 has the role "usr"/,
  ],
  ["a.csv", 'q,a\n"x\ny",z\n1,2,3\n', PAIRS, /line 4 has more cells than the header/],
  ["a.csv", 'q,a\nx,y\n"open,z\nx,y\n', PAIRS, /line 3 has a stray or unclosed quote/],
  ["a.csv", "q;b\nx;y\n", PAIRS, /has no field "a". It has "q", "b"/],
])("a bad row gets its line and cause: %s, %#", async (name, content, fields, message) => {
  await expect(rowsOf(name, content, fields)).rejects.toThrow(message);
});

test("rows come from the hub, and validation rows that occur in training are found", async () => {
  const hub = new FakeHub();
  await hub.start();
  hub.commit("lab/sums", {
    "data/train-0.parquet": await parquet({ q: ["1 + 1"], a: ["2"] }),
    "data/train-1.parquet": await parquet({ q: ["6 × 7"], a: ["42"] }),
    "test.jsonl": jsonLines(...ROWS),
  });
  const source = { dataset: "lab/sums", train: "data/train-*.parquet", val: "test.jsonl", ...PAIRS };
  expect(await prepareExamples(source, { baseDir })).toMatchObject({
    description: "lab/sums: train-0.parquet and 1 more",
    train: [{ rows: 2 }],
    overlap: { rows: 1, first: "line 2 of test.jsonl" },
  });
});
