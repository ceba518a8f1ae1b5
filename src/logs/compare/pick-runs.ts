/** The runs that `FILE` or `FILE#PATTERN` stands for. */

import { existsSync } from "node:fs";
import { basename, resolve, sep } from "node:path";
import { InputError } from "../../core/errors";
import { isFolder } from "../../files/read";
import { mapSides } from "../../stats/sides";
import type { Sides } from "../../stats/types";
import type { Log, LogRun, LogSeries, ReadLogOptions } from "../log";
import { checkLimit, listNames, quote, refusal } from "../messages";
import { byName, differInWords, matching } from "../names";
import { readRequested } from "../read";

export interface Picked {
  log: Log;
  run: LogRun;
  /** The runs without a result that were named with it. */
  lost?: LogRun[];
}

/** A path that exists is never split, as file names may have `#` in them. */
function splitPattern(argument: string): { file: string; pattern?: string } {
  for (let at = argument.length; at > 0; at = argument.lastIndexOf("#", at - 1)) {
    const file = argument.slice(0, at);
    if (existsSync(file)) return { file, pattern: file === argument ? undefined : argument.slice(at + 1) };
  }
  return { file: argument };
}

/** Each run has a seed of its own, or a name that differs only in a closing count, as `version_3` does. */
function isSeedsOfOneArm({ runs }: Log): boolean {
  const stems = runs.map(({ name }) => /^(.*?(?:seed|run|version|\bs|_s)[-_ =]?)\d+$/i.exec(name ?? "")?.[1]);
  const keys = new Set(runs.flatMap(({ pairKey }) => pairKey ?? []));
  return keys.size === runs.length || (keys.size === 0 && stems.every((stem) => stem && stem === stems[0]));
}

/** What a restart at the first step is as likely to be as another seed. */
const RESTARTS: Record<string, string> = { tqdm: "epochs", nanochat: "stages", fastai: "stages" };

/** `adamw` of `adamw_s3`, `adamw seed=3` or `adamw/version_3`. */
const armOf = ({ arm, name }: LogRun) =>
  arm ?? name?.replace(/\/runs\/[^/]+$/, "").replace(/([-_ /]+(seed|run|version|s)?|seed)[-_ =]?\d+$/i, "");

/** By `RUN - METRIC`, or a pattern for that. */
export function withFullName(series: LogSeries[], pattern: string): LogSeries[] {
  const names = series.map(({ name }) => name);
  const found = new Set(matching(names, pattern));
  return series.filter(({ name }) => found.has(name));
}

function pickFrom(log: Log, pattern: string | undefined, metric: string | undefined): LogRun[] {
  const names = log.runs.flatMap((run) => run.name ?? []);
  const pick = (pattern: unknown) => quote(`${basename(log.file)}#${pattern}`);
  if (pattern !== undefined) {
    const found = new Set(matching(names, pattern));
    const named = log.runs.filter(({ name }) => pattern === "*" || found.has(name ?? ""));
    const runs = named.length > 0 ? named : log.runs.filter((run) => armOf(run) === pattern);
    // In the order of their names, so that `--paired` matches seed with seed.
    if (runs.length > 0) return runs.toSorted((a, b) => byName(a.name ?? "", b.name ?? ""));
    const cure = names.length > 0 ? `Its runs:${listNames(names)}` : "It is one run: leave the pattern out.";
    throw refusal(log, `no run is named like ${quote(pattern)}. ${cure}`);
  }
  if (log.runs.length > 1 && RESTARTS[log.format]) {
    throw new InputError(
      `${log.file} has ${log.runs.length} passes from the first step. If they are ${RESTARTS[log.format]} of one run, pick one, as ${pick(names.at(-1))} picks the last. If they are separate runs, write ${pick("*")}.`,
    );
  }
  // Final losses labelled seed0, seed1 are one arm's; those labelled adam_s0, lion_s0 are not.
  const isList = log.runs.every(({ series }) => series.every(({ steps }) => steps.length === 1));
  if (log.runs.length === 1 || ((isList || isSeedsOfOneArm(log)) && !differInWords(names))) return log.runs;
  if (isFolder(log.file) && log.format === "wandb" && isSeedsOfOneArm(log)) return log.runs;
  const named = metric?.includes(" - ") ? log.runs.filter((run) => withFullName(run.series, metric)[0]) : [];
  if (named.length > 0) return named;
  throw new InputError(
    `${log.file} has ${log.runs.length} runs. Pick some as ${pick("PATTERN")}, where * stands for any text, so that #* takes all:${listNames(names)}`,
  );
}

/** Picks each side's runs, reading a file once however often it is named. */
export function pickRuns(sides: Sides<string[]>, options: Sides<ReadLogOptions>): Sides<Picked[]> {
  const logs = new Map<string, Log>();
  return mapSides(sides, (side, name) => {
    const { metric, x, pattern: regex } = options[name];
    checkLimit("The files given", side.length, "runs");
    const picked = new Map<LogRun, Picked>();
    for (const { file, pattern } of side.map(splitPattern)) {
      const key = `${resolve(file)}\n${metric}\n${x}`;
      const log = logs.get(key) ?? readRequested({ file, metric, x, pattern: regex, notes: [] });
      logs.set(key, log);
      const isNamed = (run: LogRun) =>
        !pattern || armOf(run) === pattern || matching([run.name ?? ""], pattern).length > 0;
      const lost = log.lost?.filter(isNamed);
      for (const run of pickFrom(log, pattern, metric)) {
        const cure = "A run counts once: remove one.";
        if (picked.has(run))
          throw new InputError(`${describe({ log, run })} is given twice on one side. ${cure}`);
        checkLimit("The files given", picked.set(run, { log, run, lost }).size, "runs");
      }
    }
    return [...picked.values()];
  });
}

export const describe = ({ log, run }: Picked) => (run.name === null ? log.file : `${log.file}#${run.name}`);

/** Short names that tell the runs apart: their own, else as much of each path as it takes. */
export function labelRuns(picks: Picked[]): Map<LogRun, string> {
  const paths = [...new Map(picks.map(({ log, run }) => [run, resolve(log.file).split(sep)]))];
  const deepest = Math.max(...paths.map(([, path]) => path.length));
  // The runs of a plain list, and those that follow each other, have only numbers for names.
  const isNumbered = picks.some(({ log, run }) => log.axis === "final" || /^\d+$/.test(run.name ?? ""));
  for (let depth = isNumbered ? 1 : 0; ; depth++) {
    const labels = paths.map(([{ name }, path]) => {
      const file = path.slice(-Math.max(depth, 1)).join("/");
      return name === null ? file : depth === 0 ? name : `${file}#${name}`;
    });
    const distinct = new Set(labels).size === labels.length;
    if (distinct || depth >= deepest)
      return new Map(paths.map(([run], at) => [run, `${labels[at]}${distinct ? "" : ` (${at + 1})`}`]));
  }
}
