import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { isAbsolute, join } from "node:path";
import type { Plan, Shard } from "../core/plan";
import { corporaOf } from "../core/tasks";
import { valuesOf } from "../design/inputs";
import { savePlanned } from "../design/planning";
import { baseDirOf, type RunnableStudy } from "../design/study";
import type { Work } from "../design/work";
import { isSamePath } from "../files/read";
import { findSecret, SHAPES_FOR_PYTHON } from "../files/secrets";
import { putInPlace, writeInto, writeJson } from "../files/write";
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
  writeInto(folder, () => fs.mkdirSync(folder));
  return work(folder).finally(() => fs.rmSync(folder, { recursive: true, force: true }));
}

function link(target: string, path: string): void {
  // By way of a rename, as another command may be reading the old link.
  if (!isSamePath(target, path)) putInPlace(path, (fresh) => fs.symlinkSync(target, fresh));
}

const MAX_SCANNED_BYTES = 16 * 2 ** 20;

/** For an export: without the links to this machine's files, and without any file that holds a secret. */
export function copyToShare(source: string, target: string): void {
  const filter = (path: string): boolean => {
    const stats = fs.lstatSync(path);
    if (stats.isSymbolicLink()) return !isAbsolute(fs.readlinkSync(path));
    return !stats.isFile() || stats.size > MAX_SCANNED_BYTES || !findSecret(fs.readFileSync(path, "utf8"));
  };
  fs.rmSync(target, { recursive: true, force: true });
  const options = { recursive: true, verbatimSymlinks: true, filter };
  writeInto(target, () => fs.cpSync(fs.realpathSync(source), target, options));
}

/** Gives a folder what a user's own program needs there, beside its `files`. */
export function carryInto(folder: string, { workload, missing, inputs }: Work, place: typeof link): void {
  if (workload.isExternal) writeJson(join(folder, ".work", "token-shapes.json"), SHAPES_FOR_PYTHON);
  for (const [path, source] of Object.entries(workload.carried?.(missing, valuesOf(inputs)) ?? {}))
    place(source, join(folder, path));
}

/** Makes `study.out` ready for Python. Shards and the project are links, so the plan holds no path of this machine. */
export async function stageWork(study: RunnableStudy, work: Work): Promise<void> {
  const { out } = study;
  await savePlanned(study, work, { checkpoints: true });
  makeWorkFolder(out);
  carryInto(out, work, link);
  for (const { path, sha256 } of shardsOf(work.plan)) {
    const target = work.inputs.shardFiles.get(sha256);
    if (target) link(target, join(out, path));
  }
  const links = work.workload.links?.(study.settings, baseDirOf(study)) ?? {};
  for (const [path, target] of Object.entries(links)) {
    // Without a link, Python takes the plan's own folder. A link to that would be a loop to whoever copies it.
    if (isSamePath(target, out)) fs.rmSync(join(out, path), { force: true });
    else link(target, join(out, path));
  }
}
