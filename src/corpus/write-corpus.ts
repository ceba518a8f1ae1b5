import { mkdir, readdir, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { FORMAT } from "../core/plan";
import { writeJson } from "../files/write";
import { MANIFEST, type Manifest } from "./folder";
import type { Watch } from "./progress";
import { inspectShards, MAX_SHARD_TOKENS } from "./shard";
import { ShardWriter } from "./shard-writer";

const DEFAULT_SHARD_TOKENS = 100_000_000;

/** The names that `writeCorpus` gives its files. */
export const CORPUS_FILE = /^(corpus\.json|val\.bin|train_\d{6}\.bin)$/;

export type Side = "train" | "val";

/** Adds to the document before, unless the text `starts` one. A blank document is only counted. */
export type AddText = (text: string, file: string, starts: Side | "blank" | false) => void;

type Layout = Pick<Manifest, "description" | "vocab"> & Watch & { shardTokens?: number };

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
    train: new ShardWriter((n) => join(scratch, `train_${String(n).padStart(6, "0")}.bin`), shardTokens),
    val: new ShardWriter(() => join(scratch, "val.bin"), MAX_SHARD_TOKENS),
  };
  const documents = { train: 0, val: 0, blank: 0 };
  let side: Side = "train";
  const finish = async (writer: ShardWriter): Promise<Manifest["train"]> => {
    writer.finish();
    const shards = await inspectShards(writer.paths, { signal });
    return shards.map((shard) => ({ ...shard, path: basename(shard.path) }));
  };
  try {
    await fill((text, file, starts) => {
      if (starts) documents[starts]++;
      if (starts === "blank") return;
      side = starts || side;
      if (starts) writers[side].write([separator]);
      writers[side].write(encode(text, file));
    });
    const [train, [val = null]] = [await finish(writers.train), await finish(writers.val)];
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
