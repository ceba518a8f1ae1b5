import { readdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import { z } from "zod";
import { InputError } from "../core/errors";
import { withLock } from "../files/lock";
import { refuseUnwritable } from "../files/write";
import type { Manifest } from "./folder";
import { fetchHubFiles } from "./hub/fetch-files";
import { expandLocal, filesAt } from "./patterns";
import type { Watch } from "./progress";
import { MAX_SHARD_TOKENS } from "./shard";
import { describeFiles, GPT2_VOCAB } from "./source";
import { STANDARD_INPUT } from "./text/decode";
import { type Reading, sizeOnDisk } from "./text/documents";
import { type Input, Lopsided, tokenise } from "./text/tokenise";
import { CORPUS_FILE, writeCorpus } from "./write-corpus";

export interface BuildCorpusOptions extends Watch {
  /** The folder for the shards and `corpus.json`. A study names it as its `corpus`. */
  out: string;
  /** A hub dataset, `owner/name`, in which the files lie. Without it they are local. */
  dataset?: string;
  /** The dataset's branch, tag or commit. Default: `main`. */
  revision?: string;
  /** Files for validation, in place of a split. */
  val?: string[];
  /** The share of the documents for validation, from 0 to 1. Default: 0.02. */
  valShare?: number;
  /** The JSON key or Parquet column with the text. Several are joined by line ends. Default: `text`. */
  field?: string | string[];
  /** Default: by content and name. */
  format?: Reading["format"];
  /** What a document is in plain text. Default: a file, or a paragraph when there is only one file. */
  documents?: Reading["documents"];
  /** Tokens in each training shard. Default: 100 million. */
  shardTokens?: number;
  /** What the text is, for the report. */
  description?: string;
  /** Replace a corpus that is in `out` already. */
  force?: boolean;
}

/**
 * Streams text, JSON Lines or Parquet files into GPT-2 token shards, with some documents kept for validation.
 *
 * @example await buildCorpus(["articles.jsonl.gz"], { out: "my-text" })
 */
export async function buildCorpus(files: string[], options: BuildCorpusOptions): Promise<Manifest> {
  checkOptions(options);
  const out = resolve(options.out);
  await refuseToReplace(out, options);
  const inputs = await findInputs(files, options);
  const { field = "text", format, documents = inputs.length > 1 ? "file" : "paragraph" } = options;
  const { description = `${describeFiles(files, options.dataset)}, GPT-2 tokens` } = options;
  const { valShare = options.val?.length ? 0 : 0.02 } = options;
  const layout = { ...options, description, vocab: GPT2_VOCAB };
  const reading = { fields: [...new Set([field].flat())], format, documents };
  const write = (share: number) =>
    writeCorpus(out, layout, (add) => tokenise(inputs, reading, share, add, options));
  return withLock(join(out, ".lock"), options, async () => {
    await refuseToReplace(out, options);
    return write(valShare).catch((error) =>
      error instanceof Lopsided ? write(error.share) : Promise.reject(error),
    );
  }).catch(refuseUnwritable(out, "--out"));
}

/** Downloaded if a dataset is named, and with folders opened if not. */
async function findInputs(files: string[], { val = [], dataset, revision, ...watch }: BuildCorpusOptions) {
  if (revision && !dataset) throw new InputError("--revision needs --dataset.");
  const findLocal = (name: string) =>
    name === STANDARD_INPUT ? name : expandLocal([name], process.cwd()).flatMap(filesAt);
  const groups = dataset
    ? await fetchHubFiles({ repo: { type: "dataset", name: dataset }, revision }, [files, val], watch)
    : [files, val].map((names) => names.flatMap(findLocal));
  const inputs = new Map<string, Input>();
  for (const [side, group] of groups.entries()) {
    for (const file of group) {
      if (inputs.has(file)) throw new InputError(`${file} is named twice. Name each file once.`);
      inputs.set(file, { file, size: await sizeOnDisk(file), isValidation: side === 1 });
    }
  }
  return [...inputs.values()];
}

function checkOptions({ val, valShare, shardTokens, format, documents }: BuildCorpusOptions): void {
  const rules: [z.ZodType, unknown, string][] = [
    [z.number().min(0).max(1), valShare, "--val-share must be a number from 0 to 1, such as 0.02."],
    [z.int().min(1000).max(MAX_SHARD_TOKENS), shardTokens, "--shard-tokens must be from 1000 to 2147483647."],
    [z.enum(["text", "jsonl"]), format, "--format must be text or jsonl."],
    [z.enum(["file", "paragraph", "line"]), documents, "--documents must be file, paragraph or line."],
  ];
  for (const [schema, value, rule] of rules) {
    if (!schema.optional().safeParse(value).success) throw new InputError(rule);
  }
  if (val?.length && valShare !== undefined) throw new InputError("Give --val or --val-share, not both.");
}

async function refuseToReplace(out: string, { force }: BuildCorpusOptions): Promise<void> {
  const there = (await readdir(out).catch(() => [])).find((name) => CORPUS_FILE.test(name));
  if (there && !force) {
    throw new InputError(`${out} has a corpus already (${there}). Choose another --out, or use --force.`);
  }
}
