import { constants, copyFileSync, existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join, posix, resolve } from "node:path";
import { InputError } from "../../core/errors";
import type { Corpus, Shard } from "../../core/plan";
import { dependsOnCorpus, mayUseFlashoptim } from "../../core/tasks";
import { saveSources } from "../../design/inputs";
import { savePlanned } from "../../design/planning";
import { type RunnableStudy, requireRunnable, type Study } from "../../design/study";
import { findWork, type Selection, type Work } from "../../design/work";
import { writeIfChanged, writeInto, writeJson } from "../../files/write";
import { transferResults } from "../../store/transfer";
import { type Progress, watchSetup } from "../progress";
import { listExtras } from "../python/extras";
import { readRequirements } from "../python/interpreter";
import { copyPythonPackage } from "../python/source";
import { mergeInto } from "./merge";

/** Marks a folder as an export, which a later one may refresh. */
const INSTRUCTIONS = "HOW-TO-RUN.txt";

export interface ExportOptions extends Selection {
  /** Copy the token shards in too. */
  shards?: boolean;
  onProgress?: (progress: Progress) => void;
}

export interface Exported {
  tasks: number;
  /** The shards that the user still has to put into the folder. */
  absentShards: Shard[];
}

/** Shards keep their own names, which the user knows, unless two share one. */
function placeShards(corpus: Corpus): Corpus {
  const all = [...corpus.train, corpus.val];
  const isClear = new Set(all.map(({ path }) => posix.basename(path))).size === all.length;
  const place = (shard: Shard) => ({
    ...shard,
    path: isClear ? `shards/${posix.basename(shard.path)}` : shard.path.replace(".work/", ""),
  });
  return { ...corpus, train: corpus.train.map(place), val: place(corpus.val) };
}

function listRequirements(study: RunnableStudy, { missing }: Work): string[] {
  const { requires, flashoptim } = listExtras(missing, study.settings.flashoptimCommit);
  const library = flashoptim ? [flashoptim] : readRequirements("cuda");
  return [...readRequirements("base"), ...(missing.some(mayUseFlashoptim) ? library : []), ...requires];
}

function instructions(absentShards: Shard[]): string {
  const shardLines = absentShards.map(({ path, sha256 }) => `  ${sha256}  ${path}`);
  return [
    ...(shardLines.length > 0 ? ["Put these shards (or links to them) here first:", ...shardLines, ""] : []),
    "In this folder, with Python 3.11 or newer:",
    "  python -m pip install -r requirements.txt",
    "  python -m yardstick plan.json [--deadline SECONDS]",
    "",
    "Run it again to go on after a deadline. Then bring this folder back, or an archive of it:",
    "  tar -czf ../results.tar.gz --exclude=shards .",
    "  yardstick merge STUDY results.tar.gz",
    "",
  ].join("\n");
}

/** Writes a folder in which Python alone can run the missing tasks. */
export function writeExport(study: RunnableStudy, work: Work, folder: string, { shards = false }): Exported {
  const { inputs, missing } = work;
  const corpus = inputs.corpus && missing.some(dependsOnCorpus) ? placeShards(inputs.corpus) : null;
  writeIfChanged(join(folder, INSTRUCTIONS), instructions([]));
  copyPythonPackage(folder);
  saveSources(inputs, folder);
  writeIfChanged(join(folder, "requirements.txt"), `${listRequirements(study, work).join("\n")}\n`);
  const absentShards: Shard[] = [];
  for (const shard of corpus ? [...corpus.train, corpus.val] : []) {
    const source = shards ? inputs.shardFiles?.get(shard.sha256) : undefined;
    const target = join(folder, shard.path);
    if (!source) absentShards.push(shard);
    else {
      // The old one may be the user's link to the source itself.
      rmSync(target, { force: true });
      writeInto(target, () => copyFileSync(source, target, constants.COPYFILE_FICLONE));
    }
  }
  transferResults(study.out, folder, missing, { checkpoints: true });
  writeIfChanged(join(folder, INSTRUCTIONS), instructions(absentShards));
  writeJson(join(folder, "plan.json"), { ...work.plan, corpus, tasks: missing });
  return { tasks: missing.length, absentShards };
}

/** Exports what a study lacks into a new folder, or into an earlier export, whose results are merged first. */
export async function exportStudy(
  given: Study,
  target: string,
  options: ExportOptions = {},
): Promise<Exported> {
  const study = requireRunnable(given);
  const folder = resolve(target);
  const isEarlier = existsSync(join(folder, INSTRUCTIONS));
  if (
    !isEarlier &&
    existsSync(folder) &&
    (!statSync(folder).isDirectory() || readdirSync(folder).length > 0)
  ) {
    throw new InputError(`${target} exists and is not an export. Name a new or empty folder.`);
  }
  const { onMessage, onProgress } = watchSetup(options.onProgress);
  // Known hashes are enough for a plan, so the shards need not be on this machine.
  let work = await findWork(study, options, { fetch: options.shards ?? false, onProgress });
  if (!work.inputs.corpus) work = await findWork(study, options, { fetch: true, onProgress });
  for (const note of work.notes) onMessage(note);
  await savePlanned(study, work, { checkpoints: true });
  if (isEarlier) {
    const merged = new Set((await mergeInto(study.out, work.plan, folder)).results.map(({ id }) => id));
    work = { ...work, missing: work.missing.filter(({ id }) => !merged.has(id)) };
  }
  return work.missing.length > 0 ? writeExport(study, work, folder, options) : { tasks: 0, absentShards: [] };
}
