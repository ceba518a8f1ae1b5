import { existsSync, readdirSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { extract, type ReadEntry } from "tar";
import { InputError } from "../../core/errors";
import { digest } from "../../core/identity";
import type { Plan, Task } from "../../core/plan";
import { areKnown, findInputs, readInputs } from "../../design/inputs";
import { planStudy, savePlanned } from "../../design/planning";
import { requireRunnable, type Study } from "../../design/study";
import { refuseUnwritable } from "../../files/write";
import { indexStems, makeWorkFolder, readRecord } from "../../store/store";
import { type Outcome, transferResults } from "../../store/transfer";
import { type Reporting, watchSetup } from "../progress";
import { withScratch } from "../stage";

/** The only entries that are unpacked: the folder that holds a job, wherever it lies, and a file of that job. */
const RESULT_ENTRY =
  /^(.*?\/)??((?:runs|probes)\/[\w-]+\.(?:json|csv|log)|(?:runs\/[\w-]+\.(?:out|attempts)|weights\/[\w-]+)\/.+|\.work\/checkpoints\/[\w-]+\.pt)$/;

/** A user's command writes here, its checkpoints too. */
const SCRIPT_OUTPUT = /(^|\/)\.work\/out\//;

/**
 * Unpacks each job into a folder of its own, and gives those folders with their names in the archive. Two
 * jobs may have files of one name, and even one path, as after `tar -C a . -C b .`.
 */
async function unpack(archive: string, scratch: string): Promise<Map<string, string>> {
  const folders = new Map<string, string>();
  const seen = new Set<string>();
  let repeats = 0;
  const filter = (path: string, given: unknown): boolean => {
    const entry = given as ReadEntry;
    if (entry.type !== "File" && entry.type !== "Directory") return false;
    if (seen.has(path)) {
      repeats += 1;
      seen.clear();
    }
    seen.add(path);
    const [, job = "", file] = RESULT_ENTRY.exec(path) ?? [];
    if (!file || entry.type !== "File" || SCRIPT_OUTPUT.test(job) || file.split("/").includes(".."))
      return false;
    const folder = digest([repeats, job]);
    folders.set(join(scratch, folder), join(archive, job));
    entry.path = `${folder}/${file}`;
    return true;
  };
  try {
    await extract({ file: archive, cwd: scratch, strict: true, preserveOwner: false, filter });
  } catch (error) {
    const { code = "", message } = error as NodeJS.ErrnoException;
    if (/^(ENOSPC|EDQUOT)$/.test(code)) refuseUnwritable(scratch, "--out")(error);
    throw new InputError(`${archive}: cannot be unpacked (${message}). Give a whole .tar.gz, or a folder.`);
  }
  return folders;
}

/** Gives the plan as the results so far decide it. */
type Planner = () => Promise<Pick<Plan, "tasks">>;

/**
 * `folders` gives what the user calls each. They may hold several rounds, each of which is planned only once
 * the one before it is in. A task counts once, as the best that any folder has for it. `foreign` are the file
 * stems whose identity is not in the plan, and `matched` counts the others.
 */
async function mergeFolders(out: string, planner: Planner, folders: Map<string, string>) {
  const planned = new Set<string>();
  const outcomes: [Task, Outcome][] = [];
  const rejected: Exclude<Outcome, string>[] = [];
  const listed = (wanted: Outcome) =>
    new Set(outcomes.flatMap(([task, outcome]) => (outcome === wanted ? task : [])));
  for (let before = -1; listed("results").size > before; ) {
    before = listed("results").size;
    const tasks = (await planner()).tasks.filter(({ id }) => !planned.has(id));
    for (const { id } of tasks) planned.add(id);
    for (const [folder, name] of folders) {
      for (const [task, outcome] of transferResults(folder, out, tasks)) {
        if (typeof outcome === "string") outcomes.push([task, outcome]);
        else rejected.push({ ...outcome, file: join(name, relative(folder, outcome.file)) });
      }
    }
  }
  const stems = new Map([...folders.keys()].flatMap((folder) => [...indexStems(folder)]));
  const foreign = [...stems].filter(([id]) => !planned.has(id)).map(([, stem]) => stem);
  const results = listed("results");
  const others = (outcome: Outcome) => [...listed(outcome)].filter((task) => !results.has(task));
  const counted = { failures: others("failures"), checkpoints: others("checkpoints"), kept: others("kept") };
  return { results: [...results], ...counted, rejected, foreign, matched: stems.size - foreign.length };
}

/** Takes what a folder or a `.tar.gz` has for the plan's tasks into `out`. */
export async function mergeInto(out: string, planner: Planner, path: string) {
  if (!existsSync(path)) throw new InputError(`${path}: no such folder or archive. Check the path.`);
  makeWorkFolder(out);
  if (!statSync(path).isDirectory())
    return withScratch(out, async (scratch) => mergeFolders(out, planner, await unpack(path, scratch)));
  // A folder without results of its own may hold jobs, as an unpacked archive does.
  const inner = readdirSync(path, { withFileTypes: true }).filter((entry) => entry.isDirectory());
  const folders = indexStems(path).size > 0 ? [path] : inner.map(({ name }) => join(path, name));
  return mergeFolders(out, planner, new Map(folders.map((folder) => [folder, folder])));
}

/** Adds the results of an export, or of another study, wherever their identities match this study's. `left` tasks have no result, and `more` rounds may follow. */
export async function mergeStudy(given: Study, path: string, options: Reporting = {}) {
  const study = requireRunnable(given);
  const { onProgress } = watchSetup(options.onProgress);
  const known = await readInputs(study, { onProgress });
  const inputs = areKnown(known) ? known : await findInputs(study, known, { onProgress, fetch: true });
  const replan = async () => {
    const planned = planStudy(study, inputs);
    await savePlanned(study, planned);
    return planned.plan;
  };
  const merged = await mergeInto(study.out, replan, path);
  const { tasks, later } = planStudy(study, inputs);
  const left = tasks.filter((task) => readRecord(study.out, task)?.status !== "ok").length;
  return { ...merged, left, more: later.length > 0 };
}
