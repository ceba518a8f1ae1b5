import { existsSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { extract, type ReadEntry } from "tar";
import { InputError } from "../../core/errors";
import type { Plan } from "../../core/plan";
import { fetchCorpus, readInputs } from "../../design/inputs";
import { planStudy, savePlanned } from "../../design/planning";
import { requireRunnable, type Study } from "../../design/study";
import { indexStems, makeWorkFolder } from "../../store/store";
import { type Transfer, transferResults } from "../../store/transfer";
import { type Progress, watchSetup } from "../progress";

/** The only entries that are unpacked, wherever in the archive they lie. */
const RESULT_ENTRY = /(?:^|\/)((?:runs|probes)\/[\w-]+\.(?:json|csv|log)|\.work\/checkpoints\/[\w-]+\.pt)$/;

export interface Merged extends Transfer {
  /** File stems whose identity is not in the study's plan. */
  foreign: string[];
  /** How many of the plan's tasks it has files for. */
  matched: number;
}

async function unpack(archive: string, folder: string): Promise<void> {
  try {
    await extract({
      file: archive,
      cwd: folder,
      strict: true,
      preserveOwner: false,
      filter: (path, entry) => (entry as ReadEntry).type === "File" && RESULT_ENTRY.test(path),
      onReadEntry(entry) {
        entry.path = RESULT_ENTRY.exec(entry.path)?.[1] ?? entry.path;
      },
    });
  } catch (error) {
    throw new InputError(
      `${archive}: cannot be unpacked (${(error as Error).message}). Give a whole .tar.gz, or a folder.`,
    );
  }
}

function mergeFolder(out: string, plan: Plan, folder: string): Merged {
  const planned = new Set(plan.tasks.map(({ id }) => id));
  const stems = indexStems(folder);
  const foreign = [...stems].filter(([id]) => !planned.has(id)).map(([, stem]) => stem);
  const transfer = transferResults(folder, out, plan.tasks, { checkpoints: true });
  return { ...transfer, foreign, matched: stems.size - foreign.length };
}

/** Takes what a folder or a `.tar.gz` has for the plan's tasks into `out`. */
export async function mergeInto(out: string, plan: Plan, path: string): Promise<Merged> {
  if (!existsSync(path)) throw new InputError(`${path}: no such folder or archive. Check the path.`);
  makeWorkFolder(out);
  if (statSync(path).isDirectory()) return mergeFolder(out, plan, path);
  const unpacked = mkdtempSync(join(out, ".work", "merge-"));
  try {
    await unpack(path, unpacked);
    const merged = mergeFolder(out, plan, unpacked);
    const rejected = merged.rejected.map(({ file, reason }) => ({
      file: file.replace(unpacked, path),
      reason,
    }));
    return { ...merged, rejected };
  } finally {
    rmSync(unpacked, { recursive: true, force: true });
  }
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
