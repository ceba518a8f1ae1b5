import { InputError } from "../core/errors";
import type { Corpus } from "../core/plan";
import { builtInCorpus } from "./built-in";
import { corpusOf, openFolder } from "./folder";
import { fetchHubFiles } from "./hub/fetch-files";
import { expandLocal, resolveLocal } from "./patterns";
import type { Watch } from "./progress";
import { BUILT_IN_CORPUS, type CorpusSource, describeFiles, GPT2_VOCAB, type NamedShards } from "./source";

export interface PrepareOptions extends Watch {
  /** Where relative paths start. */
  baseDir: string;
}

/** Builds, downloads or finds a study's shards, checks them, and gives their absolute paths and hashes. */
export async function prepareCorpus(source: CorpusSource, options: PrepareOptions): Promise<Corpus> {
  if (source === BUILT_IN_CORPUS) return builtInCorpus(options);
  if (typeof source === "string") return openFolder(resolveLocal(source, options.baseDir), options);

  const [val = [], train = []] = await locate(source, options);
  if (val.length !== 1) {
    throw new InputError(`The validation shard ${source.val} matches ${val.length} files. Name one.`);
  }
  const description = source.description ?? describeFiles(train, source.dataset);
  return corpusOf([...val, ...train], { description, vocab: source.vocab ?? GPT2_VOCAB }, options);
}

async function locate(source: NamedShards, options: PrepareOptions): Promise<string[][]> {
  const groups = [[source.val], [source.train].flat()];
  if (source.dataset) {
    const repo = { type: "dataset", name: source.dataset } as const;
    return fetchHubFiles({ repo, revision: source.revision }, groups, options);
  }
  if (source.revision) throw new InputError("The corpus has a `revision` but no `dataset`. Add it.");
  return groups.map((patterns) => expandLocal(patterns, options.baseDir));
}
