/** The runs that `FILE` or `FILE#PATTERN` stands for. */

import { existsSync } from "node:fs";
import { basename, resolve, sep } from "node:path";
import { InputError } from "../errors";
import { checkRunCount } from "./limits";
import { listNames, quote } from "./messages";
import { matching } from "./pattern";
import { readLog } from "./read";
import type { Log, LogRun } from "./types";

export interface Picked {
  log: Log;
  run: LogRun;
}

/** A path that exists is never split, as file names may have `#` in them. */
function splitPattern(argument: string): { file: string; pattern?: string } {
  if (existsSync(argument)) return { file: argument };
  for (let at = argument.lastIndexOf("#"); at > 0; at = argument.lastIndexOf("#", at - 1)) {
    const file = argument.slice(0, at);
    if (existsSync(file)) return { file, pattern: argument.slice(at + 1) };
  }
  return { file: argument };
}

function pickFrom(log: Log, pattern: string | undefined, metric: string | undefined): LogRun[] {
  const names = log.runs.flatMap((run) => run.name ?? []);
  if (pattern !== undefined) {
    const runs = matching(log.runs, pattern, (run) => [run.name ?? ""]);
    if (runs.length > 0) return runs;
    const cure = names.length > 0 ? `Its runs:${listNames(names)}` : "It is one run: leave the pattern out.";
    throw new InputError(`${log.file}: no run is named like ${quote(pattern)}. ${cure}`);
  }
  // Rows labelled seed0, seed1 are one arm's; rows labelled adam_s0, lion_s0 are not.
  const stems = new Set(names.map((name) => name.replace(/\b[\da-f-]{8,}\b|\d+/g, "")));
  if (log.runs.length === 1 || (log.axis === "final" && stems.size === 1)) return log.runs;
  const named = metric?.includes(" - ")
    ? log.runs.filter((run) => matching(run.series, metric, ({ name }) => [name]).length > 0)
    : [];
  if (named.length > 0) return named;
  throw new InputError(
    `${log.file} has ${log.runs.length} runs. Pick some as ${quote(`${basename(log.file)}#PATTERN`)}, where * stands for any text, so that #* takes all:${listNames(names)}`,
  );
}

/** Picks each side's runs, reading a file once however often it is named. */
export function pickRuns(sides: string[][], metric: string | undefined): Picked[][] {
  const logs = new Map<string, Log>();
  return sides.map((side) => {
    checkRunCount("The files given", side.length);
    const picked = new Map<LogRun, Picked>();
    for (const { file, pattern } of side.map(splitPattern)) {
      const log = logs.get(resolve(file)) ?? readLog(file, { metric });
      logs.set(resolve(file), log);
      for (const run of pickFrom(log, pattern, metric)) {
        if (picked.has(run))
          throw new InputError(
            `${describe({ log, run })} is given twice on one side. A run counts once: remove one.`,
          );
        checkRunCount("The files given", picked.set(run, { log, run }).size);
      }
    }
    return [...picked.values()];
  });
}

export function describe({ log, run }: Picked): string {
  return run.name === null ? log.file : `${log.file}#${run.name}`;
}

/** Short names that tell the runs apart: their own, else as much of each path as it takes. */
export function labelRuns(picked: Picked[]): string[] {
  const distinct = new Set(picked.map(({ run }) => run)).size;
  const paths = picked.map(({ log }) => resolve(log.file).split(sep));
  const deepest = Math.max(...paths.map((path) => path.length));
  for (let depth = picked.some(({ log }) => log.axis === "final") ? 1 : 0; ; depth++) {
    const labels = picked.map(({ run }, at) => {
      const file = (paths[at] as string[]).slice(-Math.max(depth, 1)).join("/");
      if (run.name === null) return file;
      return depth === 0 ? run.name : `${file}#${run.name}`;
    });
    if (new Set(labels).size === distinct) return labels;
    if (depth > deepest) return labels.map((label, at) => `${label} (${at + 1})`);
  }
}
