import { InputError } from "../core/errors";
import type { Settings } from "./settings/schema";

/** A study's settings and folders. Opening one starts nothing and writes nothing. */
export interface Study {
  name: string;
  /** The study's own folder, which may hold results and `notebooks/`; null for a preset. */
  dir: string | null;
  /** The only folder that is written to. Results found in `dir` are copied here. */
  out: string;
  /** Null for a folder of results without a `study.json`, which can be read but not run. */
  settings: Settings | null;
  /** The preset's name, or the absolute path of the settings file or the read-only folder. */
  source: string;
  /** Absolute paths of shards that were named in place of the settings' corpus. */
  shards: { train: string[]; val: string } | null;
}

/** A study that can be run. */
export type RunnableStudy = Study & { settings: Settings };

export function isRunnable(study: Study): study is RunnableStudy {
  return study.settings !== null;
}

export function requireRunnable(study: Study): RunnableStudy {
  if (isRunnable(study)) return study;
  throw new InputError(
    `${study.source} holds results but no study.json. Name the study that they belong to.`,
  );
}

/** Where the relative paths in a study's settings start. */
export function baseDirOf(study: Pick<Study, "dir" | "out">): string {
  return study.dir ?? study.out;
}

/** The folders that may hold a study's results, the one that is written to first. */
export function foldersOf(study: Pick<Study, "dir" | "out">): string[] {
  return [...new Set([study.out, baseDirOf(study)])];
}
