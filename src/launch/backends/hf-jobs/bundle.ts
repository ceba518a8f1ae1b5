import { openAsBlob } from "node:fs";
import { readlink } from "node:fs/promises";
import { join } from "node:path";
import { createRepo, uploadFiles } from "@huggingface/hub";
import { create } from "tar";
import { InputError } from "../../../core/errors";
import { unless } from "../../../corpus/hub/requests";
import { refuseUnwritable, writeIfChanged } from "../../../files/write";
import { type Job, writeNames } from "../../backend";
import { writeExport } from "../../exchange/export";
import { shardsOf, withScratch } from "../../stage";
import type { Account } from "./account";
import { bundlePath, hfJobScript, MOUNTS, type ScriptParts, type ShardCopy } from "./script";

/** Where a file in the hub's cache came from. */
const CACHED = /\/datasets--([^/]+?)--([^/]+)\/snapshots\/([0-9a-f]{40})\/(.+)$/;

async function ensurePrivate(repo: Account["inputs" | "outputs"], account: Account): Promise<void> {
  const what = `${repo.type} ${repo.name}`;
  const info: { private?: boolean } = await account.ask(`make the ${what}`, async () => {
    await createRepo({ ...account, repo, visibility: "private" }).catch(unless(409));
    return (await account.fetch(`${account.hubUrl}/api/${repo.type}s/${repo.name}`)).json();
  });
  if (!info.private)
    throw new InputError(`The ${what} is public, so nothing was put in it. Make it private.`);
}

/** Uploads the code, the plan, the script and the shards, and gives the volumes that the jobs mount. */
export async function sendStudy(job: Job, account: Account, parts: ScriptParts) {
  const { inputs, outputs } = account;
  for (const repo of [inputs, outputs]) await ensurePrivate(repo, account);
  return withScratch(job.out, async (scratch) => {
    const [folder, archive] = [join(scratch, "export"), join(scratch, "bundle.tar.gz")];
    const uploads = new Map([[bundlePath(parts.submission), archive]]);
    const links = new Map(shardsOf(job.plan).map(({ sha256, path }) => [sha256, join(job.out, path)]));
    const shards: ShardCopy[] = [];
    // The first data set that has shards already is mounted, and those are not uploaded.
    let corpus: { source: string; revision: string } | undefined;
    for (const { sha256, path: target } of shardsOf(writeExport(job.study, job, folder, {}).plan)) {
      const link = links.get(sha256) ?? target;
      const [, owner, name, revision, path = ""] = CACHED.exec(await readlink(link).catch(() => link)) ?? [];
      const source = `datasets/${owner}/${name}`;
      if (revision) corpus ??= { source, revision };
      if (source === corpus?.source && revision === corpus.revision) {
        shards.push({ mount: "corpus", path, target });
      } else {
        uploads.set(`shards/${sha256}.bin`, link);
        shards.push({ mount: "inputs", path: `shards/${sha256}.bin`, target });
      }
    }
    for (const [index, { tasks }] of parts.submission.jobs.entries())
      writeNames(join(folder, `${index}.tasks`), tasks);
    writeIfChanged(join(folder, "job.sh"), hfJobScript(parts, shards));
    const packing = { file: archive, cwd: folder, gzip: true, portable: true };
    await create(packing, ["."]).catch(refuseUnwritable(archive, "--out"));

    const what = uploads.size > 1 ? "code, plan and shards" : "code and plan";
    job.note(`Uploading the ${what} to the private data set ${inputs.name}`);
    const files: { path: string; content: Blob }[] = [];
    for (const [path, file] of uploads) files.push({ path, content: await openAsBlob(file) });
    // The hub skips content that it has. Xet's client expects refusals that our connection throws on.
    const request = { ...account, repo: inputs, files, useXet: false, abortSignal: account.signal };
    const uploaded = await account.ask("upload the study", () => uploadFiles(request));
    return [
      { source: inputs, revision: uploaded?.commit.oid ?? "main", mountPath: MOUNTS.inputs },
      { source: outputs, mountPath: MOUNTS.outputs },
      ...(corpus ? [{ ...corpus, mountPath: MOUNTS.corpus }] : []),
    ];
  });
}
