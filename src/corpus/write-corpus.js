"use strict";
var __importDefault =
  (this && this.__importDefault) || ((mod) => (mod && mod.__esModule ? mod : { default: mod }));
Object.defineProperty(exports, "__esModule", { value: true });
exports.CORPUS_FILE = exports.DEFAULT_SHARD_TOKENS = void 0;
exports.writeCorpus = writeCorpus;
const promises_1 = require("node:fs/promises");
const node_path_1 = require("node:path");
const write_file_atomic_1 = __importDefault(require("write-file-atomic"));
const plan_1 = require("../study/plan");
const folder_1 = require("./folder");
const shard_1 = require("./shard");
const shard_writer_1 = require("./shard-writer");
const tokenizer_1 = require("./tokenizer");
exports.DEFAULT_SHARD_TOKENS = 100_000_000;
/** The names that `writeCorpus` gives its files. */
exports.CORPUS_FILE = /^(corpus\.json|val\.bin|train_\d{6}\.bin)$/;
/**
 * Tokenises what `fill` gives into shards in `folder`, whose lock the caller holds.
 * A corpus that is there already stays until the new one is whole.
 */
async function writeCorpus(folder, layout, fill) {
  const scratch = (0, node_path_1.join)(folder, ".partial");
  await (0, promises_1.rm)(scratch, { recursive: true, force: true });
  await (0, promises_1.mkdir)(scratch, { recursive: true });
  try {
    const manifest = await writeShards(scratch, layout, fill);
    await publish(scratch, folder, manifest);
    return manifest;
  } finally {
    await (0, promises_1.rm)(scratch, { recursive: true, force: true });
  }
}
async function writeShards(folder, { description, vocab, shardTokens, signal }, fill) {
  const tokenizer = (0, tokenizer_1.createTokenizer)(vocab);
  const writers = {
    train: new shard_writer_1.ShardWriter(
      folder,
      (n) => `train_${String(n).padStart(6, "0")}.bin`,
      shardTokens,
    ),
    val: new shard_writer_1.ShardWriter(folder, () => "val.bin", shard_1.MAX_SHARD_TOKENS),
  };
  const documents = { train: 0, val: 0, blank: 0 };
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
    });
    for (const each of Object.values(writers)) each.finish();
  } finally {
    for (const each of Object.values(writers)) each.close();
  }
  const list = async ({ names }) => {
    const paths = names.map((name) => (0, node_path_1.join)(folder, name));
    return (await (0, shard_1.inspectShards)(paths, { signal })).map((shard) => ({
      ...shard,
      path: (0, node_path_1.basename)(shard.path),
    }));
  };
  const [val = null] = await list(writers.val);
  return { format: plan_1.FORMAT, description, vocab, train: await list(writers.train), val, documents };
}
/** The manifest goes first: if this is cut short, its hashes expose a mix of old and new shards. */
async function publish(scratch, folder, manifest) {
  const old = (await (0, promises_1.readdir)(folder)).filter(
    (name) => exports.CORPUS_FILE.test(name) && name !== folder_1.MANIFEST,
  );
  await (0, write_file_atomic_1.default)(
    (0, node_path_1.join)(folder, folder_1.MANIFEST),
    `${JSON.stringify(manifest, null, 2)}\n`,
  );
  for (const name of old) await (0, promises_1.rm)((0, node_path_1.join)(folder, name));
  for (const name of await (0, promises_1.readdir)(scratch))
    await (0, promises_1.rename)((0, node_path_1.join)(scratch, name), (0, node_path_1.join)(folder, name));
}
