import { readdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { z } from "zod";
import { InputError } from "../core/errors";
import { type Corpus, checkFormat, Shard } from "../core/plan";
import { readJsonIfWhole } from "../files/read";
import { matchNames } from "./patterns";
import type { Watch } from "./progress";
import { inspectShards } from "./shard";
import { BUILT_IN_CORPUS, GPT2_VOCAB } from "./source";

export const MANIFEST = "corpus.json";

const Manifest = z.object({
  format: z.int(),
  description: z.string(),
  vocab: z.int(),
  train: z.array(Shard.omit({ rows: true })),
  val: Shard.omit({ rows: true }).nullable(),
  documents: z.object({ train: z.int(), val: z.int(), blank: z.int() }),
});

/** `corpus.json`: what a corpus folder holds. Paths are file names within it. */
export type Manifest = z.infer<typeof Manifest>;

/** Reads a folder made by `yardstick corpus`, or one with `*train*.bin` files and one `*val*.bin`. */
export async function openFolder(folder: string, watch: Watch): Promise<Corpus> {
  const names = await readdir(folder).catch((): never => {
    throw new InputError(
      `The corpus ${folder} is not a folder. Name "${BUILT_IN_CORPUS}", a folder made by ` +
        `\`yardstick corpus\`, or shards as {"train": "train.bin", "val": "val.bin"}.`,
    );
  });
  if (names.includes(MANIFEST)) return openListed(folder, watch);

  const train = matchNames("*train*.bin", names);
  const val = matchNames("*val*.bin", names);
  if (train.length === 0 || val.length !== 1) {
    throw new InputError(
      `${folder} has no ${MANIFEST}, ${train.length} *train*.bin and ${val.length} *val*.bin files. ` +
        `Name its shards as {"train": […], "val": "…"}, or make them with \`yardstick corpus\`.`,
    );
  }
  const paths = [...val, ...train].map((name) => join(folder, name));
  return corpusOf(paths, `the shards in ${basename(folder)}`, GPT2_VOCAB, watch);
}

/** Checks and hashes shards. The first is the validation one. */
export async function corpusOf(paths: string[], description: string, vocab: number, watch: Watch) {
  const [val, ...train] = (await inspectShards(paths, watch)) as [Shard, ...Shard[]];
  const leak = train.find((shard) => shard.sha256 === val.sha256);
  if (leak) {
    throw new InputError(
      `The training shard ${leak.path} has the same tokens as the validation shard ${val.path}, ` +
        "so validation loss would mean nothing. Take it out of `train`.",
    );
  }
  const twice = train.find((shard, i) => paths.indexOf(shard.path, 1) !== i + 1);
  if (twice) throw new InputError(`The training shard ${twice.path} is named twice. Name it once.`);
  return { description, vocab, train, val };
}

async function openListed(folder: string, watch: Watch): Promise<Corpus> {
  const file = join(folder, MANIFEST);
  const stored = readJsonIfWhole(file);
  checkFormat(stored, file);
  const manifest = Manifest.safeParse(stored).data;
  if (!manifest)
    throw new InputError(`${file} is damaged, or was not written by \`yardstick corpus\`. Make it again.`);
  if (!manifest.val || manifest.train.length === 0) {
    throw new InputError(
      `${folder} has no ${manifest.val ? "training" : "validation"} text, and a study needs both. ` +
        "Make it again with a --val-share between 0 and 1.",
    );
  }
  const listed = [manifest.val, ...manifest.train];
  const paths = listed.map((shard) => join(folder, basename(shard.path)));
  const corpus = await corpusOf(paths, manifest.description, manifest.vocab, watch);
  const changed = [corpus.val, ...corpus.train].find((shard, i) => shard.sha256 !== listed[i]?.sha256);
  if (changed) {
    throw new InputError(`${changed.path} no longer has the hash in ${MANIFEST}. Make the corpus again.`);
  }
  return corpus;
}
