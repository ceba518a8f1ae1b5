"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.prepareCorpus = prepareCorpus;
const node_path_1 = require("node:path");
const errors_1 = require("../errors");
const built_in_1 = require("./built-in");
const folder_1 = require("./folder");
const fetch_files_1 = require("./hub/fetch-files");
const patterns_1 = require("./patterns");
const source_1 = require("./source");
/** Builds, downloads or finds a study's shards, checks them, and gives their absolute paths and hashes. */
async function prepareCorpus(source, options) {
  if (source === source_1.BUILT_IN_CORPUS) return (0, built_in_1.builtInCorpus)(options);
  if (typeof source === "string")
    return (0, folder_1.openFolder)((0, patterns_1.resolveLocal)(source, options.baseDir), options);
  const [val = [], train = []] = await locate(source, options);
  if (val.length !== 1) {
    throw new errors_1.InputError(`The held-out shard ${source.val} matches ${val.length} files. Name one.`);
  }
  const description = source.description ?? describe(source, train);
  return (0, folder_1.corpusOf)(
    [...val, ...train],
    { description, vocab: source.vocab ?? source_1.GPT2_VOCAB },
    options,
  );
}
async function locate(source, options) {
  const groups = [[source.val], [source.train].flat()];
  if (source.dataset) {
    const repo = { type: "dataset", name: source.dataset };
    return (0, fetch_files_1.fetchHubFiles)({ repo, revision: source.revision }, groups, options);
  }
  if (source.revision) throw new errors_1.InputError("The corpus has a `revision` but no `dataset`. Add it.");
  return Promise.all(groups.map((patterns) => (0, patterns_1.expandLocal)(patterns, options.baseDir)));
}
function describe(source, [first = "", ...rest]) {
  const shards =
    rest.length > 0
      ? `${(0, node_path_1.basename)(first)} and ${rest.length} more`
      : (0, node_path_1.basename)(first);
  return source.dataset ? `${source.dataset}: ${shards}` : shards;
}
