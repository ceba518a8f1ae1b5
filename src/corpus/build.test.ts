import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { execaSync } from "execa";
import { decode } from "gpt-tokenizer/encoding/gpt2";
import { beforeEach, describe, expect, it } from "vitest";
import { findProgram, lacks, lacksShared, sharedPath } from "../testing/needs";
import { type BuildCorpusOptions, buildCorpus } from "./build";
import { prepareCorpus } from "./prepare";
import { FakeHub, sha256 } from "./testing/fake-hub";
import { put, sandbox, shardBytes, tokensIn } from "./testing/files";

const SEPARATOR = 50_256;
let folder: string;
let out: string;
beforeEach(() => {
  folder = sandbox();
  out = join(folder, "out");
});

const jsonLines = (texts: string[]): string => texts.map((text) => `${JSON.stringify({ text })}\n`).join("");
const articles = (count: number): string[] => Array.from({ length: count }, (_, i) => `Article ${i}, “é” 😀`);

function documentsIn(shards: { path: string }[]): string[] {
  const documents: number[][] = [];
  for (const token of tokensIn(...shards.map(({ path }) => join(out, path)))) {
    if (token === SEPARATOR) documents.push([]);
    else documents.at(-1)?.push(token);
  }
  return documents.map((tokens) => decode(tokens));
}

async function build(files: string[], options: Partial<BuildCorpusOptions> = {}) {
  const manifest = await buildCorpus(files, { out, force: true, ...options });
  return {
    manifest,
    train: documentsIn(manifest.train),
    val: documentsIn(manifest.val ? [manifest.val] : []),
  };
}

describe("buildCorpus", () => {
  it("writes GPT-2's ids, the separator first, and keeps <|endoftext|> in a text as text", async () => {
    await build([put(folder, "a.jsonl", jsonLines(["Hello world", "", "<|endoftext|>"]))], { valShare: 0 });
    const asText = [27, 91, 437, 1659, 5239, 91, 29];
    expect(tokensIn(join(out, "train_000001.bin"))).toEqual([SEPARATOR, 15496, 995, SEPARATOR, ...asText]);
  });

  it("loses no document across shards, and a study can use the folder", async () => {
    const texts = articles(2000);
    const { manifest, train, val } = await build([put(folder, "a.jsonl", jsonLines(texts))], {
      valShare: 0.1,
      shardTokens: 5000,
    });
    expect([...train, ...val].sort()).toEqual([...texts].sort());
    expect(val.length / texts.length).toBeCloseTo(0.1, 1);
    expect(manifest.documents).toEqual({ train: train.length, val: val.length, blank: 0 });
    expect(manifest.train.slice(0, 3).map(({ tokens }) => tokens)).toEqual([5000, 5000, 5000]);
    const corpus = await prepareCorpus("out", { baseDir: folder });
    expect(corpus).toMatchObject({ description: "a.jsonl, GPT-2 tokens", vocab: 50_257 });
    expect(corpus.train).toHaveLength(manifest.train.length);

    put(out, "val.bin", shardBytes(50));
    await expect(prepareCorpus("out", { baseDir: folder })).rejects.toThrow("no longer has the hash");
  });

  it("keeps a document's copies on one side, whatever the order", async () => {
    const texts = articles(200);
    const once = await build([put(folder, "a.jsonl", jsonLines(texts))], { valShare: 0.2 });
    const twice = await build([put(folder, "b.jsonl", jsonLines([...texts.toReversed(), ...texts]))], {
      valShare: 0.2,
    });
    expect(twice.val.sort()).toEqual([...once.val, ...once.val].sort());
  });

  it.each([
    [0.0001, 1],
    [0.9999, 2],
  ])("leaves no side empty when %d of three files is held out", async (valShare, heldOut) => {
    for (const [i, text] of articles(3).entries()) put(folder, `books/${i}/text.txt`, `${text}\n\nThe end.`);
    const { train, val, manifest } = await build([join(folder, "books")], { valShare });
    expect([train.length, val.length]).toEqual([3 - heldOut, heldOut]);
    expect(manifest.documents.val).toBe(heldOut);
    expect(readdirSync(out).sort()).toEqual(["corpus.json", "train_000001.bin", "val.bin"]);
  });

  it("reads a hub dataset's files, with one of them held out", async () => {
    const hub = new FakeHub();
    await hub.start();
    hub.commit("lab/text", {
      "data/train-0.json.gz": gzipSync(jsonLines(["a", "b"])),
      "data/train-1.json.gz": gzipSync(jsonLines(["c"])),
      "data/test.jsonl": jsonLines(["d"]),
    });
    const built = await build(["data/train-*"], { dataset: "lab/text", val: ["data/test.jsonl"] });
    expect(built).toMatchObject({ train: ["a", "b", "c"], val: ["d"] });
  });

  it("keeps the corpus that is there unless forced, and when the new one fails or is interrupted", async () => {
    const good = put(folder, "a.jsonl", jsonLines(articles(300)));
    await build([good], { shardTokens: 1000 });
    const before = await prepareCorpus(out, { baseDir: folder });
    await expect(buildCorpus([good], { out })).rejects.toThrow("--force");
    await expect(build([good, put(folder, "b.jsonl", '{"text": "cu')])).rejects.toThrow("b.jsonl, line 1");
    const stop = new AbortController();
    await expect(build([good], { signal: stop.signal, onProgress: () => stop.abort() })).rejects.toThrow(
      /abort/,
    );
    expect(await prepareCorpus(out, { baseDir: folder })).toEqual(before);
    await build([good]);
    expect(readdirSync(out).sort()).toEqual(["corpus.json", "train_000001.bin", "val.bin"]);
  });

  it.each<[string, Partial<BuildCorpusOptions>, string]>([
    ["one line\nand another\n", {}, "only one distinct document"],
    [" \n\n", {}, "There is no text in"],
    ["a\n\nb", { valShare: 5 }, "--val-share must be"],
    ["a\n\nb", { val: ["a"], valShare: 0.1 }, "not both"],
  ])("refuses %j with %j", async (text, options, cause) => {
    await expect(build([put(folder, "a.txt", text)], options)).rejects.toThrow(cause);
  });

  it("names a folder that it cannot write to", async () => {
    const file = put(folder, "a.txt", "a\n\nb");
    await expect(buildCorpus([file], { out: join(file, "out") })).rejects.toThrow(/Cannot write to .*--out/);
  });

  it.each([1_000_001, 20_000_000])("refuses a word of %d characters", async (length) => {
    const file = put(folder, "a.txt", "é".padEnd(length, "ACGT"));
    await expect(build([file])).rejects.toThrow("a.txt has a word of over 1000000 characters");
  });

  it.skipIf(lacksShared() || lacks("xz", findProgram("xz")))("gives the sample val.bin exactly", async () => {
    const unpack = (name: string): string => {
      execaSync("xz", [
        "-d",
        put(folder, `${name}.xz`, readFileSync(sharedPath("data/corpus", `${name}.xz`))),
      ]);
      return join(folder, name);
    };
    await buildCorpus([unpack("val.jsonl")], { out, valShare: 1 });
    expect(sha256(readFileSync(join(out, "val.bin")))).toBe(sha256(readFileSync(unpack("val.bin"))));
  });
});
