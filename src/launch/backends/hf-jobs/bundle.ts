import { readlink } from "node:fs/promises";
import { join } from "node:path";
import { create } from "tar";
import { hubOriginOf } from "../../../corpus/hub/repo";
import { refuseUnwritable } from "../../../files/faults";
import { writeIfChanged } from "../../../files/write";
import { type Job, note, writeNames } from "../../backend";
import { shardsOf, withScratch } from "../../stage";
import type { Account } from "./account";
import type { JobSpec } from "./job";
import { hfJobScript, MOUNTS, type ScriptParts, type ShardCopy } from "./script";
import { bundlePath, ensureStores, inputsOf, outputsOf, upload } from "./storage";

/** Uploads the code, the plan, the script and the shards, and gives the volumes that the jobs mount. */
export async function sendStudy(job: Job, account: Account, jobs: string[][], parts: ScriptParts) {
  await ensureStores(account);
  return withScratch(job.out, async (scratch): Promise<JobSpec["volumes"]> => {
    const [folder, archive] = [join(scratch, "export"), join(scratch, "bundle.tar.gz")];
    const uploads = new Map([[bundlePath(parts.submission), archive]]);
    const links = new Map(shardsOf(job.plan).map(({ sha256, path }) => [sha256, join(job.out, path)]));
    const shards: ShardCopy[] = [];
    // The first data set that has shards already is mounted, and those are not uploaded.
    let corpus: ReturnType<typeof hubOriginOf>;
    for (const { sha256, path: target } of shardsOf(job.exportTo(folder))) {
      const link = links.get(sha256) ?? target;
      const origin = hubOriginOf(await readlink(link).catch(() => link));
      corpus ??= origin;
      if (origin && origin.dataset === corpus?.dataset && origin.commit === corpus.commit) {
        shards.push({ from: "corpus", source: origin.path, target });
      } else {
        uploads.set(`shards/${sha256}.bin`, link);
        shards.push({ from: "inputs", source: `shards/${sha256}.bin`, target });
      }
    }
    for (const [index, names] of jobs.entries()) writeNames(join(folder, `${index}.tasks`), names);
    writeIfChanged(join(folder, "job.sh"), hfJobScript(parts, shards));
    const packing = { file: archive, cwd: folder, gzip: true, portable: true };
    await create(packing, ["."]).catch(refuseUnwritable(archive, "--out"));

    const what = uploads.size > 1 ? "code, plan and shards" : "code and plan";
    note(job, `Uploading the ${what} to the private data set ${inputsOf(account).name}`);
    const mounted = corpus && { source: `datasets/${corpus.dataset}`, revision: corpus.commit };
    return [
      { source: inputsOf(account), revision: await upload(uploads, account), mountPath: MOUNTS.inputs },
      { source: outputsOf(account), mountPath: MOUNTS.outputs },
      ...(mounted ? [{ ...mounted, mountPath: MOUNTS.corpus }] : []),
    ];
  });
}
