import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { mkdir, open, readFile, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { downloadFile, fileDownloadInfo, getRepoFolderName } from "@huggingface/hub";
import { InputError } from "../../core/errors";
import { withLock } from "../../files/lock";
import { isFile } from "../../files/read";
import { sha256Of } from "../hash";
import type { Watch } from "../progress";
import type { RemoteFile, Repo } from "./repo";
import { type Connection, connectToRead, either, HubError, retrying } from "./requests";

export const CONTENT_HASH = /^([0-9a-f]{40}|[0-9a-f]{64})$/;

export async function hasHash(file: string, hash: string, watch: Watch): Promise<boolean> {
  if (!isFile(file)) return false;
  if (hash.length === 64) return (await sha256Of(file, watch)) === hash;
  // Of a small file, the hub tells only the id that git gives it.
  const bytes = await readFile(file);
  return createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest("hex") === hash;
}

/** Told what goes on, and how many of the file's bytes are here. */
type Report = (message: string, done: number) => void;

/** Puts a checked copy in the cache, fetching only the bytes that are missing. */
export async function download(file: RemoteFile, repo: Repo, report: Report): Promise<void> {
  const { signal } = repo.watch;
  // The hub blanks the hashes of a gated repository for those who lack access.
  if (!CONTENT_HASH.test(file.hash)) throw new HubError("the file's hash is hidden", 403);
  const blob = repo.cached("blobs", file.hash);
  const isWhole = (path: string) => hasHash(path, file.hash, { signal });
  // Python's client locks with flock, which cannot see our lock, so we share no unfinished file with it.
  const partial = `${blob}.yardstick.incomplete`;
  const lock = join(repo.hub.cacheDir, ".locks", getRepoFolderName(repo.id), `${file.hash}.yardstick`);
  const onWait = (): void => report(`waiting for another command that is downloading ${file.path}`, 0);
  if (await isWhole(blob)) return;
  await withLock(lock, { signal, onWait }, async () => {
    if (await isWhole(blob)) return;
    await mkdir(dirname(blob), { recursive: true });
    // The first round may have resumed from bad bytes, so a second starts afresh.
    for (const xet of [repo.hub.xet, false]) {
      await complete(partial, file, repo, xet, report);
      if (await isWhole(partial)) return rename(partial, blob);
      await rm(partial, { force: true });
    }
    throw new InputError(
      `${file.path} came from ${repo.hub.url} twice with the wrong hash, and was thrown away. ` +
        "A mirror or proxy may be damaging it: check HF_ENDPOINT, or try again later.",
    );
  });
}

/**
 * The file's bytes from `start` on, which is `offset` unless the server ignores ranges. Not by the SDK, whose
 * stream hides both the status of its response and the type of its error.
 */
async function byHttp({ id }: Repo, { path, commit, size }: RemoteFile, offset: number, to: Connection) {
  const encoded = path.split("/").map(encodeURIComponent).join("/");
  const url = `${to.hubUrl}/${id.type === "model" ? "" : "datasets/"}${id.name}/resolve/${commit}/${encoded}`;
  const headers = offset > 0 ? { range: `bytes=${offset}-${size - 1}` } : undefined;
  const { status, body } = await to.fetch(url, { headers });
  return { start: status === 206 ? offset : 0, body };
}

/** It gives nothing where the hub, or a mirror, does not offer Xet. */
const byXet: typeof byHttp = async ({ id }, { path, commit }, start, to) => {
  const query = { ...to, repo: id, path, revision: commit };
  const downloadInfo = await fileDownloadInfo(query);
  const blob = downloadInfo?.xet && (await downloadFile({ ...query, downloadInfo }));
  return { start, body: blob?.slice(start).stream() ?? null };
};

/** Adds the bytes that a partial download lacks. */
async function complete(partial: string, file: RemoteFile, repo: Repo, xet: boolean, report: Report) {
  const { signal } = repo.watch;
  let done = statSync(partial, { throwIfNoEntry: false })?.size ?? 0;
  const readFrom = async (source: typeof byHttp): Promise<void> => {
    const handle = await open(partial, "a");
    const finished = new AbortController();
    const stall = setTimeout(() => finished.abort(new Error("the download stalled")), repo.hub.stallMs);
    try {
      if (done >= file.size) return;
      const to = connectToRead(repo.hub, either(finished.signal, signal));
      const { start, body } = await source(repo, file, done, to);
      done = start;
      await handle.truncate(start);
      for await (const bytes of body ?? []) {
        stall.refresh();
        await handle.appendFile(bytes);
        done += bytes.length;
        report(`downloading ${file.path}`, done);
        if (done > file.size) return;
      }
      if (done < file.size) throw new HubError("the download ended early");
    } finally {
      clearTimeout(stall);
      finished.abort();
      await handle.close();
    }
  };
  const onPause = (error: HubError, ms: number): void =>
    report(`${file.path}: ${error.message}; trying again in ${Math.ceil(ms / 1000)} s`, done);
  // Xet needs more hosts than the hub, which a firewall may block: after one failure, plain HTTP.
  if (xet) await readFrom(byXet).catch(() => {});
  await retrying({ signal, onPause, progress: () => done }, () => readFrom(byHttp));
}
