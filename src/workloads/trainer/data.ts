/** A corpus as an input. Plans name links to its shards, so they hold no path of this machine. */

import { basename } from "node:path";
import { z } from "zod";
import { InputError } from "../../core/errors";
import { digest } from "../../core/identity";
import { Corpus, Shard } from "../../core/plan";
import { BUILT_IN_CORPUS } from "../../corpus/source";
import type { Input, Lookup, Rebase } from "../input";
import type { CorpusSetting } from "./settings";

/** The file is there, and its content is at fault. */
export class BadData extends InputError {}

export const LinkedShard = Shard.extend({
  path: z.string().regex(/^\.work\/shards\/[0-9a-f]+\/[^/\\]+$/),
  sha256: z.string().regex(/^[0-9a-f]{64}$/),
});

/** Nothing is downloaded until a run needs it. The user's own files are looked at each time, and may have gone. */
export async function findData<T>(isLocal: boolean, known: unknown, fetch: boolean, find: () => Promise<T>) {
  try {
    return isLocal || fetch ? await find() : undefined;
  } catch (error) {
    if (fetch || !known || error instanceof BadData || !(error instanceof InputError)) throw error;
  }
}

function isLocalCorpus(corpus: CorpusSetting): boolean {
  return typeof corpus === "string" ? corpus !== BUILT_IN_CORPUS : corpus.dataset === undefined;
}

export function rebaseCorpus(corpus: CorpusSetting, rebase: Rebase): CorpusSetting {
  if (!isLocalCorpus(corpus)) return corpus;
  if (typeof corpus === "string") return rebase(corpus).replace(new RegExp(`^${BUILT_IN_CORPUS}$`), "./$&");
  return { ...corpus, train: [corpus.train].flat().map(rebase), val: rebase(corpus.val) };
}

type Prepare = (lookup: Lookup, known?: Corpus) => Promise<Corpus>;

export function corpusInput(source: CorpusSetting, prepare: Prepare): Input<Corpus> {
  const locate = async (lookup: Lookup, known?: Corpus): Promise<Corpus> => {
    const link = ({ path, sha256, tokens, rows }: Shard): Shard => {
      lookup.shardFiles.set(sha256, path);
      return { path: `.work/shards/${sha256.slice(0, 12)}/${basename(path)}`, sha256, tokens, rows };
    };
    const { description, vocab, train, val, overlap } = await prepare(lookup, known);
    return { description, vocab, train: train.map(link), val: link(val), overlap };
  };
  // The description is no part of identity, so it can be reworded after the shards are gone.
  const bare = typeof source === "string" ? source : { ...source, description: undefined };
  return {
    section: "corpus",
    schema: Corpus.extend({ train: z.array(LinkedShard), val: LinkedShard }),
    keys: (rebase) => [digest(rebaseCorpus(bare, rebase))],
    find: (known, lookup) =>
      findData(isLocalCorpus(source), known, lookup.fetch, () => locate(lookup, known)),
  };
}
