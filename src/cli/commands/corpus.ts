import { resolve } from "node:path";
import type { Command } from "commander";
import type { BuildCorpusOptions } from "../../corpus/build";
import type { Manifest } from "../../corpus/folder";
import { count } from "../../stats/words/numbers";
import { interruptibly } from "../interrupts";

const EXAMPLES = `
Examples:
  yardstick corpus articles.jsonl.gz --out my-text
  yardstick corpus books/ --val val.txt --out my-text
  yardstick corpus --dataset allenai/c4 'en/c4-train.0000?-of-01024.json.gz' --out c4`;

function describeCorpus({ train, val, documents }: Manifest, folder: string): string {
  const tokens = train.reduce((sum, shard) => sum + shard.tokens, 0);
  return [
    `Training: ${count(documents.train, "document")}, ${count(tokens, "token")}, ${count(train.length, "shard")}`,
    `Validation: ${count(documents.val, "document")}, ${count(val?.tokens ?? 0, "token")}`,
    ...(documents.blank > 0 ? [`Left out: ${count(documents.blank, "document")} without text`] : []),
    val && train.length > 0 ? `In study.json: "corpus": ${JSON.stringify(folder)}` : `Written to ${folder}`,
  ].join("\n");
}

async function run(files: string[], flags: BuildCorpusOptions & { json?: boolean }): Promise<void> {
  const { buildCorpus } = await import("../../corpus/build.js");
  const { watchSetup } = await import("../../launch/progress.js");
  const { terminalProgress } = await import("../../launch/terminal.js");
  const printer = terminalProgress();
  const { onProgress } = watchSetup(printer.update);
  await interruptibly(async (signal) => {
    const manifest = await buildCorpus(files, { ...flags, onProgress, signal }).finally(printer.close);
    console.log(flags.json ? JSON.stringify(manifest) : describeCorpus(manifest, resolve(flags.out)));
  }, "Interrupted. No shards were written; a download goes on from where it stopped.");
}

export function register(program: Command): void {
  program
    .command("corpus")
    .description("turn text into GPT-2 token shards, for training and validation")
    .argument("<files...>", "text, JSON Lines (gzipped too) or Parquet; a folder; or - for standard input")
    .requiredOption("--out <dir>", "the folder for the shards")
    .option("--dataset <owner/name>", "take the files from this Hugging Face dataset")
    .option("--revision <name>", "the dataset's branch, tag or commit (default: main)")
    .option("--val-share <share>", "the share of the documents for validation (default: 0.02)", Number)
    .option("--val <files...>", "use these files for validation instead")
    .option(
      "--field <name>",
      "the JSON key or Parquet column with the text; repeat it to join several (default: text)",
      (name: string, earlier: string[] = []) => [...earlier, name],
    )
    .option(
      "--documents <unit>",
      "in plain text: file, paragraph or line (default: file; paragraph for one file)",
    )
    .option("--format <name>", "text or jsonl (default: by content and name)")
    .option("--shard-tokens <n>", "tokens in each training shard (default: 100000000)", Number)
    .option("--description <text>", "what the text is, for the report")
    .option("--force", "replace a corpus that is in the folder")
    .option("--json", "print corpus.json")
    .addHelpText("after", EXAMPLES)
    .action(run);
}
