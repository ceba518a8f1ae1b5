import { existsSync, lstatSync, readdirSync, rmSync } from "node:fs";
import { join, posix, resolve } from "node:path";
import { InputError } from "../../core/errors";
import type { Plan, Shard } from "../../core/plan";
import { corporaOf, corpusOf, dependsOnCorpus, mayUseFlashoptim } from "../../core/tasks";
import { areKnown, saveSources } from "../../design/inputs";
import { savePlanned } from "../../design/planning";
import { type RunnableStudy, requireRunnable, type Study } from "../../design/study";
import { findWork, type Selection, type Work } from "../../design/work";
import { isFolder } from "../../files/read";
import { copyWhole, writeIfChanged, writeJson } from "../../files/write";
import { transferResults } from "../../store/transfer";
import { isSlowOnCpu } from "../backend";
import { type Reporting, watchSetup } from "../progress";
import { listExtras } from "../python/extras";
import { copyPythonPackage, fingerprint, readRequirements } from "../python/interpreter";
import { carryInto, copyToShare, shardsOf } from "../stage";
import { mergeStudy } from "./merge";

/** Marks a folder as an export, which a later one may refresh. */
const INSTRUCTIONS = "HOW-TO-RUN.txt";

export interface ExportOptions extends Selection, Reporting {
  /** Copy the token shards in too. */
  shards?: boolean;
}

/** The plan of the missing tasks, with the corpora that they use. Shards keep their names, unless two share one. */
function planOf({ plan, missing }: Work): Plan {
  const used = new Set(
    missing.filter((task) => dependsOnCorpus(task) || "corpus" in task).map((task) => corpusOf(plan, task)),
  );
  const corpora = Object.entries(plan.corpora ?? {}).filter(([, own]) => used.has(own));
  const data = { corpus: used.has(plan.corpus) ? plan.corpus : null, corpora: Object.fromEntries(corpora) };
  const exported = structuredClone({ ...plan, ...data, tasks: missing });
  const shards = corporaOf(exported).flatMap(({ train, val }) => [...train, val]);
  const isClear = new Set(shards.map(({ path }) => posix.basename(path))).size === shardsOf(data).length;
  for (const shard of shards)
    shard.path = isClear ? `shards/${posix.basename(shard.path)}` : shard.path.replace(".work/", "");
  for (const file of Object.values(exported.models ?? {}).flatMap(({ files = [] }) => files))
    file.path = file.path.replace(".work/", "");
  return exported;
}

function listRequirements(study: RunnableStudy, work: Work): string[] {
  if (work.workload.isExternal) return readRequirements(work.workload.requirements);
  const { requires, flashoptim } = listExtras(study, work);
  const library = flashoptim ? [flashoptim] : readRequirements("cuda");
  return [...readRequirements("base"), ...(work.missing.some(mayUseFlashoptim) ? library : []), ...requires];
}

function listSteps({ missing, workload }: Work): string[] {
  const build = workload.isExternal ? "" : " $(python -m yardstick.gpu)";
  return [
    `python -m pip install -r requirements.txt${build}`,
    `python -m yardstick plan.json${isSlowOnCpu(workload, missing) ? " --require-gpu" : ""}`,
  ];
}

function instructions(work: Work, absentShards: Shard[]): string {
  const shardLines = absentShards.map(({ path, sha256 }) => `  ${sha256}  ${path}`);
  const { exportNotes = [], isExternal } = work.workload;
  return [
    ...exportNotes,
    ...(shardLines.length > 0 ? ["Put these shards (or links to them) here first:", ...shardLines, ""] : []),
    "In this folder, with Python 3.11 or newer:",
    ...listSteps(work).map((step) => `  ${step}`),
    "",
    "With --deadline SECONDS it stops in time; run it again to go on. Then bring this folder back, or an archive:",
    `  tar -czf ../results.tar.gz ${isExternal ? "runs" : "--exclude=shards ."}`,
    "  yardstick merge STUDY results.tar.gz",
    "",
  ].join("\n");
}

/** Writes a folder in which Python alone can run the missing tasks. */
export function writeExport(study: RunnableStudy, work: Work, folder: string, { shards = false }) {
  const { inputs, missing } = work;
  const plan = planOf(work);
  // Fine-tuning data exists in this form only in our cache, so the user could not bring it.
  const sourceOf = ({ rows, sha256 }: Shard) => (shards || rows) && inputs.shardFiles.get(sha256);
  const absentShards = shardsOf(plan).filter((shard) => !sourceOf(shard));
  writeIfChanged(join(folder, INSTRUCTIONS), instructions(work, absentShards));
  copyPythonPackage(folder);
  saveSources(inputs, folder);
  carryInto(folder, work, copyToShare);
  writeIfChanged(join(folder, "requirements.txt"), `${listRequirements(study, work).join("\n")}\n`);
  for (const shard of shardsOf(plan)) {
    const [source, target] = [sourceOf(shard), join(folder, shard.path)];
    if (!source) continue;
    // The old one may be the user's link to the source itself.
    if (lstatSync(target, { throwIfNoEntry: false })?.isSymbolicLink()) rmSync(target);
    copyWhole(source, target);
  }
  transferResults(study.out, folder, missing);
  writeJson(join(folder, "plan.json"), plan);
  return { plan, absentShards };
}

/**
 * Exports what a study lacks into a new folder, or into an earlier export, whose results are merged first.
 * The user still has to put `absentShards` there, and then to type `steps`.
 */
export async function exportStudy(given: Study, target: string, options: ExportOptions = {}) {
  const study = requireRunnable(given);
  const folder = resolve(target);
  const isEarlier = existsSync(join(folder, INSTRUCTIONS));
  const isEmpty = isFolder(folder) ? readdirSync(folder).length === 0 : !existsSync(folder);
  if (!isEarlier && !isEmpty)
    throw new InputError(`${target} exists and is not an export. Name a new or empty folder.`);
  const { onMessage, onProgress } = watchSetup(options.onProgress);
  if (isEarlier) await mergeStudy(study, folder, options);
  // Known hashes are enough for a plan, so the shards need not be on this machine.
  const find = (fetch: boolean) =>
    findWork(study, options, { fetch, everything: true, fingerprint, onProgress });
  let work = await find(options.shards ?? false);
  const lacksData = !areKnown(work.inputs) || shardsOf(work.plan).some(({ rows }) => rows);
  if (lacksData && work.missing.some(dependsOnCorpus)) work = await find(true);
  for (const note of work.notes) onMessage(note);
  await savePlanned(study, work, { checkpoints: true });
  const { missing } = work;
  if (missing.length === 0) return { tasks: 0, absentShards: [], steps: [] };
  const warning = work.workload.exportWarning?.(missing);
  if (warning) onMessage(warning);
  if (work.more)
    onMessage("Another round may follow this one. When it has run, export to the same folder again.");
  const { absentShards } = writeExport(study, work, folder, options);
  return { tasks: missing.length, absentShards, steps: listSteps(work) };
}
