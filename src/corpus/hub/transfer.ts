import { open } from "node:fs/promises";
import { downloadFile, fileDownloadInfo } from "@huggingface/hub";
import type { RepoCache } from "./cache";
import type { RemoteFile } from "./listing";
import { causeOf, connectToRead, either, HubError, redact } from "./requests";

interface Attempt {
  xet: boolean;
  onBytes: (done: number) => void;
  signal?: AbortSignal;
}

/** One try at completing a partial download. */
export async function fetchRest(file: RemoteFile, from: RepoCache, attempt: Attempt): Promise<void> {
  const partial = await open(from.partial(file.hash), "a");
  const finished = new AbortController();
  const silence = new Error("the download stalled");
  const stall = setTimeout(() => finished.abort(silence), from.hub.stallMs);
  const signal = either(finished.signal, attempt.signal);
  try {
    let done = (await partial.stat()).size;
    if (done >= file.size) return;
    for await (const { at, bytes } of readFrom(done, file, from, { ...attempt, signal })) {
      stall.refresh();
      if (at < done) await partial.truncate(at);
      await partial.appendFile(bytes);
      done = at + bytes.length;
      attempt.onBytes(done);
      if (done > file.size) return;
    }
    if (done < file.size) throw new HubError("the download ended early");
  } finally {
    clearTimeout(stall);
    finished.abort();
    await partial.close();
  }
}

/** The file's bytes from `offset` on, or from its start if the server ignores ranges. */
async function* readFrom(offset: number, file: RemoteFile, from: RepoCache, { xet, signal }: Attempt) {
  const { hub, repo } = from;
  const to = connectToRead(hub, signal);
  const query = { repo, path: file.path, revision: file.commit };
  // Nothing where the hub, or a mirror, does not offer Xet.
  const xetInfo = xet ? (await fileDownloadInfo({ ...query, ...to }).catch(() => null))?.xet : undefined;
  const encoded = file.path.split("/").map(encodeURIComponent).join("/");
  const url = `${hub.url}/${repo.type === "model" ? "" : "datasets/"}${repo.name}/resolve/${file.commit}/${encoded}`;
  // A blob's stream hides both the status of its response and the type of its error.
  let at = offset;
  let refusal: unknown;
  const watched: typeof fetch = async (...request) => {
    const response = await to.fetch(...request).catch((error: unknown) => {
      refusal = error;
      throw error;
    });
    if (!xetInfo && response.status !== 206) at = 0;
    return response;
  };
  const downloadInfo = { size: file.size, etag: file.hash, url, xet: xetInfo };
  try {
    const blob = await downloadFile({ ...query, ...to, fetch: watched, downloadInfo });
    for await (const bytes of blob?.slice(offset).stream() ?? []) {
      yield { at, bytes };
      at += bytes.length;
    }
  } catch (error) {
    throw refusal instanceof HubError && !xetInfo ? refusal : new HubError(redact(causeOf(error), hub));
  }
}
