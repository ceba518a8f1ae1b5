/** The one place that decides which columns give the step, name the runs and hold the metrics, or asks. */

import { count, min, quantile } from "d3-array";
import { pairKey } from "../../core/tasks";
import type { Request } from "../log";
import { checkLimit, listNames, MAX_RUNS, refusal } from "../messages";
import { about, baseName, differInWords, isSummaryLabel, seedInLabel, spoken } from "../names";
import { parseLone } from "../numbers";
import { askedColumn, countAcrossEpochs, countRows, countsIn, findSteps, type Steps } from "./steps";
import { Column, type Table } from "./table";

const RUN_NAME = /^((run|experiment|exp|trial)( ?(name|id|uuid))?|arm|optimi[sz]er|variant|method|fold)$/;
const SEED_NAME = /^((config|params?|hparams|args) )?(init |data |random )?seed$/;
/** Beside steps, these might be a checkpoint's. */
const LOOSE_RUN_NAME = /^(name|id|label|model|config)$/;
const METRIC_NAME = /^(metric|tag|key|variable|metric name|series)$/;

/** One rank of one run. */
export interface Sheet {
  /** Empty for a table's only run. Rows of final values may share a name. */
  name: string;
  pairKey?: string;
  /** The step of its last row. */
  end?: number;
}

export interface Layout extends Steps {
  sheets: Sheet[];
  /** For each row, its place in `sheets`. */
  sheetOf: Uint32Array;
  metrics: Column[];
}

const isNamed = (pattern: RegExp) => (column: Column) => pattern.test(spoken(column.name));
const isScore = (name: string) => about(name).isMetric || about(name).isUnnamed;
const varies = (column: Column) => column.labels().length > 1;
const isMinutes = (column: Column) => /^\d\d:\d\d$/.test(`${column.cell(0)}`);
/** No number, gap, date or time of day. */
const isWord = (cell: string) => /\p{L}/u.test(cell) && !/^[-+.\de]+$|\d:\d\d|^n\/?an?$/i.test(cell);

/** Turns `step,tag,value` and `step,split,loss` into a column for each series. */
function widen(table: Table): void {
  const all = table.filled();
  const texts = all.filter((column) => !column.isNumeric);
  const value = all.find(isNamed(/^(metric )?value$/));
  const tags = texts.filter((column) => !isNamed(RUN_NAME)(column) && column.labels().some(isScore));
  const isSplit = (column: Column) =>
    column.labels().filter((label) => about(label).isSplit).length > column.labels().length / 2;
  const tag = value && (texts.find(isNamed(METRIC_NAME)) ?? tags.find((column) => !isSplit(column)));
  const split = texts.find((column) => column !== tag && isSplit(column));
  const spread = all.filter((column) => (tag && column === value) || (split && isScore(column.name)));
  const [names, splits] = [tag, split].map((column) => column && table.cells(column));
  for (const column of [tag, split, ...spread]) if (column) table.columns.delete(column.name);
  for (const column of spread) {
    for (const [at, row] of column.rows.toArray().entries()) {
      const own = (column === value && names?.[row]) || column.name;
      const takesSplit = splits && isScore(own) && !(tag && about(own).split !== "unknown");
      const wide = table.column(takesSplit ? `${splits[row]} ${own}`.trim() : own);
      wide.add(row, column.cell(at));
      wide.hasBlanks = column.hasBlanks;
    }
  }
}

/** For each row, its cells in these columns as one text. */
function keysOf(table: Table, columns: Column[]): string[] {
  const [first = Array(table.length).fill(""), ...more] = columns.map((one) => table.cells(one, true));
  return more.reduce((keys, cells) => keys.map((key, row) => `${key}\n${cells[row]}`), first);
}

/** `named`, with as many columns of text as it takes to give each row a name of its own; undefined if that fails. */
function findRowNames(table: Table, named: Column[], [text, ...more]: Column[]): Column[] | undefined {
  if (table.length > 2 * MAX_RUNS) return undefined;
  if (named.length > 0 && new Set(keysOf(table, named)).size === table.length) return named;
  return text && findRowNames(table, [...named, text], more);
}

/**
 * Repeated steps are other runs where a column tells the rows apart, as `lr` does in a sweep. Such a column has few
 * values, and each starts at the same step.
 */
