import { readlink } from "node:fs/promises";
import { join } from "node:path";
import { create } from "tar";
import { hubOriginOf } from "../../../corpus/hub/cache";
import { refuseUnwritable } from "../../../files/faults";
import { writeIfChanged } from "../../../files/write";
import { type Job, writeNames } from "../../backend";
import { shardsOf } from "../../stage";
import { hfJobScript, type ScriptParts, type ShardCopy } from "./script";
import { bundlePath } from "./storage";

export interface Bundle {
  /** Local files, by their paths in the data set of inputs. */
  uploads: Map<string, string>;
  /** The data set that has the shards already, to be mounted and not uploaded. */
  corpus: { dataset: string; commit: string } | undefined;
}

/** Packs the code, the plan and the job's script in `scratch`, and works out where each shard comes from. */
export async function makeBundle(
  job: Job,
  scratch: string,
  jobs: string[][],
  parts: Omit<ScriptParts, "shards">,
): Promise<Bundle> {
  const folder = join(scratch, "export");
  const exported = job.exportTo(folder);

  const archive = join(scratch, "bundle.tar.gz");
  const bundle: Bundle = { uploads: new Map([[bundlePath(parts.submission), archive]]), corpus: undefined };
  const links = new Map(shardsOf(job.plan).map(({ sha256, path }) => [sha256, join(job.out, path)]));
  const shards: ShardCopy[] = [];
  for (const { sha256, path: target } of shardsOf(exported)) {
    const link = links.get(sha256) ?? target;
    const origin = hubOriginOf(await readlink(link).catch(() => link));
    bundle.corpus ??= origin;
    if (origin && origin.dataset === bundle.corpus?.dataset && origin.commit === bundle.corpus.commit) {
      shards.push({ from: "corpus", source: origin.path, target });
    } else {
      const source = `shards/${sha256}.bin`;
      bundle.uploads.set(source, link);
      shards.push({ from: "inputs", source, target });
    }
  }
  for (const [index, names] of jobs.entries()) writeNames(join(folder, `${index}.tasks`), names);
  writeIfChanged(join(folder, "job.sh"), hfJobScript({ ...parts, shards }));
  await create({ file: archive, cwd: folder, gzip: true, portable: true }, ["."]).catch(
    refuseUnwritable(archive, "--out"),
  );
  return bundle;
}
