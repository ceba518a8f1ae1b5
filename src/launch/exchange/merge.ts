import { existsSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { extract, type ReadEntry } from "tar";
import { InputError } from "../../core/errors";
import { digest } from "../../core/identity";
import type { Plan } from "../../core/plan";
import { fetchCorpus, readInputs } from "../../design/inputs";
import { planStudy, savePlanned } from "../../design/planning";
import { requireRunnable, type Study } from "../../design/study";
import { refuseUnwritable } from "../../files/faults";
import { indexStems, makeWorkFolder } from "../../store/store";
import { type Transfer, transferResults } from "../../store/transfer";
import { type Progress, watchSetup } from "../progress";
import { withScratch } from "../stage";

/** The only entries that are unpacked: the folder that holds a job, wherever it lies, and a file of that job. */
const RESULT_ENTRY =
  /^(.*?\/)??((?:runs|probes)\/[\w-]+\.(?:json|csv|log)|runs\/[\w-]+\.out\/.+|\.work\/checkpoints\/[\w-]+\.pt)$/;

/** A user's command writes here, its checkpoints too. */
const SCRIPT_OUTPUT = /(^|\/)\.work\/out\//;

export interface Merged extends Transfer {
  /** File stems whose identity is not in the study's plan. */
  foreign: string[];
  /** How many of the plan's tasks it has files for. */
  matched: number;
}

/**
 * Unpacks each job into a folder of its own, and gives those folders with their names in the archive. Two
 * jobs may have files of one name, and even one path, as after `tar -C a . -C b .`.
 */
async function unpack(archive: string, scratch: string): Promise<Map<string, string>> {
  const folders = new Map<string, string>();
  const seen = new Set<string>();
  let repeats = 0;
  const filter = (path: string, entry: ReadEntry): boolean => {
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
    await extract({
      file: archive,
      cwd: scratch,
      strict: true,
      preserveOwner: false,
      filter: (path, entry) => filter(path, entry as ReadEntry),
    });
  } catch (error) {
    if (/^(ENOSPC|EDQUOT)$/.test((error as NodeJS.ErrnoException).code ?? ""))
      refuseUnwritable(scratch, "--out")(error);
    throw new InputError(
      `${archive}: cannot be unpacked (${(error as Error).message}). Give a whole .tar.gz, or a folder.`,
    );
  }
  return folders;
}

/** `folders` gives what the user calls each. A task counts once, as the best that any folder has for it. */
function mergeFolders(out: string, plan: Plan, folders: Map<string, string>): Merged {
  const stems = new Map([...folders.keys()].flatMap((folder) => [...indexStems(folder)]));
  const planned = new Set(plan.tasks.map(({ id }) => id));
  const foreign = [...stems].filter(([id]) => !planned.has(id)).map(([, stem]) => stem);
  const transfers = [...folders].map(([folder, name]) => {
    const transfer = transferResults(folder, out, plan.tasks, { checkpoints: true });
    const rejected = transfer.rejected.map(({ file, reason }) => ({
      file: join(name, relative(folder, file)),
      reason,
    }));
    return { ...transfer, rejected };
  });
  const results = new Set(transfers.flatMap((transfer) => transfer.results));
  const others = (part: "failures" | "checkpoints" | "kept") =>
    [...new Set(transfers.flatMap((transfer) => transfer[part]))].filter((task) => !results.has(task));
  return {
    results: [...results],
    failures: others("failures"),
    checkpoints: others("checkpoints"),
    kept: others("kept"),
    rejected: transfers.flatMap((transfer) => transfer.rejected),
    foreign,
    matched: stems.size - foreign.length,
  };
}

/** Takes what a folder or a `.tar.gz` has for the plan's tasks into `out`. */
export async function mergeInto(out: string, plan: Plan, path: string): Promise<Merged> {
  if (!existsSync(path)) throw new InputError(`${path}: no such folder or archive. Check the path.`);
  makeWorkFolder(out);
  if (statSync(path).isDirectory()) return mergeFolders(out, plan, new Map([[path, path]]));
  return withScratch(out, async (scratch) => mergeFolders(out, plan, await unpack(path, scratch)));
}

/** Adds the results of an export, or of another study, wherever their identities match this study's. */
export async function mergeStudy(
  given: Study,
  path: string,
  options: { onProgress?: (progress: Progress) => void } = {},
): Promise<Merged> {
  const study = requireRunnable(given);
  const { onProgress } = watchSetup(options.onProgress);
  const known = await readInputs(study, { onProgress });
  const planned = planStudy(study, known.corpus ? known : await fetchCorpus(study, known, { onProgress }));
  await savePlanned(study, planned);
  return mergeInto(study.out, planned.plan, path);
}