function addSettings(table: Table, runs: Column[], others: Column[], steps: Float64Array): void {
  const weight = (column: Column) => column.length * (isScore(column.name) ? table.length : 1);
  const [lead] = others.toSorted((a, b) => weight(b) - weight(a));
  const rows = lead ? table.rowsOf(lead) : new Uint32Array();
  const first = rows.find((row) => !Number.isNaN(steps[row])) ?? 0;
  // Other runs would go back to the first step.
  if (!rows.some((row) => row > first && Number(steps[row]) <= Number(steps[first]))) return;
  const firstRows = (keys: string[]) => {
    const found = new Map<string | undefined, number>();
    for (const row of rows) if (!found.has(keys[row]) && !Number.isNaN(steps[row])) found.set(keys[row], row);
    return [...found.values()];
  };
  for (const column of others.filter(({ name }) => !isScore(name) && !about(name).counter)) {
    const most = Math.min(MAX_RUNS, isNamed(LOOSE_RUN_NAME)(column) ? table.length : table.length / 2);
    if (!varies(column) || isMinutes(column) || column.labels().length > most) continue;
    const starts = firstRows(table.cells(column, true));
    if (new Set(starts.map((row) => steps[row])).size > 1) continue;
    // A column that changes only where another does adds nothing.
    const known = firstRows(keysOf(table, runs));
    if (starts.some((row) => !known.includes(row))) runs.push(column);
  }
}

/**
 * fastai counts its epochs anew in each call of `fit`, of which `fine_tune` makes two. Headers get edited, so one of its
 * names, or its times, are enough. Gives a column that names the stages, if any of these runs has several.
 */
function findStages(table: Table, runs: Column[], epochs: Float64Array): Column[] {
  const isSign = (column: Column) => isNamed(/\b(valid|trn) loss|error rate/)(column) || isMinutes(column);
  // Where training and validation have a row each, an epoch is repeated anyway.
  if (!table.filled().some((column) => isSign(column) && column.length > count(epochs) / 2)) return [];
  const [keys, stages, counts] = [keysOf(table, runs), new Column("stage"), new Map<string, number>()];
  const first = min(epochs);
  for (const [row, key] of keys.entries()) {
    if (epochs[row] === first) counts.set(key, (counts.get(key) ?? 0) + 1);
    // These rows are an epoch's batches.
    else if (epochs[row] === epochs[row - 1] && key === keys[row - 1]) return [];
    stages.add(row, `stage ${counts.get(key) ?? 1}`);
  }
  if (stages.labels().length === 1) return [];
  table.traits.format = "fastai";
  return [stages];
}

/** Nearly all of the first third lies above nearly all of the last, which seeds in any natural order do not. */
function fallsLikeCurve(losses: Float64Array, fewest: number): boolean {
  const third = Math.floor(losses.length / 3);
  const [early, late] = [quantile(losses.slice(0, third), 0.1), quantile(losses.slice(-third), 0.9)];
  return losses.length >= fewest && Number(early) > Number(late);
}

/** Without a step or a name, rows might be runs or epochs. */
function withoutSteps(request: Request, table: Table, areNamed: boolean): Steps {
  const names = table.filled().map(({ name }) => name);
  const isList = table.traits.format === "final-losses" || table.length === 1 || /final/i.test(names.join());
  const losses = table.filled().filter(({ name }) => about(name).isLoss);
  if (request.oneRun) return countRows(table);
  if (!areNamed && losses.some((column) => fallsLikeCurve(countsIn(table, column), isList ? 15 : 9))) {
    request.notes.push("There is no step, and the losses fall like one run's curve: its rows were counted.");
    return countRows(table);
  }
  if (areNamed || isList) return { x: "final", values: new Float64Array(table.length) };
  const cure = "Name one with --x, count the rows with --x row, or give --x none if each row is a run.";
  throw refusal(request, `there is no step column. ${cure} The columns:${listNames(names)}`);
}

/** A run's name is such as `adamw seed=3`. */
function sheetAt(row: number, runs: Column[], seeds: Column[]): Sheet {
  const ordered = seeds.toSorted((a, b) => Number(/data/i.test(a.name)) - Number(/data/i.test(b.name)));
  const [init, data] = ordered.flatMap((column) => parseLone(column.latest(row)) ?? []);
  const parts = runs.map((column) => {
    const isSetting = column.name !== "_run" && /^[-+.\de]*\d$/.test(column.latest(row));
    return (isSetting ? `${column.name.replace(/^_/, "")}=` : "") + column.latest(row);
  });
  const name = parts.join(" ").trim();
  return { name, pairKey: init === undefined ? seedInLabel(name) : pairKey(init, data) };
}

