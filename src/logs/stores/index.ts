/** Experiment trackers' own files: TensorBoard, W&B, MLflow and Trackio. */

import { statSync } from "node:fs";
import { orNull } from "../../core/errors";
import { pairKey } from "../../core/tasks";
import { unreadable } from "../../files/faults";
import { listNames, refusal } from "../messages";
import { about } from "../names";
import { groupBy, joinReadings } from "../series";
import { readRows } from "../tables/read";
import type { Request } from "../types";
import { findStores, READERS } from "./find";
import { type Draft, metricsOf, Reading, seedOf, stepsOf } from "./reading";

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
