/** Which event files make one run. TensorBoard shows each folder as a run, but writers spread one over several. */

import { basename, dirname, relative, sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { checkRunCount } from "../limits";
import { byName } from "../names";
import { type EventFile, PURGED, readEventFile } from "./event-file";
import type { StoreSeries } from "./reading";
import { append, type Draft, keepSteps, type Reading } from "./reading";
import { seedOf } from "./settings";

const SPLIT_FOLDER = /^(?:train|training|val|valid|validation|eval|evaluation|test)$/i;

interface Folder extends Draft {
  /** Just what `add_hparams` writes: settings, and one value for each metric. */
  isSummary: boolean;
}

function sortBySteps(series: StoreSeries): void {
  const { steps, values } = series;
  const order = [...steps.keys()].sort((a, b) => (steps[a] as number) - (steps[b] as number));
  series.steps = order.map((at) => steps[at] as number);
  series.values = order.map((at) => values[at] as number);
}

/** `files` are in the order in which they were opened. */
function joinFiles(name: string, files: EventFile[], reading: Reading): Folder {
  const series: Draft["series"] = new Map();
  const writtenUntil = new Map<string, number>();
  const sideBySide = new Set<string>();
  for (const [at, file] of files.entries()) {
    const restarts = files.slice(at + 1).filter(({ opened }) => opened >= file.closed);
    const end = Math.min(...restarts.map(({ purgeStep }) => purgeStep));
    for (const one of file.series.values()) {
      if (keepSteps(one, (step) => step < end)) reading.note(PURGED, name);
      if (file.opened < (writtenUntil.get(one.name) ?? 0)) sideBySide.add(one.name);
      writtenUntil.set(one.name, file.closed);
      append(series, one);
    }
  }
  for (const tag of sideBySide) {
    sortBySteps(series.get(tag) as StoreSeries);
    reading.note("Several processes wrote the same tags at once, and were read as one run, in", name);
  }
  const isSummary =
    files.every(({ hasHParams }) => hasHParams) &&
    [...series.values()].every(({ steps }) => steps.length === 1);
  return { name, series, settings: new Map(files.flatMap(({ settings }) => [...settings])), isSummary };
}

/** A folder is one run, unless its files record different seeds. */
function readFolder(name: string, paths: string[], reading: Reading): Folder[] {
  const files = paths.map((path) => readEventFile(path, reading)).sort((a, b) => a.opened - b.opened);
  const bySeed = new Map<number | null, EventFile[]>();
  let seed = files.map(({ settings }) => seedOf(settings)).find((found) => found !== null) ?? null;
  for (const file of files) {
    seed = seedOf(file.settings) ?? seed;
    bySeed.set(seed, [...(bySeed.get(seed) ?? []), file]);
  }
  return [...bySeed].map(([own, group]) => ({ ...joinFiles(name, group, reading), id: `seed ${own}` }));
}

/** `add_scalars(TAG, {KEY: value})` writes TAG in the subfolder TAG_KEY (PyTorch) or TAG/KEY (tensorboardX). */
function groupedName({ series }: Folder, subfolder: string): string | undefined {
  const [tag, ...others] = series.keys();
  if (tag === undefined || others.length > 0) return undefined;
  const path = subfolder.replaceAll(sep, "/");
  const isGrouped = path.startsWith(`${tag.replaceAll("/", "_")}_`) || path.startsWith(`${tag}/`);
  return isGrouped ? `${tag}/${path.slice(tag.length + 1)}` : undefined;
}

function absorb(run: Draft, part: Draft, rename: (tag: string) => string): void {
  run.settings = new Map([...part.settings, ...run.settings]);
  for (const one of part.series.values()) append(run.series, { ...one, name: rename(one.name) });
}

function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** `root` is the folder that holds all of `files`. Runs are named by their path in it. */
export function readTensorBoard(files: string[], reading: Reading, root: string): Draft[] {
  const nameOf = (dir: string) => relative(root, dir).replaceAll(sep, "/") || basename(root);
  const paths = groupBy(files, dirname);
  const runs = new Map<string, Folder[]>();
  const summaries: [dir: string, summary: Folder][] = [];
  const soleRun = (dir: string) => (runs.get(dir)?.length === 1 ? runs.get(dir)?.[0] : undefined);

  /** False if the folder is a run of its own. */
  function joinParent(dir: string, folder: Folder): boolean {
    const parent = dirname(dir);
    let above = parent;
    while (above !== root && !paths.has(above)) above = dirname(above);
    const [owner, grouped] = [soleRun(above), groupedName(folder, relative(above, dir))];
    if (owner && grouped && paths.has(above)) {
      absorb(owner, folder, () => grouped);
    } else if (SPLIT_FOLDER.test(basename(dir))) {
      if (!runs.has(parent)) runs.set(parent, [joinFiles(nameOf(parent), [], reading)]);
      const run = soleRun(parent);
      if (!run) return false;
      absorb(run, folder, (tag) => (tag.startsWith(`${basename(dir)}/`) ? tag : `${basename(dir)}/${tag}`));
    } else if (folder.isSummary && soleRun(parent)) {
      summaries.push([dir, folder]);
    } else return false;
    return true;
  }

  // A folder sorts before those inside it.
  for (const dir of [...paths.keys()].sort()) {
    const folders = readFolder(nameOf(dir), paths.get(dir) as string[], reading);
    if (dir === root || folders.length > 1 || !joinParent(dir, folders[0] as Folder)) runs.set(dir, folders);
    checkRunCount(root, runs.size);
  }

  for (const [parent, inside] of groupBy(summaries, ([dir]) => dirname(dir))) {
    const run = soleRun(parent) as Folder;
    // One writer can record a whole sweep, with a call of add_hparams for each run.
    const isSweep = inside.some(([, { settings }]) => !isDeepStrictEqual(settings, inside[0]?.[1].settings));
    const curves = [...run.series.keys()];
    for (const [dir, summary] of inside) {
      if (isSweep) runs.set(dir, [summary]);
      else {
        for (const tag of curves.filter((curve) => summary.series.delete(curve))) {
          reading.note("Left out the value that add_hparams repeats at step 0 for", tag);
        }
        absorb(run, summary, (tag) => tag);
      }
    }
  }
  return [...runs.values()].flat().sort((a, b) => byName(a.name, b.name));
}
