/** From a table to its runs and their series. */

import { basename } from "node:path";
import { max } from "d3-array";
import { count } from "../../stats/words/numbers";
import { bare, groupBy, type LogRun, nameSeries, pick, type Reading, type Request } from "../log";
import { checkLimit, listNames, quote, refusal } from "../messages";
import { about, chooseNames, isAsked, isLossName, isMetricName, seedInLabel } from "../names";
import { isMissing, parseLone, parseNumber } from "../numbers";
import { findLayout, type Sheet } from "./layout";
import { type Context, divide, type Logged, meanOverRanks, only, resolveRepeats } from "./repeats";
import { badCell, countsIn } from "./steps";
import type { Column, Table } from "./table";
import { dropClosingMean, restoreNaN } from "./trainer";

/** W&B's headers are `RUN - METRIC`. */
export function splitHeader(name: string, isLogged = false): { run?: string; metric: string } {
  const at = name.lastIndexOf(" - ");
  const run = name.slice(0, Math.max(at, 0));
  const isWhole = isLogged || !run || about(run).isSplit || /^loss$/i.test(run);
  return isWhole ? { metric: name } : { run, metric: name.slice(at + 3) };
}

/** A column's numbers, each at its row's step. A cell is read whole or not at all. */
function numbersIn(context: Context, column: Column, all: Float64Array, isStrict: boolean): Logged {
  const { table } = context;
  const [rows, values, { mark }] = [table.rowsOf(column), column.values.toArray(), column];
  const steps = rows.length === all.length ? all : pick(all, rows);
  const one = { metric: column.name, rows, values, steps };
  if (column.texts.length === 0) return one;
  return only(one, (at) => {
    const text = column.texts[at] ?? (mark === "," ? String(values[at]) : undefined);
    if (text === undefined) return true;
    const mustParse = isStrict && !Number.isNaN(one.steps[at]);
    const value = parseNumber(text, mark) ?? (mustParse ? null : parseLone(text));
    if (value === null && mustParse && !isMissing(text)) throw badCell(context, table, column, at);
    values[at] = value ?? Number.NaN;
    return value !== null;
  });
}

/** A column's points, without those that have no step. A result that never has one takes the last before it. */
function pointsIn(context: Context, column: Column, metric: string): Logged {
  const { table, layout, notes } = context;
  const declared = context.x === undefined && table.traits.stepOf?.(metric);
  const own = declared && table.columns.get(declared);
  const all = own && own.length > 0 ? countsIn(table, own) : layout.values;
  const { isMetric, isLearningRate, isGradientNorm, kind } = about(metric);
  const asked = isAsked(context, metric);
  const isStrict = isMetric || asked || !(context.metric || isLearningRate || isGradientNorm);
  const one = { ...numbersIn(context, column, all, isStrict), metric };
  const note = (text: string) => isStrict && notes.push(`${metric}: ${text}.`);
  // TensorBoard and MLflow put a value that is given no step at step 0.
  if (table.columns.has("_step") && one.steps.every((step) => step === 0) && new Set(one.values).size > 1) {
    note("logged without steps, and so numbered from 0");
    return { ...one, steps: one.steps.map((_, at) => at) };
  }
  const stepless = one.rows.filter((row) => Number.isNaN(all[row]));
  if (stepless.length === 0) return one;
  const first = table.traits.isLogged ? "" : `, the first at ${table.placeOf(stepless[0] as number)}`;
  const what = `${count(stepless.length, "value")} ${layout.x === "final" ? "of no run" : "without a step"}${first}`;
  if (stepless.length < one.rows.length || !(kind === "val" || asked || table.traits.isLogged)) {
    note(`left out ${what}`);
    return only(one, (at) => !Number.isNaN(one.steps[at]));
  }
  note(`${what}, took the last step before`);
  let last = 0;
  const carried = all.map((step) => (last = Number.isNaN(step) ? last : step));
  return { ...one, steps: pick(carried, one.rows) };
}

/** Each rank has its runs in the same order. */
function toRuns(context: Context, label: string, ranks: Logged[][]): LogRun[] {
  const [{ chosen, notes }, { x }] = [context, context.layout];
  const perRank = ranks.map((all) => resolveRepeats(context, all));
  const length = Math.max(...perRank.map((runs) => runs.length));
  return Array.from({ length }, (_, k) => {
    const name = (length > 1 ? (label ? `${label} (${k + 1})` : String(k + 1)) : label) || null;
    const logged = perRank.flatMap((runs) => runs[k] ?? []);
    const all = [...groupBy(logged, ({ metric }) => metric)].map(([metric, own]) => {
      if (own.length > 1 && chosen.has(metric))
        notes.push(`${metric}: the mean of ${own.length} ranks is used.`);
      const series = nameSeries(name, metric, own.length > 1 ? meanOverRanks(own) : own[0]);
      // Final values are from validation unless their name says otherwise.
      return x === "final" && !/train/i.test(metric) ? { ...series, kind: "val" as const } : series;
    });
    const lr = bare(all.findLast(({ metric }) => about(metric).isLearningRate));
    const series = all.filter(({ metric }) => chosen.has(metric));
    return { name, series, lr, x, divergence: restoreNaN(all, context) };
  });
}

/** Where runs stand side by side, each ends with the last cell in any of its columns: the rows below are the others'. */
function lastStepOf(columns: { column: Column }[], steps: Float64Array): number | undefined {
  const lastRow = ({ column }: { column: Column }) =>
    column.rows
      .toArray()
      .findLast((row, at) => !isMissing(`${column.cell(at)}`) && !Number.isNaN(steps[row]));
  return steps[max(columns, lastRow) ?? -1];
}

