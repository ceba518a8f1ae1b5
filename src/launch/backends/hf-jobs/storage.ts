/**
 * Inputs go to a private data set and outputs to a private bucket, both of which the jobs mount.
 * So a job needs no token, and checkpoints, which are overwritten often, stay out of git's history.
 */

import { createWriteStream, openAsBlob } from "node:fs";
import { pipeline } from "node:stream/promises";
import { createRepo, deleteFiles, uploadFiles } from "@huggingface/hub";
import { InputError } from "../../../core/errors";
import { sha256Of } from "../../../corpus/hash";
import { unless } from "../../../corpus/hub/requests";
import { refuseUnwritable } from "../../../files/faults";
import { writeIfChanged } from "../../../files/write";
import type { Submission } from "../submissions";
import { type Account, ask } from "./account";

const STORE = "yardstick-jobs";

export const inputsOf = ({ namespace }: Account) =>
  ({ type: "dataset", name: `${namespace}/${STORE}` }) as const;
export const outputsOf = ({ namespace }: Account) =>
  ({ type: "bucket", name: `${namespace}/${STORE}` }) as const;

export const bundlePath = ({ id }: Submission): string => `bundles/${id}.tar.gz`;
export const resultsPath = (job: string): string => `results/${job}.tar.gz`;

/** Each run's weights have an archive of their own, which is written once. */
export const weightsPath = (task: string): string => `weights/${task}.tar`;

export async function ensureStores(account: Account): Promise<void> {
  for (const repo of [inputsOf(account), outputsOf(account)]) {
    const info = await ask(`make the ${repo.type} ${repo.name}`, account, async () => {
      await createRepo({ ...account, repo, visibility: "private" }).catch(unless(409));
      const response = await account.fetch(`${account.hubUrl}/api/${repo.type}s/${repo.name}`);
      return (await response.json()) as { private?: boolean };
    });
    if (info.private) continue;
    throw new InputError(
      `The ${repo.type} ${repo.name} is public, so nothing was put in it. Make it private.`,
    );
  }
}

/** Uploads local files by their paths in the data set, and gives the commit. The hub skips content that it has. */
export async function upload(files: Map<string, string>, account: Account): Promise<string> {
  const blobs: { path: string; content: Blob }[] = [];
  for (const [path, file] of files) blobs.push({ path, content: await openAsBlob(file) });
  // Xet's client expects refusals that our connection throws on.
  const request = { ...account, repo: inputsOf(account), useXet: false, abortSignal: account.signal };
  const done = await ask("upload the study", account, () => uploadFiles({ ...request, files: blobs }));
  return done?.commit.oid ?? "main";
}

/** Copies a file of the bucket here, and gives its SHA-256; null if there is none. */
export async function fetchOutput(path: string, file: string, account: Account): Promise<string | null> {
  const url = `${account.hubUrl}/buckets/${outputsOf(account).name}/resolve/${encodeURIComponent(path)}`;
  return ask("fetch the results", account, async () => {
    const response = await account.fetch(url).catch(unless(404));
    if (!response?.body) return null;
    writeIfChanged(file, "");
    await pipeline(response.body, createWriteStream(file)).catch(refuseUnwritable(file, "--out"));
    return sha256Of(file);
  });
}

/** Removes what only this submission needed. A file that stays costs a little space and nothing else. */
export async function removeFiles(submission: Submission, results: string[], account: Account) {
  await Promise.allSettled([
    deleteFiles({ ...account, repo: inputsOf(account), paths: [bundlePath(submission)] }),
    results.length > 0 && deleteFiles({ ...account, repo: outputsOf(account), paths: results }),
  ]);
}
