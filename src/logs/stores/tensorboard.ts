/** Which event files make one run. TensorBoard shows each folder as a run, but writers spread one over several. */

import { readdirSync } from "node:fs";
import { basename, dirname, relative, sep } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { isFolder } from "../../files/read";
import { groupBy } from "../log";
import { checkLimit } from "../messages";
import { byName } from "../names";
import { readEventFile, type Session } from "./event-file";
import { bySeed, type Draft, draft, metricsOf, type Reading, seedOf, stepsOf } from "./reading";

const SPLIT_FOLDER = /^(?:train|training|val|valid|validation|eval|evaluation|test)$/i;
/** The Trainer, like a bare `SummaryWriter`, makes one at each start. */
const DATED_FOLDER = /^[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d_/;

interface Folder extends Draft {
  /** Just what `add_hparams` writes: settings, and one value for each metric. */
  isSummary?: boolean;
}

/** `sessions` are in the order in which they were opened. */
function joinSessions(name: string, sessions: Session[], reading: Reading): Folder {
  const run = draft(name);
  // Processes that write at once are ranks.
  const ranks = sessions.map(
    ({ opened }, at) => sessions.slice(0, at).filter(({ closed }) => closed > opened).length,
  );
  for (const [at, session] of sessions.entries()) {
    const restarts = sessions.slice(at + 1).filter(({ opened }) => opened >= session.closed);
    const first = run.table.length;
    run.table.append(session.table, Math.min(...restarts.map(({ purgeStep }) => purgeStep)));
    if (run.table.length < first + session.table.length)
      reading.note("Dropped the values that a restart purged (purge_step) in", name);
    if (ranks.some(Boolean) && first < run.table.length)
      run.table.column("_rank").add(first, ranks[at] as number);
    run.settings = new Map([...run.settings, ...session.settings]);
  }
  const isSummary =
    sessions.every(({ hasHParams }) => hasHParams) && metricsOf(run).every(({ length }) => length === 1);
  return { ...run, isSummary };
}

/** A folder is one run, unless its files record different seeds. */
function readFolder(name: string, paths: string[], reading: Reading): Folder[] {
  const sessions = paths.flatMap((path) => readEventFile(path, reading)).sort((a, b) => a.opened - b.opened);
  return [...bySeed(sessions)].map(([seed, own]) => ({
    ...joinSessions(name, own, reading),
    id: `seed ${seed}`,
  }));
}

/** `add_scalars(TAG, {KEY: value})` writes TAG in the subfolder TAG_KEY (PyTorch) or TAG/KEY (tensorboardX). */
function groupedName(folder: Folder, subfolder: string): string | undefined {
  const [tag, ...others] = metricsOf(folder).map(({ name }) => name);
  if (tag === undefined || others.length > 0) return undefined;
  const path = subfolder.replaceAll(sep, "/");
  const isGrouped = path.startsWith(`${tag.replaceAll("/", "_")}_`) || path.startsWith(`${tag}/`);
  return isGrouped ? `${tag}/${path.slice(tag.length + 1)}` : undefined;
}

function absorb(run: Draft, part: Draft, rename?: (tag: string) => string): void {
  run.settings = new Map([...part.settings, ...run.settings]);
  run.table.append(part.table, undefined, rename);
}

/** A dated folder that starts later in training than the last one with its seed resumes that. */
function joinResumes(runs: Map<string, Folder[]>, reading: Reading): void {
  const dated = [...runs].flatMap(([dir, [run]]) =>
    run && DATED_FOLDER.test(basename(dir)) ? { dir, run } : [],
  );
  const latest = new Map<string, Folder>();
  for (const { dir, run } of dated.sort((a, b) => a.run.table.lines.at(0) - b.run.table.lines.at(0))) {
    const key = `${dirname(dir)} ${seedOf(run.settings)}`;
    const [earlier, [first = 0, second = first]] = [latest.get(key), new Set(stepsOf(run))];
    // A new run logs its first step within one interval.
    if (earlier && first > Math.max(stepsOf(earlier)[0] ?? 0, second - first)) {
      absorb(earlier, run);
      runs.delete(dir);
      reading.note("Read as resuming the run before", run.name);
    } else if (run.table.length > 0) latest.set(key, run);
  }
}

/** Runs are named by their path in the folder that was named, or that holds the file. */
export function readTensorBoard(files: string[], reading: Reading): Draft[] {
  const root = isFolder(reading.root) ? reading.root : dirname(reading.root);
  for (const name of root === reading.root ? [] : readdirSync(root))
    if (/^[^.].*tfevents/.test(name) && name !== basename(reading.root))
      reading.note("Name the folder to read the event files beside this one too", name);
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
      if (!runs.has(parent)) runs.set(parent, [draft(nameOf(parent))]);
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
    checkLimit(root, runs.size, "runs");
  }

  for (const [parent, inside] of groupBy(summaries, ([dir]) => dirname(dir))) {
    const run = soleRun(parent) as Folder;
    // One writer can record a whole sweep, with a call of add_hparams for each run.
    const isSweep = inside.some(([, { settings }]) => !isDeepStrictEqual(settings, inside[0]?.[1].settings));
    const curves = metricsOf(run).map(({ name }) => name);
    for (const [dir, summary] of inside) {
      if (isSweep) runs.set(dir, [summary]);
      else {
        for (const tag of curves.filter((curve) => summary.table.columns.delete(curve)))
          reading.note("Left out the value that add_hparams repeats at step 0 for", tag);
        absorb(run, summary);
      }
    }
  }
  joinResumes(runs, reading);
  return [...runs.values()].flat().sort((a, b) => byName(a.name, b.name));
}