/** The steps, and the columns that name the runs. `columns` may do that. */
function findRuns(request: Request, table: Table, columns: Column[], seeds: Column[]): [Steps, Column[]] {
  const { isLogged } = table.traits;
  const named = columns.filter((column) =>
    isNamed(LOOSE_RUN_NAME)(column)
      ? differInWords(column.labels())
      : (seeds.includes(column) || isNamed(RUN_NAME)(column)) && (isLogged || varies(column)),
  );
  const others = isLogged ? [] : columns.filter((column) => !named.includes(column));
  const texts = others.filter((one) => !isScore(one.name) && one.labels().some(isWord) && varies(one));
  const isTitle = (one: Column) => one === columns[0] && differInWords(one.labels());
  const titles = texts.filter((column) => isTitle(column) || isNamed(/commit|hash/)(column));
  const rowNames = findRowNames(table, named, titles);
  const steps = request.x !== "none" && findSteps(request, table, rowNames !== undefined);
  if (!steps) {
    const unique = findRowNames(table, named, texts);
    // Rows that share a seed or a run's name are its curve.
    const areNamed = named.length > 0 && !named.some(isNamed(/run|seed/));
    const counted = withoutSteps(request, table, unique !== undefined || areNamed || request.x === "none");
    return [counted, (counted.x === "final" && unique) || named];
  }
  if (rowNames && steps.values.some((step, row, all) => step <= Number(all[row - 1])))
    return [steps, rowNames];
  addSettings(table, named, others, steps.values);
  return [steps, named];
}

export function findLayout(request: Request, table: Table): Layout {
  const { isLogged } = table.traits;
  if (!isLogged) widen(table);
  const asked = askedColumn(request, table);
  const sorting = table.filled().filter((one) => one !== asked && (!isLogged || one.name.startsWith("_")));
  const seeds = sorting.filter((column) => column.isNumeric && isNamed(SEED_NAME)(column));
  // A rank that is never 0 is LoRA's.
  const isRank = ({ name }: Column) => /^(global |local )?rank$/.test(baseName(name));
  const ranks = sorting.filter((column) => isRank(column) && (isLogged || column.labels().includes("0")));
  const unranked = sorting.filter((column) => !ranks.includes(column));
  const [{ x, values }, runs] = findRuns(request, table, unranked, seeds);
  if (x === "epoch" && !isLogged) runs.push(...findStages(table, [...runs, ...ranks], values));

  const keys = runs.length + ranks.length > 0 && x !== "final" ? keysOf(table, [...runs, ...ranks]) : [];
  const places = new Map<unknown, number>();
  const [lastRows, lengths] = [[] as number[], [] as number[]];
  const sheetOf = new Uint32Array(table.length).map((_, row) => {
    const key = x === "final" ? row : keys[row];
    const place = places.get(key) ?? places.set(key, places.size).size - 1;
    lengths[place] = (lengths[place] ?? 0) + 1;
    if (lengths[place] === 1 || !Number.isNaN(values[row])) lastRows[place] = row;
    if (x === "entry" && !isLogged) values[row] = lengths[place];
    return place;
  });
  if (ranks.length === 0) checkLimit(request.file, places.size, "runs");
  const epoch = x === "step" && sorting.find(({ name }) => about(name).counter?.x === "epoch");
  if (epoch && countAcrossEpochs(values, countsIn(table, epoch), sheetOf))
    request.notes.push("The step starts again in each epoch: it was counted on from the last one logged.");
  const sheets = lastRows.map((row) => ({ ...sheetAt(row, runs, seeds), end: values[row] }));
  for (const [at, sheet] of x === "final" ? sheets.entries() : []) {
    sheet.name ||= `run ${at + 1}`;
    if ([sheet.name, sheet.name.split(" ")[0] as string].some(isSummaryLabel)) values[at] = Number.NaN;
  }
  const taken = new Set([asked, ...runs, ...ranks, ...sorting.filter(({ name }) => isLogged || name === "")]);
  const metrics = [...table.columns.values()].filter((one) => (isLogged || one.isNumeric) && !taken.has(one));
  return { x, values, sheets, sheetOf, metrics };
}
