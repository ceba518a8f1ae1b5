import { InputError } from "../core/errors";
import type { Corpus } from "../core/plan";
import { builtInCorpus } from "./built-in";
import { corpusOf, openFolder } from "./folder";
import { fetchHubFiles } from "./hub/fetch-files";
import { expandLocal, resolveLocal } from "./patterns";
import type { Watch } from "./progress";
import { BUILT_IN_CORPUS, type CorpusSource, describeFiles, GPT2_VOCAB } from "./source";

export interface PrepareOptions extends Watch {
  /** Where relative paths start. */
  baseDir: string;
}

type Origin = { dataset?: string; revision?: string };

/** Builds, downloads or finds a study's shards, checks them, and gives their absolute paths and hashes. */
export async function prepareCorpus(source: CorpusSource, options: PrepareOptions): Promise<Corpus> {
  if (source === BUILT_IN_CORPUS) return builtInCorpus(options);
  if (typeof source === "string") return openFolder(resolveLocal(source, options.baseDir), options);

  const [val = [], train = []] = await locate(source, [[source.val], [source.train].flat()], options);
  if (val.length !== 1) {
    throw new InputError(`The validation shard ${source.val} matches ${val.length} files. Name one.`);
  }
  const description = source.description ?? describeFiles(train, source.dataset);
  return corpusOf([...val, ...train], description, source.vocab ?? GPT2_VOCAB, options);
}

/** The paths that each group of names and patterns stands for, downloaded if the corpus names a dataset. */
export async function locate({ dataset, revision }: Origin, groups: string[][], options: PrepareOptions) {
  if (dataset) return fetchHubFiles({ repo: { type: "dataset", name: dataset }, revision }, groups, options);
  if (revision) throw new InputError("The corpus has a `revision` but no `dataset`. Add it.");
  return groups.map((patterns) => expandLocal(patterns, options.baseDir));
}