/** It has no runs if nothing in the table tells quality. */
export function readRows(request: Request, table: Table): Reading & { others: string[] } {
  dropClosingMean(request, table);
  const layout = findLayout(request, table);
  const { format, isLogged, isListed = () => false, lossUnit } = table.traits;
  const { x, sheets, sheetOf, metrics } = layout;
  const columns = metrics.map((column) => ({ column, ...splitHeader(column.name, isLogged) }));
  const names = columns.flatMap(({ column, metric }) => (column.length > 0 ? metric : []));
  const chosen = chooseNames(names, request.metric?.split(" - ").at(-1), x === "final");
  for (const name of names.filter(isListed)) chosen.add(name);
  const rate = names.findLast((name) => about(name).isLearningRate);
  const needed = new Set([...chosen, rate, names.find((name) => about(name).isGradientNorm)]);

  const context = { ...request, table, layout, chosen };
  const parts = columns.flatMap(({ column, metric, run }) => {
    const all = needed.has(metric) && pointsIn(context, column, metric);
    if (!all || all.rows.length === 0) return [];
    const sheetAt = (at: number) => sheetOf[all.rows[at] as number] as number;
    const own = sheets.length > 1 ? [...divide(all, sheetAt)] : [[0, all] as const];
    return own.map(([sheet, points]) => ({ ...points, run, sheet, hasBlanks: column.hasBlanks }));
  });
  parts.sort((a, b) => a.sheet - b.sheet);
  const byRun = groupBy(parts, ({ run, sheet }) => run ?? (x === "final" ? sheet : sheets[sheet]?.name));
  checkLimit(request.file, byRun.size, "runs");
  const byHeader = groupBy(columns, ({ run }) => run);
  const runs = [...byRun.values()].flatMap((own) => {
    const { run, sheet } = own[0];
    const { name, pairKey } = run ? { name: run, pairKey: seedInLabel(run) } : (sheets[sheet] as Sheet);
    const ranks = [...groupBy(own, (part) => part.sheet).values()];
    const notes: string[] = [];
    const built = toRuns({ ...context, notes }, name, ranks);
    const ownEnd = run && byRun.size > 1 ? lastStepOf(byHeader.get(run) ?? [], layout.values) : undefined;
    for (const { metric, steps, sheet, hasBlanks } of own) {
      const series = built.at(-1)?.series.find((one) => one.metric === metric);
      const end = ownEnd ?? sheets[sheet]?.end;
      if (series && hasBlanks && steps.at(-1) !== end) series.blankUntil = end;
    }
    request.notes.push(...notes.map((note) => (name ? `${name} - ${note}` : note)));
    return built.flatMap((one) => (one.series.length > 0 ? { ...one, pairKey } : []));
  });
  checkLimit(request.file, runs.length, "runs");
  const filled = new Set(parts.map(({ sheet }) => sheet));
  const lost = (x === "final" ? sheets : [])
    .filter(({ name, pairKey }, at) => !filled.has(at) && (name || pairKey))
    .map(({ name, pairKey }) => ({ name: name || `seed ${pairKey}`, series: [], crash: "no result" }));
  const all = new Set(columns.map(({ metric }) => metric));
  const others = [...all].filter((name) => !chosen.has(name) && !about(name).isBookkeeping);
  const axis = x === "epoch" || x === "entry" || x === "final" ? x : "step";
  return { format: x === "final" ? "final-losses" : format, axis, runs, lost, others, lossUnit };
}

export function readTable(request: Request, table: Table): Reading {
  if (table.length === 0)
    throw refusal(request, "there is a header but no rows. Check that the run logged a loss.");
  const all = [...table.columns.values()];
  const losses = request.metric === undefined ? all.filter(({ name }) => isMetricName(name)) : [];
  if (losses[0] && losses.every(({ isNumeric }) => !isNumeric)) {
    const found = losses[0].length > 0 ? `only text such as ${quote(`${losses[0].cell(0)}`)}` : "no values";
    throw refusal(request, `${quote(losses[0].name)} has ${found}. It needs plain numbers.`);
  }
  const reading = readRows(request, table);
  if (table.traits.format === "tensorboard") nameByFile(request, reading);
  if (reading.runs.length > 0) return reading;
  const cure = `Name them with --x and --metric:${listNames(all.map(({ name }) => name))}`;
  throw refusal(request, ["no row has both a step and a metric.", ...request.notes, cure].join(" "));
}

/** TensorBoard calls every series `Value`, and puts the tag in the file's name. */
function nameByFile({ file, notes }: Request, reading: Reading): void {
  const name = basename(file).replace(/(\.(csv|json))?(\.gz)?$/i, "");
  const tag = /tag-(.+)$/.exec(name)?.[1] ?? name;
  const kind = about(tag).split === "unknown" ? about(name).split : about(tag).split;
  const words = tag.split(/[-_./ ]/).filter(isMetricName);
  const metric = words.join("_") || (tag === name ? "loss" : tag);
  if (!isLossName(metric)) notes.push(`Its values were taken as ${quote(tag)}, from the file's name.`);
  for (const series of reading.runs.flatMap((run) => run.series))
    Object.assign(series, { kind, metric: isLossName(metric) ? series.metric : metric });
}
