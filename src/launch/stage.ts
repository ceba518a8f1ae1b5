import { randomUUID } from "node:crypto";
import { mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import type { Plan, Shard } from "../core/plan";
import { corporaOf } from "../core/tasks";
import { savePlanned } from "../design/planning";
import { baseDirOf, type RunnableStudy } from "../design/study";
import type { Work } from "../design/work";
import { isSamePath } from "../files/places";
import { writeInto } from "../files/write";
import { makeWorkFolder } from "../store/store";

/** The shards of the study's corpus and of its arms' own, and the files of its models' folders, each path once. */
export function shardsOf(plan: Pick<Plan, "corpus" | "corpora" | "models">): Shard[] {
  const all = [
    ...corporaOf(plan).flatMap(({ train, val }) => [...train, val]),
    ...Object.values(plan.models ?? {}).flatMap(({ files = [] }) => files),
  ];
  return [...new Map(all.map((shard) => [shard.path, shard])).values()];
}

/** Lends `work` an empty folder on the study's own disk. */
export async function withScratch<T>(out: string, work: (folder: string) => Promise<T>): Promise<T> {
  const folder = join(out, ".work", `scratch-${randomUUID()}`);
  writeInto(folder, () => mkdirSync(folder));
  return work(folder).finally(() => rmSync(folder, { recursive: true, force: true }));
}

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

/** Makes `study.out` ready for Python. Shards and the project are links, so the plan holds no path of this machine. */
export async function stageWork(study: RunnableStudy, work: Work): Promise<void> {
  const { out } = study;
  await savePlanned(study, work, { checkpoints: true });
  makeWorkFolder(out);
  for (const { path, sha256 } of shardsOf(work.plan)) {
    const target = work.inputs.shardFiles.get(sha256);
    if (target) link(target, join(out, path));
  }
  for (const [path, target] of Object.entries(
    work.workload.links?.(study.settings, baseDirOf(study)) ?? {},
  )) {
    // Without a link, Python takes the plan's own folder. A link to that would be a loop to whoever copies it.
    if (isSamePath(target, out)) rmSync(join(out, path), { force: true });
    else link(target, join(out, path));
  }
}
