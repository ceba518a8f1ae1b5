"use strict";
/** Hugging Face's own cache layout, so that files fetched by `hf download` and by us serve both. */
var __importDefault =
  (this && this.__importDefault) || ((mod) => (mod && mod.__esModule ? mod : { default: mod }));
Object.defineProperty(exports, "__esModule", { value: true });
exports.RepoCache = exports.COMMIT = void 0;
exports.hubOriginOf = hubOriginOf;
const node_crypto_1 = require("node:crypto");
const promises_1 = require("node:fs/promises");
const node_path_1 = require("node:path");
const hub_1 = require("@huggingface/hub");
const write_file_atomic_1 = __importDefault(require("write-file-atomic"));
exports.COMMIT = /^[0-9a-f]{40}$/;
class RepoCache {
  folder;
  locks;
  constructor(cacheDir, repo) {
    this.folder = (0, node_path_1.join)(cacheDir, (0, hub_1.getRepoFolderName)(repo));
    this.locks = (0, node_path_1.join)(cacheDir, ".locks", (0, hub_1.getRepoFolderName)(repo));
  }
  blob(hash) {
    return (0, node_path_1.join)(this.folder, "blobs", hash);
  }
  /** Python's client locks with flock, which cannot see our lock, so we share no unfinished file with it. */
  partial(hash) {
    return `${this.blob(hash)}.yardstick.incomplete`;
  }
  lock(hash) {
    return (0, node_path_1.join)(this.locks, `${hash}.yardstick`);
  }
  snapshot(commit, path) {
    return (0, node_path_1.join)(this.folder, "snapshots", commit, path);
  }
  /** Gives a blob its name in a commit. */
  async link(commit, path, hash) {
    const link = this.snapshot(commit, path);
    const target = (0, node_path_1.relative)((0, node_path_1.dirname)(link), this.blob(hash));
    if ((await (0, promises_1.readlink)(link).catch(() => undefined)) === target) return;
    await (0, promises_1.mkdir)((0, node_path_1.dirname)(link), { recursive: true });
    const fresh = `${link}.${(0, node_crypto_1.randomUUID)()}`;
    await (0, promises_1.symlink)(target, fresh);
    await (0, promises_1.rename)(fresh, link);
  }
  /** The commit that a branch or tag pointed to when it was last fetched. */
  async commitOf(revision) {
    if (exports.COMMIT.test(revision)) return revision;
    const commit = (
      await (0, promises_1.readFile)((0, node_path_1.join)(this.folder, "refs", revision), "utf8").catch(
        () => "",
      )
    ).trim();
    return exports.COMMIT.test(commit) ? commit : undefined;
  }
  async setCommit(revision, commit) {
    if ((await this.commitOf(revision)) === commit) return;
    const ref = (0, node_path_1.join)(this.folder, "refs", revision);
    await (0, promises_1.mkdir)((0, node_path_1.dirname)(ref), { recursive: true });
    await (0, write_file_atomic_1.default)(ref, commit);
  }
}
exports.RepoCache = RepoCache;
/** Where a file in the cache came from, read off its path. */
function hubOriginOf(file) {
  const match = /\/datasets--([^/]+?)--([^/]+)\/snapshots\/([0-9a-f]{40})\/(.+)$/.exec(file);
  if (!match) return undefined;
  const [, owner, name, commit = "", path = ""] = match;
  return { dataset: `${owner}/${name}`, commit, path };
}
