/** Experiment trackers' own files: TensorBoard, W&B, MLflow and Trackio. */

import { readdirSync, statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { InputError } from "../../core/errors";
import { unreadable } from "../../files/faults";
import { isFolder } from "../../files/places";
import { checkRunCount } from "../limits";
import { type Found, findStores } from "./find";
import { readMlflowDatabase, readMlflowFiles } from "./mlflow";
import { type Draft, Reading, type Setting, type StoreSeries } from "./reading";
import { seedOf } from "./settings";
import { trackerOf, withDatabase } from "./sqlite";
import { readTensorBoard } from "./tensorboard";
import { readTrackio } from "./trackio";
import { readWandb } from "./wandb";

interface StoreRun {
  /** The store's own name for the run, else its folder's. No two runs of a reading share one. */
  name: string;
  /** Null if the settings give none. */
  seed: number | null;
  /** Hyperparameters, with nested keys joined by dots. */
  settings: Record<string, Setting>;
  series: StoreSeries[];
}

export interface Store {
  format: "tensorboard" | "wandb" | "mlflow" | "trackio";
  /** At least one, each with at least one point. */
  runs: StoreRun[];
  /** All that was skipped, mended or assumed in reading. */
  notes: string[];
}

/** A database that cannot be opened counts, so that reading it says why. */
function mayBeTrackers(database: string): boolean {
  try {
    return trackerOf(database) !== null;
  } catch {
    return true;
  }
}

/** Whether this file is a store, or this folder holds one at any depth. False for a path that cannot be read. */
export function isStore(path: string): boolean {
  try {
    for (const found of findStores(resolve(path), new Reading(path))) {
      if (found.kind !== "database" || !isFolder(path) || mayBeTrackers(found.path)) return true;
    }
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  return false;
}

interface Reader {
  format: Store["format"];
  takes: (found: Found) => boolean;
  read: (paths: string[], reading: Reading, named: string) => Draft[];
}

/** Trainers often report to several trackers at once, so of a folder's stores only the first kind is read. */
const READERS: Reader[] = [
  { format: "tensorboard", takes: ({ kind }) => kind === "events", read: readEvents },
  { format: "wandb", takes: ({ kind }) => kind === "wandb", read: readWandb },
  {
    format: "mlflow",
    takes: ({ kind, path }) => kind === "database" && trackerOf(path) === "mlflow",
    read: (files, reading) =>
      files.flatMap((file) => withDatabase(file, (open) => readMlflowDatabase(open, reading))),
  },
  { format: "mlflow", takes: ({ kind }) => kind === "mlflow", read: readMlflowFiles },
  {
    format: "trackio",
    takes: ({ kind, path }) => kind === "database" && trackerOf(path) === "trackio",
    read: (files, reading) =>
      files.flatMap((file) => withDatabase(file, (open) => readTrackio(open, file, reading))),
  },
];

function readEvents(files: string[], reading: Reading, named: string): Draft[] {
  if (isFolder(named)) return readTensorBoard(files, reading, named);
  for (const name of readdirSync(dirname(named))) {
    if (/^[^.].*tfevents/.test(name) && name !== basename(named)) {
      reading.note("Name the folder to read the event files beside this one too", name);
    }
  }
  return readTensorBoard(files, reading, dirname(named));
}

/** TensorBoard and MLflow put a value that is given no step at step 0. */
function withSteps(series: StoreSeries, reading: Reading): StoreSeries {
  const { name, steps, values } = series;
  if (steps.some((step) => step !== 0) || new Set(values).size === 1) return series;
  reading.note("Logged without steps, and so numbered from 0", name);
  return { name, steps: [...steps.keys()], values };
}

function nameRuns(drafts: Draft[]): string[] {
  const hasGroups = new Set(drafts.map(({ group }) => group)).size > 1;
  let names = drafts.map(({ name, group }) => (hasGroups && group ? `${group}/${name}` : name));
  for (const mark of [(at: number) => drafts[at]?.id ?? at + 1, (at: number) => at + 1]) {
    const counts = new Map<string, number>();
    for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
    names = names.map((name, at) => (counts.get(name) === 1 ? name : `${name} (${mark(at)})`));
  }
  return names;
}

function toRuns(drafts: Draft[], reading: Reading): StoreRun[] {
  const filled = drafts.filter(({ name, series }) => {
    for (const [key, { steps }] of series) if (steps.length === 0) series.delete(key);
    if (series.size === 0) reading.note("Left out, as they have no metrics", name);
    return series.size > 0;
  });
  const names = nameRuns(filled);
  return filled.map(({ settings, series }, at) => ({
    name: names[at] as string,
    seed: seedOf(settings, reading),
    settings: Object.fromEntries(settings),
    series: [...series.values()].map((one) => withSteps(one, reading)),
  }));
}

/** Every run in a store, or in the stores under a folder. Throws an InputError that names the cause. */
export function readStore(path: string): Store {
  const [named, reading] = [resolve(path), new Reading(path)];
  try {
    statSync(named);
    let left = [...findStores(named, reading)];
    let isKnown = false;
    for (const { format, takes, read } of READERS) {
      const taken = new Set(left.filter(takes));
      if (taken.size === 0) continue;
      isKnown = true;
      left = left.filter((found) => !taken.has(found));
      const paths = [...taken].map((found) => found.path);
      const runs = toRuns(read(paths, reading, named), reading);
      if (runs.length === 0) continue;
      checkRunCount(path, runs.length);
      for (const other of left)
        reading.noteFile(`Only the ${format} store was read. Name these to read them`, other.path);
      return { format, runs, notes: reading.notes };
    }
    const cause = isKnown
      ? "no run has logged a number. Check that the runs got as far as their first metric."
      : "no TensorBoard, W&B, MLflow or Trackio store was found. Name one, or a folder that holds one.";
    throw new InputError([`${path}: ${cause}`, ...reading.notes].join("\n  "));
  } catch (error) {
    throw unreadable((error as NodeJS.ErrnoException).path ?? path, error);
  }
}
