/** A repository on the hub and in Hugging Face's own cache layout, so that `hf download` and we share files. */

import { symlinkSync } from "node:fs";
import { readlink } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { datasetInfo, getRepoFolderName, listFiles, modelInfo } from "@huggingface/hub";
import { cachePath } from "../../core/paths";
import { readIfPresent, readJsonIfWhole } from "../../files/read";
import { putInPlace, writeIfPossible } from "../../files/write";
import type { Watch } from "../progress";
import { connectToRead, either, HubError, timeout } from "./requests";
import { hubSettings } from "./settings";

export interface RemoteFile {
  commit: string;
  path: string;
  size: number;
  /** SHA-256 for a large file, git's SHA-1 for a small one. */
  hash: string;
}

const COMMIT = /^[0-9a-f]{40}$/;
/** How long a hub that does not answer may hold up files that are in the cache already. */
const PATIENCE_WITH_CACHE_MS = 10_000;

/** Whether a name, from the user or the hub, stays inside the folder that it is joined to. */
export function isRepoPath(path: string): boolean {
  return !/[\\\0]/.test(path) && path.split("/").every((part) => !["", ".", ".."].includes(part));
}

export class Repo {
  readonly hub = hubSettings();

  constructor(
    readonly id: { type: "dataset" | "model"; name: string },
    readonly revision: string,
    readonly watch: Watch,
  ) {}

  /** A path in the cache: `blobs/HASH`, `refs/REVISION` or `snapshots/COMMIT/PATH`. */
  cached(kind: "blobs" | "refs" | "snapshots", ...names: string[]): string {
    return join(this.hub.cacheDir, getRepoFolderName(this.id), kind, ...names);
  }

  /** Gives a blob its name in a commit. */
  async link({ commit, path, hash }: RemoteFile): Promise<void> {
    const link = this.cached("snapshots", commit, path);
    const target = relative(dirname(link), this.cached("blobs", hash));
    if ((await readlink(link).catch(() => "")) !== target)
      putInPlace(link, (fresh) => symlinkSync(target, fresh), "HF_HOME");
  }

  /** The commit that the revision pointed to when it was last fetched. */
  knownCommit(): string | undefined {
    const known = `${readIfPresent(this.cached("refs", this.revision))}`.trim();
    return [this.revision, known].find((commit) => COMMIT.test(commit));
  }

  /** Pins a branch or tag, so that all files come from one commit even if it moves meanwhile. */
  async currentCommit(signal = this.watch.signal): Promise<string> {
    const query = { ...connectToRead(this.hub, signal), name: this.id.name, revision: this.revision };
    const ask = this.id.type === "dataset" ? datasetInfo<"sha"> : modelInfo<"sha">;
    const { sha } = await ask({ ...query, additionalFields: ["sha"] });
    if (!COMMIT.test(sha ?? "")) throw new HubError("its answer names no commit");
    return sha;
  }

  /** Whether the hub says that the revision now points to another commit than the cached one. */
  async hasMoved(): Promise<boolean> {
    const [known, { signal }] = [this.knownCommit(), this.watch];
    if (known === this.revision) return false;
    const patience = either(signal, timeout(PATIENCE_WITH_CACHE_MS));
    const current = await this.currentCommit(patience).catch(() => known);
    signal?.throwIfAborted();
    return current !== known;
  }

  /** The files in a folder. Their names are kept, for wildcards in offline mode. */
  async list(commit: string, folder: string): Promise<RemoteFile[]> {
    const to = connectToRead(this.hub, this.watch.signal);
    const query = { ...to, repo: this.id, revision: commit, path: folder === "." ? "" : folder };
    const files: RemoteFile[] = [];
    for await (const { type, path, size, lfs, oid = "" } of listFiles(query))
      if (type === "file" && isRepoPath(path)) files.push({ commit, path, size, hash: lfs?.oid ?? oid });
    writeIfPossible(this.listing(commit, folder), JSON.stringify(files.map(({ path }) => path)));
    return files;
  }

  /** The names that `list` last gave, if it has been asked. */
  knownNames(commit: string, folder: string): string[] {
    return (readJsonIfWhole(this.listing(commit, folder)) as string[] | null) ?? [];
  }

  private listing(commit: string, folder: string): string {
    return cachePath("hub-listings", getRepoFolderName(this.id), commit, folder, "names.json");
  }
}
