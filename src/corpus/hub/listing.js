"use strict";
var __importDefault =
  (this && this.__importDefault) || ((mod) => (mod && mod.__esModule ? mod : { default: mod }));
Object.defineProperty(exports, "__esModule", { value: true });
exports.isInside = isInside;
exports.resolveCommit = resolveCommit;
exports.listBeside = listBeside;
exports.namesSeenBeside = namesSeenBeside;
const promises_1 = require("node:fs/promises");
const node_path_1 = require("node:path");
const hub_1 = require("@huggingface/hub");
const write_file_atomic_1 = __importDefault(require("write-file-atomic"));
const paths_1 = require("../../paths");
const cache_1 = require("./cache");
const requests_1 = require("./requests");
/** Whether a name, from the user or the hub, stays inside the folder that it is joined to. */
function isInside(path) {
  return !/[\\\0]/.test(path) && path.split("/").every((part) => !["", ".", ".."].includes(part));
}
/** Pins a branch or tag, so that all files come from one commit even if it moves meanwhile. */
async function resolveCommit(repo, revision, to) {
  const query = { ...to, name: repo.name, revision, additionalFields: ["sha"] };
  const { sha } = await (repo.type === "dataset"
    ? (0, hub_1.datasetInfo)(query)
    : (0, hub_1.modelInfo)(query)
  ).catch(asHubError);
  if (!cache_1.COMMIT.test(sha ?? "")) throw new requests_1.HubError("its answer names no commit");
  return sha;
}
/** The files in the folder that holds `name`. A copy is kept, for wildcards in offline mode. */
async function listBeside(name, { repo, commit }, to) {
  const folder = node_path_1.posix.dirname(name);
  const files = [];
  try {
    for await (const entry of (0, hub_1.listFiles)({
      ...to,
      repo,
      revision: commit,
      path: folder.replace(/^\.$/, ""),
    })) {
      if (entry.type !== "file" || !isInside(entry.path)) continue;
      files.push({ path: entry.path, size: entry.size, hash: entry.lfs?.oid ?? entry.oid ?? "" });
    }
  } catch (error) {
    asHubError(error);
  }
  await keep(listingFile(name, repo, commit), files).catch(() => {});
  return files;
}
/** The names that `listBeside` last gave, if it has been asked. */
async function namesSeenBeside(name, repo, commit) {
  return (0, promises_1.readFile)(listingFile(name, repo, commit), "utf8")
    .then(JSON.parse)
    .catch(() => []);
}
function listingFile(name, repo, commit) {
  return (0, paths_1.cachePath)(
    "hub-listings",
    (0, hub_1.getRepoFolderName)(repo),
    commit,
    node_path_1.posix.dirname(name),
    "names.json",
  );
}
async function keep(file, files) {
  await (0, promises_1.mkdir)((0, node_path_1.dirname)(file), { recursive: true });
  await (0, write_file_atomic_1.default)(file, JSON.stringify(files.map(({ path }) => path)), {
    fsync: false,
  });
}
/** A body that is cut off, or is a proxy's page and not JSON, fails inside the SDK. */
function asHubError(error) {
  if (error instanceof requests_1.HubError) throw error;
  throw new requests_1.HubError(
    error instanceof SyntaxError ? "its answer is not JSON" : (0, requests_1.causeOf)(error),
  );
}
