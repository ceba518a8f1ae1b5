"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.MANIFEST = void 0;
exports.openFolder = openFolder;
exports.corpusOf = corpusOf;
const promises_1 = require("node:fs/promises");
const node_path_1 = require("node:path");
const zod_1 = require("zod");
const errors_1 = require("../errors");
const plan_1 = require("../study/plan");
const patterns_1 = require("./patterns");
const shard_1 = require("./shard");
const source_1 = require("./source");
exports.MANIFEST = "corpus.json";
const ListedShard = zod_1.z.object({
  path: zod_1.z.string(),
  sha256: zod_1.z.string(),
  tokens: zod_1.z.int(),
});
const Manifest = zod_1.z.object({
  format: zod_1.z.int(),
  description: zod_1.z.string(),
  vocab: zod_1.z.int(),
  train: zod_1.z.array(ListedShard),
  val: ListedShard.nullable(),
  documents: zod_1.z.object({ train: zod_1.z.int(), val: zod_1.z.int(), blank: zod_1.z.int() }),
});
/** Reads a folder made by `yardstick corpus`, or one with `*train*.bin` files and one `*val*.bin`. */
async function openFolder(folder, watch) {
  const names = await (0, promises_1.readdir)(folder).catch(() => {
    throw new errors_1.InputError(
      `The corpus ${folder} is not a folder. Name "${source_1.BUILT_IN_CORPUS}", a folder made by ` +
        `\`yardstick corpus\`, or shards as {"train": "train.bin", "val": "val.bin"}.`,
    );
  });
  if (names.includes(exports.MANIFEST)) return openListed(folder, watch);
  const train = (0, patterns_1.matchNames)("*train*.bin", names);
  const val = (0, patterns_1.matchNames)("*val*.bin", names);
  if (train.length === 0 || val.length !== 1) {
    throw new errors_1.InputError(
      `${folder} has no ${exports.MANIFEST}, ${train.length} *train*.bin and ${val.length} *val*.bin files. ` +
        `Name its shards as {"train": […], "val": "…"}, or make them with \`yardstick corpus\`.`,
    );
  }
  const paths = [...val, ...train].map((name) => (0, node_path_1.join)(folder, name));
  return corpusOf(
    paths,
    { description: `the shards in ${(0, node_path_1.basename)(folder)}`, vocab: source_1.GPT2_VOCAB },
    watch,
  );
}
/** Checks and hashes shards. The first is the held-out one. */
async function corpusOf(paths, { description, vocab }, watch) {
  const shards = await (0, shard_1.inspectShards)(paths, watch);
  const [val, ...train] = shards;
  if (!val) throw new Error("A corpus needs a held-out shard.");
  const leak = train.find((shard) => shard.sha256 === val.sha256);
  if (leak) {
    throw new errors_1.InputError(
      `The training shard ${leak.path} has the same tokens as the held-out shard ${val.path}, ` +
        "so held-out loss would mean nothing. Take it out of `train`.",
    );
  }
  const twice = train.find((shard, i) => paths.indexOf(shard.path, 1) !== i + 1);
  if (twice) throw new errors_1.InputError(`The training shard ${twice.path} is named twice. Name it once.`);
  return { description, vocab, train, val };
}
async function openListed(folder, watch) {
  const manifest = await readManifest(folder);
  if (!manifest.val || manifest.train.length === 0) {
    throw new errors_1.InputError(
      `${folder} has no ${manifest.val ? "training" : "held-out"} text, and a study needs both. ` +
        "Make it again with a --val-share between 0 and 1.",
    );
  }
  const listed = [manifest.val, ...manifest.train];
  const paths = listed.map((shard) => (0, node_path_1.join)(folder, (0, node_path_1.basename)(shard.path)));
  const corpus = await corpusOf(paths, manifest, watch);
  const changed = [corpus.val, ...corpus.train].find((shard, i) => shard.sha256 !== listed[i]?.sha256);
  if (changed) {
    throw new errors_1.InputError(
      `${changed.path} no longer has the hash in ${exports.MANIFEST}. Make the corpus again.`,
    );
  }
  return corpus;
}
async function readManifest(folder) {
  const file = (0, node_path_1.join)(folder, exports.MANIFEST);
  const stored = await (0, promises_1.readFile)(file, "utf8")
    .then(JSON.parse)
    .catch(() => undefined);
  if (stored?.format > plan_1.FORMAT) {
    throw new errors_1.InputError(
      `${file} has format ${stored.format}, from a newer Yardstick. Upgrade to read it.`,
    );
  }
  const manifest = Manifest.safeParse(stored);
  if (manifest.success) return manifest.data;
  throw new errors_1.InputError(
    `${file} is damaged, or was not written by \`yardstick corpus\`. Make it again.`,
  );
}
