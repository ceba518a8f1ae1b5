"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.fetchRest = fetchRest;
const promises_1 = require("node:fs/promises");
const hub_1 = require("@huggingface/hub");
const requests_1 = require("./requests");
/** One try at completing a partial download. */
async function fetchRest(file, from, attempt) {
  const partial = await (0, promises_1.open)(from.cache.partial(file.hash), "a");
  const finished = new AbortController();
  const silence = new Error("the download stalled");
  const stall = setTimeout(() => finished.abort(silence), from.hub.stallMs);
  const signal = AbortSignal.any([finished.signal, ...(attempt.signal ? [attempt.signal] : [])]);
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
    if (done < file.size) throw new requests_1.HubError("the download ended early");
  } finally {
    clearTimeout(stall);
    finished.abort();
    await partial.close();
  }
}
/** The file's bytes from `offset` on, or from its start if the server ignores ranges. */
async function* readFrom(offset, file, from, { xet, signal }) {
  const to = (0, requests_1.connect)(from.hub, signal);
  const query = { repo: from.repo, path: file.path, revision: from.commit };
  const xetInfo = xet ? await xetInfoOf(query, to) : undefined;
  // A blob's stream hides both the status of its response and the type of its error.
  let at = offset;
  let refusal;
  const watched = async (...request) => {
    const response = await to.fetch(...request).catch((error) => {
      refusal = error;
      throw error;
    });
    if (!xetInfo && response.status !== 206) at = 0;
    return response;
  };
  const downloadInfo = { size: file.size, etag: file.hash, url: urlOf(file, from), xet: xetInfo };
  try {
    const blob = await (0, hub_1.downloadFile)({ ...query, ...to, fetch: watched, downloadInfo });
    for await (const bytes of blob?.slice(offset).stream() ?? []) {
      yield { at, bytes };
      at += bytes.length;
    }
  } catch (error) {
    throw refusal instanceof requests_1.HubError && !xetInfo
      ? refusal
      : new requests_1.HubError((0, requests_1.redact)((0, requests_1.causeOf)(error), from.hub));
  }
}
/** Nothing where the hub, or a mirror, does not offer Xet. */
async function xetInfoOf(query, to) {
  return (await (0, hub_1.fileDownloadInfo)({ ...query, ...to }).catch(() => null))?.xet;
}
function urlOf({ path }, { hub, repo, commit }) {
  const encoded = path.split("/").map(encodeURIComponent).join("/");
  return `${hub.url}/${repo.type === "model" ? "" : "datasets/"}${repo.name}/resolve/${commit}/${encoded}`;
}
