/** What the readers of all stores share: runs in the making, their settings, notes and limits. */

import { basename, relative, resolve } from "node:path";
import { isObject } from "../../files/read";
import { distinct, list } from "../../stats/words/numbers";
import { groupBy } from "../log";
import { checkLimit, quote } from "../messages";
import { Table } from "../tables/table";

const NOT_FINITE: unknown[] = ["NaN", "Infinity", "-Infinity"];

export const CUT_SHORT = "Read up to the last whole record, as the file is cut short or still being written";
export const FAILED = "Ended in failure";

export interface Draft {
  name: string;
  /** What tells it from a run of the same name. */
  id?: string;
  /** Its experiment, project or group, which joins its name where a store has several. */
  group?: string;
  settings: Map<string, unknown>;
  /** In written order, with the tracker's own step as `_step`. */
  table: Table;
}

export const draft = (name: string): Draft => ({
  name,
  settings: new Map(),
  table: new Table({ format: "store", isLogged: true }),
});

export const metricsOf = ({ table }: Draft) => table.filled().filter(({ name }) => !name.startsWith("_"));
export const stepsOf = ({ table }: Draft) => table.column("_step").values.toArray();

export class Reading {
  /** The file or folder that was named, as an absolute path. */
  readonly root: string;
  private points = 0;
  private readonly subjects = new Map<string, Set<string>>();

  constructor(private readonly path: string) {
    this.root = resolve(path);
  }

  /** A remark is given once, with all that it was made of. */
  note(remark: string, subject: string): void {
    this.subjects.set(remark, (this.subjects.get(remark) ?? new Set()).add(subject));
  }

  /** Notes reach reports, so they hold no more of a path than lies under the one that was named. */
  noteFile(remark: string, file: string): void {
    this.note(remark, relative(this.path, file) || basename(file));
  }

  get notes(): string[] {
    return [...this.subjects].map(([remark, subjects]) => `${remark}: ${list([...subjects].map(quote))}.`);
  }

  /** Values of one step share a row. `time` orders the rows, which by default are in order. */
  add({ table }: Draft, step: number, name: string, value: unknown, time = table.length): void {
    if (name.startsWith("_")) return;
    checkLimit(this.path, ++this.points, "values");
    const [row, rows] = [table.length - 1, table.columns.get(name)?.rows];
    if (row < 0 || table.column("_step").values.at(row) !== step || rows?.at(rows.length - 1) === row)
      table.addRow(time, { _step: step });
    if (typeof value === "number" || NOT_FINITE.includes(value)) table.set(name, Number(value));
    else if (value === null) table.set(name, "");
    else this.note("Left out, as they are not single numbers", name);
  }
}

/** Nested keys are joined by dots. An object with a `_type`, such as an image or a histogram, is one leaf. */
export function leaves(key: string, value: unknown): [string, unknown][] {
  if (!isObject(value) || "_type" in value) return [[key, value]];
  return Object.entries(value).flatMap(([inner, item]) => leaves(key ? `${key}.${inner}` : inner, item));
}

/** Keys that start with an underscore are the tracker's own. */
export function addSettings({ settings }: Draft, key: string, value: unknown): void {
  for (const [name, leaf] of leaves(key, value))
    if (!name.startsWith("_") && leaf !== null && leaf !== undefined) settings.set(name, leaf);
}

const SEED_KEY = /(?:^|[./])(?:(?:random|manual|rng|global|run|train)[_-]?)?seed(?:_everything)?$/i;
/** A seed that fixes a split or an evaluation is often the same in every run. */
const NOT_THE_RUNS = /data|split|eval/i;

const isWhole = (seed: unknown) => /^"?\d+(\.0)?"?$/.test(JSON.stringify(seed));

/** `seed`, else what keys such as `training.seed` agree on. A negative seed asks for a random one. */
export function seedOf(settings: Draft["settings"], reading?: Reading): number | null {
  const keys = settings.has("seed")
    ? ["seed"]
    : [...settings.keys()].filter((key) => SEED_KEY.test(key) && !NOT_THE_RUNS.test(key));
  const written = keys.map((key) => settings.get(key)).filter(isWhole);
  const [seed, ...others] = distinct(written.map(Number).filter(Number.isSafeInteger));
  if (others.length === 0) return seed ?? null;
  for (const key of keys) reading?.note("No seed was taken where these settings disagree", key);
  return null;
}

/** The starts of one run, in order, are several runs if they record different seeds. One without has its neighbour's. */
export function bySeed<Start extends Draft>(starts: Start[]): Map<number | null, Start[]> {
  let latest = starts.map(({ settings }) => seedOf(settings)).find((seed) => seed !== null) ?? null;
  return groupBy(starts, ({ settings }) => {
    latest = seedOf(settings) ?? latest;
    return latest;
  });
}
