/**
 * What identities need from outside `study.json`: the hashes of the shards and of the user's files, and
 * the numerics version. `inputs.json` remembers them, so that a finished study opens without those files.
 */

import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { z } from "zod";
import { InputError } from "../core/errors";
import { digest } from "../core/identity";
import { type Corpus, FORMAT, NUMERICS, type Shard } from "../core/plan";
import { prepareCorpus } from "../corpus/prepare";
import type { Watch } from "../corpus/progress";
import { checkFormat } from "../files/format";
import { readJsonIfWhole } from "../files/read";
import { writeIfChanged, writeJson } from "../files/write";
import { isLocalCorpus, rebaseCorpus, rebasePath } from "./settings/parse";
import { type Snapshot, snapshotSource } from "./sources";
import { baseDirOf, foldersOf, type RunnableStudy } from "./study";

export interface Inputs {
  numerics: number;
  /** With the plan's paths. Null until the tokens have been fetched once. */
  corpus: Corpus | null;
  /** Where each of those shards really lies, by its hash; null if they have not been found this time. */
  shardFiles: Map<string, string> | null;
  /** By the path that the settings give. */
  sources: Map<string, Snapshot>;
}

const Sha256 = z.string().regex(/^[0-9a-f]{64}$/);
const StoredShard = z.object({
  path: z.string().regex(/^\.work\/shards\/[0-9a-f]+\/[^/\\]+$/),
  sha256: Sha256,
  tokens: z.number(),
});

/** Keys are digests of the settings that named each input, so that no path of this machine is stored. */
const Stored = z.object({
  numerics: z.int(),
  corpus: z.record(
    z.string(),
    z.object({ description: z.string(), vocab: z.int(), train: z.array(StoredShard), val: StoredShard }),
  ),
  sources: z.record(
    z.string(),
    z.object({ file: z.string().regex(/^sources\/[0-9a-f]+\/[^/\\]+$/), sha256: Sha256 }),
  ),
});
type Stored = z.infer<typeof Stored> & { folder: string };

function readStored(folder: string): Stored[] {
  const file = join(folder, "inputs.json");
  const value = readJsonIfWhole(file);
  // Read as empty, it would give a plan without runs, and the study would seem to have no results.
  if (value === null && existsSync(file)) {
    throw new InputError(
      `${file} is damaged. Restore it, or delete it and run the study again with its shards at hand.`,
    );
  }
  checkFormat(value, file);
  const parsed = Stored.safeParse(value);
  return parsed.success ? [{ ...parsed.data, folder }] : [];
}

function corpusKey(study: RunnableStudy, folder: string): string {
  const source = rebaseCorpus(study.settings.corpus, baseDirOf(study), folder);
  return digest(typeof source === "string" ? source : { ...source, description: undefined });
}

/** The description is no part of identity, so it can be reworded after the shards are gone. */
function rememberedCorpus(study: RunnableStudy, stored: Stored[]): Corpus | null {
  const known = stored.map(({ corpus, folder }) => corpus[corpusKey(study, folder)]).find(Boolean);
  const source = study.settings.corpus;
  if (!known) return null;
  return { ...known, description: (typeof source === "object" && source.description) || known.description };
}

function sourceKey(study: RunnableStudy, file: string, folder: string): string {
  return digest(rebasePath(file, baseDirOf(study), folder));
}

function readSources(study: RunnableStudy, stored: Stored[]): Map<string, Snapshot> {
  const { model, arms } = study.settings;
  const specs = [model, ...arms.map((arm) => (typeof arm === "string" ? arm : arm.optimizer))];
  const files = specs.flatMap((spec) => (typeof spec === "object" && "file" in spec ? spec.file : []));
  const read = (file: string): Snapshot => {
    const path = resolve(baseDirOf(study), file);
    if (existsSync(path)) return snapshotSource(path);
    for (const { sources, folder } of stored) {
      const kept = sources[sourceKey(study, file, folder)];
      if (!kept) continue;
      const copy = join(folder, kept.file);
      return { ...kept, contents: existsSync(copy) ? snapshotSource(copy).contents : new Map() };
    }
    throw new InputError(
      `${study.source}: cannot find ${path}. A relative path starts at the study's folder.`,
    );
  };
  return new Map(files.map((file) => [file, read(file)]));
}

/** The same inputs with the shards at hand: found, built or downloaded. */
export async function fetchCorpus(study: RunnableStudy, inputs: Inputs, watch: Watch): Promise<Inputs> {
  if (inputs.shardFiles) return inputs;
  const found = await prepareCorpus(study.settings.corpus, { baseDir: baseDirOf(study), ...watch });
  const linked = ({ path, sha256, tokens }: Shard): Shard => ({
    path: `.work/shards/${sha256.slice(0, 12)}/${basename(path)}`,
    sha256,
    tokens,
  });
  const { description, vocab, train, val } = found;
  return {
    ...inputs,
    corpus: { description, vocab, train: train.map(linked), val: linked(val) },
    shardFiles: new Map([...train, val].map(({ sha256, path }) => [sha256, path])),
  };
}

/** Looks at the user's own files, in case they have changed. Downloads and builds nothing. */
export async function readInputs(study: RunnableStudy, watch: Watch = {}): Promise<Inputs> {
  const stored = foldersOf(study).flatMap(readStored);
  const inputs: Inputs = {
    numerics: stored.length > 0 ? Math.max(...stored.map(({ numerics }) => numerics)) : NUMERICS.pretraining,
    corpus: rememberedCorpus(study, stored),
    shardFiles: null,
    sources: readSources(study, stored),
  };
  if (!isLocalCorpus(study.settings.corpus)) return inputs;
  try {
    return await fetchCorpus(study, inputs, watch);
  } catch (error) {
    if (error instanceof InputError && inputs.corpus) return inputs;
    throw error;
  }
}

/** Writes the copies of the user's files, which plans name in place of the originals. */
export function saveSources(inputs: Inputs, folder: string): void {
  for (const { contents } of inputs.sources.values()) {
    for (const [file, bytes] of contents) writeIfChanged(join(folder, file), bytes);
  }
}

/** Earlier entries stay, so that undoing an edit to `study.json` brings its results back. */
export function saveInputs(study: RunnableStudy, inputs: Inputs): void {
  const { out } = study;
  const { corpus = {}, sources = {} }: Partial<Stored> = readStored(out)[0] ?? {};
  if (inputs.corpus) corpus[corpusKey(study, out)] = inputs.corpus;
  for (const [given, { file, sha256 }] of inputs.sources)
    sources[sourceKey(study, given, out)] = { file, sha256 };
  saveSources(inputs, out);
  writeJson(join(out, "inputs.json"), { format: FORMAT, numerics: inputs.numerics, corpus, sources });
}
