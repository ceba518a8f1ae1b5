import { renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { savePlanned } from "../design/planning";
import type { RunnableStudy } from "../design/study";
import type { Work } from "../design/work";
import { isSamePath } from "../files/places";
import { writeInto } from "../files/write";
import { makeWorkFolder } from "../store/store";

function link(target: string, path: string): void {
  if (isSamePath(target, path)) return;
  // By way of a rename, as another command may be reading the old link.
  const fresh = `${path}.${process.pid}`;
  writeInto(path, () => {
    rmSync(fresh, { force: true });
    symlinkSync(target, fresh);
    renameSync(fresh, path);
  });
}

/** Makes `study.out` ready for Python. The plan names shards by links, so it holds no path of this machine. */
export async function stageWork(study: RunnableStudy, work: Work): Promise<void> {
  const { out } = study;
  const { corpus, shardFiles } = work.inputs;
  await savePlanned(study, work, { checkpoints: true });
  makeWorkFolder(out);
  for (const { path, sha256 } of corpus ? [...corpus.train, corpus.val] : []) {
    const target = shardFiles?.get(sha256);
    if (target) link(target, join(out, path));
  }
}
