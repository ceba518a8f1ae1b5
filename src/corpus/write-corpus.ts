import { appendFileSync, writeFileSync } from "node:fs";
import { mkdir, readdir, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { InputError } from "../core/errors";
import { FORMAT } from "../core/plan";
import { writeJson } from "../files/write";
import { MANIFEST, type Manifest } from "./folder";
import type { Watch } from "./progress";
import { inspectShards, MAX_SHARD_TOKENS, shardHeader } from "./shard";

const DEFAULT_SHARD_TOKENS = 100_000_000;
const BUFFER_TOKENS = 1 << 21;

/** The names that `writeCorpus` gives its files. */
export const CORPUS_FILE = /^(corpus\.json|val\.bin|train_\d{6}\.bin)$/;

export type Side = "train" | "val";

/** Adds to the document before, unless the text `starts` one. A blank document is only counted. */
export type AddText = (text: string, file: string, starts: Side | "blank" | false) => void;

type Layout = Pick<Manifest, "description" | "vocab"> & Watch & { shardTokens?: number };

/** Writes one side of the split as shards of `capacity` tokens, numbered from 1. A document may span two. */
function shardWriter(pathOf: (shard: number) => string, capacity: number) {
  const paths = new Set<string>();
  const buffer = Buffer.alloc(2 * BUFFER_TOKENS);
  let [written, buffered] = [0, 0];
  const flush = (): void => {
    const [path, before] = [pathOf(Math.floor(written / capacity) + 1), written % capacity];
    const full = `${basename(path)} cannot hold more than ${capacity} tokens. Give less validation text.`;
    if (before === 0 && paths.has(path)) throw new InputError(full);
    paths.add(path);
    writeFileSync(path, shardHeader(before + buffered), { flag: before === 0 ? "w" : "r+" });
    appendFileSync(path, buffer.subarray(0, 2 * buffered), { flush: true });
    [written, buffered] = [written + buffered, 0];
  };
  return {
    write(tokens: number[]): void {
      for (const token of tokens) {
        buffer.writeUInt16LE(token, 2 * buffered++);
        if (buffered === BUFFER_TOKENS || (written + buffered) % capacity === 0) flush();
      }
    },
    async finish(watch: Watch): Promise<Manifest["train"]> {
      if (buffered > 0) flush();
      const shards = await inspectShards([...paths], watch);
      return shards.map((shard) => ({ ...shard, path: basename(shard.path) }));
    },
  };
}

/**
 * Tokenises what `fill` gives into shards in `folder`, whose lock the caller holds.
 * A corpus that is there already stays until the new one is whole.
 */
export async function writeCorpus(
  folder: string,
  { description, vocab, shardTokens = DEFAULT_SHARD_TOKENS, signal }: Layout,
  fill: (add: AddText) => Promise<void>,
): Promise<Manifest> {
  // The merge table takes a while to load, and most callers of the library have no use for it.
  const encode = (await import("./tokenizer.js")).createEncoder(vocab);
  const separator = vocab - 1;
  const scratch = join(folder, ".partial");
  await rm(scratch, { recursive: true, force: true });
  await mkdir(scratch, { recursive: true });
  const writers = {
    train: shardWriter((n) => join(scratch, `train_${String(n).padStart(6, "0")}.bin`), shardTokens),
    val: shardWriter(() => join(scratch, "val.bin"), MAX_SHARD_TOKENS),
  };
  const documents = { train: 0, val: 0, blank: 0 };
  let side: Side = "train";
  try {
    await fill((text, file, starts) => {
      if (starts) documents[starts]++;
      if (starts === "blank") return;
      side = starts || side;
      if (starts) writers[side].write([separator]);
      writers[side].write(encode(text, file));
    });
    const train = await writers.train.finish({ signal });
    const [val = null] = await writers.val.finish({ signal });
    const manifest = { format: FORMAT, description, vocab, train, val, documents };
    // The manifest goes first: if this is cut short, its hashes expose a mix of old and new shards.
    const old = (await readdir(folder)).filter((name) => CORPUS_FILE.test(name) && name !== MANIFEST);
    writeJson(join(folder, MANIFEST), manifest);
    for (const name of old) await rm(join(folder, name));
    for (const name of await readdir(scratch)) await rename(join(scratch, name), join(folder, name));
    return manifest;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
