import { mkdir, readdir, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { FORMAT } from "../core/plan";
import { writeJson } from "../files/write";
import { MANIFEST, type Manifest } from "./folder";
import type { Watch } from "./progress";
import { inspectShards, MAX_SHARD_TOKENS } from "./shard";
import { ShardWriter } from "./shard-writer";

export const DEFAULT_SHARD_TOKENS = 100_000_000;

/** The names that `writeCorpus` gives its files. */
export const CORPUS_FILE = /^(corpus\.json|val\.bin|train_\d{6}\.bin)$/;

const NO_DOCUMENTS = { train: 0, val: 0, blank: 0 };

export type Side = "train" | "val";

export interface DocumentSink {
  /** Starts a document. */
  begin(side: Side): void;
  /** Adds to the document begun last. */
  write(text: string): void;
  /** Counts a document that has no text. */
  skip(): void;
  /** Throws away all that was written. */
  restart(): void;
}

interface Layout extends Watch {
  description: string;
  vocab: number;
  shardTokens: number;
}

/**
 * Tokenises what `fill` gives into shards in `folder`, whose lock the caller holds.
 * A corpus that is there already stays until the new one is whole.
 */
export async function writeCorpus(
  folder: string,
  layout: Layout,
  fill: (sink: DocumentSink) => Promise<void>,
): Promise<Manifest> {
  const scratch = join(folder, ".partial");
  await rm(scratch, { recursive: true, force: true });
  await mkdir(scratch, { recursive: true });
  try {
    const manifest = await writeShards(scratch, layout, fill);
    await publish(scratch, folder, manifest);
    return manifest;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function writeShards(
  folder: string,
  { description, vocab, shardTokens, signal }: Layout,
  fill: (sink: DocumentSink) => Promise<void>,
): Promise<Manifest> {
  // The merge table takes a while to load, and most callers of the library have no use for it.
  const { createTokenizer } = await import("./tokenizer.js");
  const tokenizer = createTokenizer(vocab);
  const writers = {
    train: new ShardWriter(folder, (n) => `train_${String(n).padStart(6, "0")}.bin`, shardTokens),
    val: new ShardWriter(folder, () => "val.bin", MAX_SHARD_TOKENS),
  };
  let documents = { ...NO_DOCUMENTS };
  let writer = writers.train;
  try {
    await fill({
      begin(side) {
        documents[side]++;
        writer = writers[side];
        writer.write([tokenizer.separator]);
      },
      write: (text) => writer.write(tokenizer.encode(text)),
      skip: () => documents.blank++,
      restart() {
        documents = { ...NO_DOCUMENTS };
        for (const each of Object.values(writers)) each.discard();
      },
    });
    for (const each of Object.values(writers)) each.finish();
  } finally {
    for (const each of Object.values(writers)) each.close();
  }

  const list = async ({ names }: ShardWriter): Promise<Manifest["train"]> => {
    const paths = names.map((name) => join(folder, name));
    return (await inspectShards(paths, { signal })).map((shard) => ({
      ...shard,
      path: basename(shard.path),
    }));
  };
  const [val = null] = await list(writers.val);
  return { format: FORMAT, description, vocab, train: await list(writers.train), val, documents };
}

/** The manifest goes first: if this is cut short, its hashes expose a mix of old and new shards. */
async function publish(scratch: string, folder: string, manifest: Manifest): Promise<void> {
  const old = (await readdir(folder)).filter((name) => CORPUS_FILE.test(name) && name !== MANIFEST);
  writeJson(join(folder, MANIFEST), manifest);
  for (const name of old) await rm(join(folder, name));
  for (const name of await readdir(scratch)) await rename(join(scratch, name), join(folder, name));
}
