/** Hugging Face's own cache layout, so that files fetched by `hf download` and by us serve both. */

import { randomUUID } from "node:crypto";
import { mkdir, readlink, rename, symlink } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { getRepoFolderName } from "@huggingface/hub";
import { readIfPresent } from "../../files/read";
import { writeIfChanged } from "../../files/write";
import type { HubSettings } from "./settings";

export interface HubRepo {
  type: "dataset" | "model";
  name: string;
}

export const COMMIT = /^[0-9a-f]{40}$/;

export class RepoCache {
  private readonly folder: string;

  constructor(
    readonly hub: HubSettings,
    readonly repo: HubRepo,
  ) {
    this.folder = join(hub.cacheDir, getRepoFolderName(repo));
  }

  blob(hash: string): string {
    return join(this.folder, "blobs", hash);
  }

  /** Python's client locks with flock, which cannot see our lock, so we share no unfinished file with it. */
  partial(hash: string): string {
    return `${this.blob(hash)}.yardstick.incomplete`;
  }

  lock(hash: string): string {
    return join(this.hub.cacheDir, ".locks", getRepoFolderName(this.repo), `${hash}.yardstick`);
  }

  snapshot(commit: string, path: string): string {
    return join(this.folder, "snapshots", commit, path);
  }

  /** Gives a blob its name in a commit. */
  async link(commit: string, path: string, hash: string): Promise<void> {
    const link = this.snapshot(commit, path);
    const target = relative(dirname(link), this.blob(hash));
    if ((await readlink(link).catch(() => undefined)) === target) return;
    await mkdir(dirname(link), { recursive: true });
    const fresh = `${link}.${randomUUID()}`;
    await symlink(target, fresh);
    await rename(fresh, link);
  }

  /** The commit that a branch or tag pointed to when it was last fetched. */
  commitOf(revision: string): string | undefined {
    const known = readIfPresent(join(this.folder, "refs", revision))
      ?.toString()
      .trim();
    return [revision, known].find((commit) => COMMIT.test(commit ?? ""));
  }

  setCommit(revision: string, commit: string): void {
    if (revision !== commit) writeIfChanged(join(this.folder, "refs", revision), commit, "HF_HOME");
  }
}

/** Where a file in the cache came from, read off its path. */
export function hubOriginOf(file: string): { dataset: string; commit: string; path: string } | undefined {
  const match = /\/datasets--([^/]+?)--([^/]+)\/snapshots\/([0-9a-f]{40})\/(.+)$/.exec(file);
  if (!match) return undefined;
  const [, owner, name, commit = "", path = ""] = match;
  return { dataset: `${owner}/${name}`, commit, path };
}
