/** Experiment trackers' own files: TensorBoard, W&B, MLflow and Trackio. */

import { readdirSync, realpathSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { orNull } from "../../core/errors";
import { pairKey } from "../../core/tasks";
import { isFile, isFolder, unreadable } from "../../files/read";
import { groupBy, joinReadings, type Request } from "../log";
import { checkLimit, listNames, refusal } from "../messages";
import { about } from "../names";
import { readRows } from "../tables/read";
import { headOf } from "./binary";
import { isEventFile } from "./event-file";
import { isMetricFile, isRunFolder, readMlflowDatabases, readMlflowFiles, runAbove } from "./mlflow";
import { type Draft, metricsOf, Reading, seedOf, stepsOf } from "./reading";
import { isDatabase, trackerOf } from "./sqlite";
import { readTensorBoard } from "./tensorboard";
import { isFragment, readTrackio } from "./trackio";
import { isWandbFile, readWandb } from "./wandb";

/** Trainers often report to several trackers at once, so of a folder's stores only the first kind is read. */
const READERS = {
  tensorboard: readTensorBoard,
  wandb: readWandb,
  "mlflow database": readMlflowDatabases,
  mlflow: readMlflowFiles,
  trackio: readTrackio,
};

type Kind = keyof typeof READERS;
type Search = Generator<{ kind: Kind; path: string }, void, undefined>;

const STORE_FILE = /tfevents|\.(wandb|db|sqlite3?)$|^\d{8}\.jsonl$/;

/** A file that the user names is told by its content; in a folder, by its name as well. */
function kindOf(file: string): Kind | null {
  const head = headOf(file);
  if (isDatabase(head)) return trackerOf(file);
  if (isEventFile(head)) return "tensorboard";
  return isWandbFile(head) ? "wandb" : isFragment(head) ? "trackio" : null;
}

/** Hidden folders include MLflow's `.trash`. */
const SKIPPED = /^(?:\.|node_modules$|site-packages$)/;

function* findInFolder(root: string, reading: Reading): Search {
  const seen = new Set<string>();
  const links: string[] = [];
  let entries = 0;

  function* visit(path: string, isDirectory: boolean): Search {
    const real = (isDirectory || (STORE_FILE.test(basename(path)) && isFile(path))) && realpathSync(path);
    if (!real || seen.has(real)) return;
    seen.add(real);
    if (!isDirectory) {
      const kind = kindOf(path);
      if (kind) return yield { kind, path };
      return reading.noteFile("Left out, as they are empty, unreadable or not what their names say", path);
    }
    const list = () => readdirSync(path, { withFileTypes: true }).filter(({ name }) => !SKIPPED.test(name));
    const inside = path === root ? list() : orNull(list);
    if (!inside) return reading.noteFile("Could not be opened", path);
    entries += inside.length;
    checkLimit(root, entries, "files");
    // The folder of an MLflow or W&B run may hold copies of other logs, as artifacts.
    if (inside.some((entry) => entry.name === "meta.yaml") && isRunFolder(path))
      return yield { kind: "mlflow", path };
    const isWandbRun = inside.some((entry) => /^run-.*\.wandb$/.test(entry.name));
    for (const entry of inside.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      if (isWandbRun && entry.name === "files") continue;
      if (entry.isSymbolicLink()) links.push(join(path, entry.name));
      else yield* visit(join(path, entry.name), entry.isDirectory());
    }
  }

  yield* visit(root, true);
  // Last, so that a link such as `latest-run` neither repeats a run nor names it.
  for (const link of links) yield* visit(link, isFolder(link));
}

function* findStores(reading: Reading): Search {
  const path = reading.root;
  if (runAbove(path) && (isFolder(path) || isFile(path))) yield { kind: "mlflow", path };
  else if (isFolder(path)) yield* findInFolder(path, reading);
  else if (isFile(path)) {
    const kind = kindOf(path) ?? (isMetricFile(headOf(path)) && "mlflow");
    if (kind) yield { kind, path };
  }
}

/** Whether this file is a store, or this folder holds one at any depth. One that cannot be opened counts. */
export const isStore = (path: string) => orNull(() => !findStores(new Reading(path)).next().done) ?? true;

/** Each has a name of its own and at least one point. */
function toRuns(drafts: Draft[], reading: Reading): (Draft & { seed: number | null })[] {
  const filled = drafts.filter((run) => metricsOf(run).length > 0);
  for (const run of drafts)
    if (!filled.includes(run)) reading.note("Left out, as they have no metrics", run.name);
  const hasGroups = new Set(filled.map(({ group }) => group)).size > 1;
  for (const run of filled) if (hasGroups && run.group) run.name = `${run.group}/${run.name}`;
  for (const byId of [true, false]) {
    for (const alike of groupBy(filled, ({ name }) => name).values())
      for (const [at, run] of alike.entries())
        if (alike.length > 1) run.name += ` (${(byId && run.id) || at + 1})`;
  }
  return filled.map((run) => ({ ...run, seed: seedOf(run.settings, reading) }));
}

/** Every run in a store, or in the stores under a folder. Throws an InputError that names the cause. */
export function readStore(path: string) {
  const reading = new Reading(path);
  try {
    statSync(reading.root);
    const found = [...findStores(reading)];
    for (const [kind, read] of Object.entries(READERS)) {
      const paths = found.flatMap((one) => (one.kind === kind ? one.path : []));
      const runs = paths.length > 0 ? toRuns(read(paths, reading), reading) : [];
      if (runs.length === 0) continue;
      const format = kind.split(" ")[0] as string;
      for (const other of found.filter((one) => one.kind !== kind))
        reading.noteFile(`Only the ${format} store was read. Name these to read them`, other.path);
      return { format, runs, notes: reading.notes };
    }
    const cause = found[0]
      ? "no run has logged a number. Check that the runs got as far as their first metric."
      : "no TensorBoard, W&B, MLflow or Trackio store was found. Name one, or a folder that holds one.";
    throw refusal({ file: path }, [cause, ...reading.notes].join("\n  "));
  } catch (error) {
    throw unreadable((error as NodeJS.ErrnoException).path ?? path, error);
  }
}

/** W&B and Trackio count the calls of `log` unless they are given a step. Keras gives TensorBoard the epoch. */
function ownStepOf(run: Draft, format: string) {
  const countsCalls = stepsOf(run).every((step, row, all) => step <= (all[row - 1] ?? step) + 1);
  if (countsCalls && (format === "wandb" || format === "trackio")) return undefined;
  const isKeras = metricsOf(run).some(({ name }) => /\/epoch_loss$/.test(name));
  return { name: "_step", x: isKeras && format === "tensorboard" ? "epoch" : "step" };
}

/** A tracker's store, put through the same rules as text. */
export function readTracked(request: Request) {
  const { format, runs, notes } = readStore(request.file);
  request.notes.push(...notes);
  const parts = runs.map((run) => {
    const isListed = (name: string) => about(name).isMetric && !about(name).isExtreme;
    const cure = () => "Log each value under its own name or step.";
    Object.assign(run.table.traits, { format, step: ownStepOf(run, format), isListed, cure });
    const read = (own: string[]) => readRows({ ...request, notes: own }, run.table);
    return { name: run.name, pairKey: run.seed === null ? undefined : pairKey(run.seed), read };
  });
  const reading = joinReadings(request, parts);
  if (reading.runs.length > 0) return reading;
  const others = listNames(reading.others ?? []);
  throw refusal(request, `no series is named as a loss. Give one as --metric:${others}`);
}
