/** What identities need from outside `study.json`: data, models and code, each by its hash. */

import { isAbsolute, relative, resolve, sep } from "node:path";
import type { z } from "zod";
import type { Watch } from "../corpus/progress";

/** From a path as the study gives it to the same as another folder would. */
export type Rebase = (path: string) => string;

export function rebaser(from: string, to: string): Rebase {
  return (path) =>
    isAbsolute(path) || path.startsWith("~")
      ? path
      : relative(to, resolve(from, path)).split(sep).join("/") || ".";
}

/** Where to look for inputs, and where to note the files that are found. */
export interface Lookup extends Watch {
  /** The settings' file, for messages. */
  source: string;
  baseDir: string;
  /** The study's folders, with their `sources/`. */
  folders: string[];
  /** A run needs the inputs now: download or build them. */
  fetch: boolean;
  /** Hashes the code behind import paths, leaving out those that it cannot find. */
  fingerprint?: (paths: string[]) => Promise<Record<string, string>>;
  /** Where each shard really lies, by its hash. */
  shardFiles: Map<string, string>;
  /** The user's code, by the path of its copy in the study's folder. */
  copies: Map<string, Buffer>;
}

/** `inputs.json` remembers its value, so that a finished study opens without its files. */
export interface Input<T = unknown> {
  section: string;
  schema: z.ZodType<T>;
  /** Its keys in that section: digests of the setting that names it, so that no path of this machine is stored. */
  keys(rebase: Rebase): string[];
  /** Undefined if it is not at hand, which leaves the `known` value. */
  find(known: T | undefined, lookup: Lookup): Promise<T | undefined>;
}

/** Undefined until the input has been found once. */
export type ValueFor = <T>(input: Input<T>) => T | undefined;
