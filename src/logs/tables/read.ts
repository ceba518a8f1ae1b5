/** From a table to its runs and their series. */

import { NO_POINTS } from "../../core/results";
import { count } from "../../stats/words/numbers";
import { checkLimit } from "../limits";
import { listNames, quote, refusal } from "../messages";
import { about, chooseNames, isAsked, isMetricName, seedInLabel } from "../names";
import { isMissing, parseLone, parseNumber } from "../numbers";
import { groupBy, nameSeries, pick } from "../series";
import type { LogRun, Reading, Request } from "../types";
import { findLayout, type Layout, type Sheet } from "./layout";
import { type Context, type Logged, meanOverRanks, only, resolveRepeats, take } from "./repeats";
import { badCell, countsIn } from "./steps";
import type { Column, Table } from "./table";
import { dropClosingMean, restoreNaN } from "./trainer";

/** W&B's headers are `RUN - METRIC`. */
export function splitHeader(name: string): { run?: string; metric: string } {
  const at = name.lastIndexOf(" - ");
  const run = name.slice(0, Math.max(at, 0));
  return !run || about(run).isSplit || /^loss$/i.test(run)
    ? { metric: name }
    : { run, metric: name.slice(at + 3) };
}

/** A column's numbers, each at its row's step. A cell is read whole or not at all. */
function numbersIn(
  request: Request,
  table: Table,
  column: Column,
  all: Float64Array,
  isStrict: boolean,
): Logged {
  const [rows, values, { mark }] = [table.rowsOf(column), column.values.toArray(), column];
  const one = {
    metric: column.name,
    rows,
    values,
    steps: rows.length === all.length ? all : pick(all, rows),
  };
  if (column.texts.length === 0) return one;
  return only(one, (at) => {
    const text = column.texts[at] ?? (mark === "," ? String(values[at]) : undefined);
    if (text === undefined) return true;
    const mustParse = isStrict && !Number.isNaN(one.steps[at]);
    const value = parseNumber(text, mark) ?? (mustParse ? null : parseLone(text));
    if (value === null && mustParse && !isMissing(text)) throw badCell(request, table, column, at);
    values[at] = value ?? Number.NaN;
    return value !== null;
  });
}

/** A column's points, without those that have no step. A result that never has one takes the last before it. */
function pointsIn(request: Request, table: Table, layout: Layout, column: Column, metric: string): Logged {
  const declared = request.x === undefined && table.traits.stepOf?.(metric);
  const own = declared && table.columns.get(declared);
  const all = own && own.length > 0 ? countsIn(table, own) : layout.values;
  const { isMetric, isLearningRate, isGradientNorm, kind } = about(metric);
  const isStrict =
    isMetric || isAsked(request, metric) || !(request.metric || isLearningRate || isGradientNorm);
  const one = { ...numbersIn(request, table, column, all, isStrict), metric };
  const note = (text: string) => isStrict && request.notes.push(`${metric}: ${text}.`);
  // TensorBoard and MLflow put a value that is given no step at step 0.
  if (table.columns.has("_step") && one.steps.every((step) => step === 0) && new Set(one.values).size > 1) {
    note("logged without steps, and so numbered from 0");
    return { ...one, steps: one.steps.map((_, at) => at) };
  }
  const stepless = one.rows.filter((row) => Number.isNaN(all[row]));
  if (stepless.length === 0) return one;
  const first = table.traits.isLogged ? "" : `, the first at ${table.placeOf(stepless[0] as number)}`;
  const what = `${count(stepless.length, "value")} ${layout.x === "final" ? "of no run" : "without a step"}${first}`;
  if (
    stepless.length < one.rows.length ||
    !(kind === "val" || isAsked(request, metric) || table.traits.isLogged)
  ) {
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
  const { chosen, notes, x } = context;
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
    const { steps, values } = all.findLast(({ metric }) => about(metric).isLearningRate) ?? NO_POINTS;
    const series = all.filter(({ metric }) => chosen.has(metric));
    return { name, series, lr: { steps, values }, x, divergence: restoreNaN(all, context) };
  });
}

/** It has no runs if nothing in the table tells quality. */
export function readRows(request: Request, table: Table): Reading & { others: string[] } {
  const { format, isLogged, isListed = () => false, lossUnit } = table.traits;
  dropClosingMean(request, table);
  const layout = findLayout(request, table);
  const { x, sheets, sheetOf, metrics } = layout;
  const columns = metrics.map((one) => ({
    one,
    ...(isLogged ? { metric: one.name } : splitHeader(one.name)),
  }));
  const names = columns.flatMap(({ one, metric }) => (one.length > 0 ? metric : []));
  const chosen = chooseNames(names, request.metric?.split(" - ").at(-1), x === "final");
  for (const name of names.filter(isListed)) chosen.add(name);
  const aids = [
    names.findLast((name) => about(name).isLearningRate),
    names.find((name) => about(name).isGradientNorm),
  ];

  const parts = columns.flatMap(({ one, metric, run }) => {
    const all =
      (chosen.has(metric) || aids.includes(metric)) && pointsIn(request, table, layout, one, metric);
    if (!all || all.rows.length === 0) return [];
    if (sheets.length === 1) return { run, sheet: 0, points: all, one };
    const places = groupBy(all.rows.keys(), (at) => sheetOf[all.rows[at] as number] as number);
    return [...places].map(([sheet, own]) => ({ run, sheet, points: take(all, own), one }));
  });
  parts.sort((a, b) => a.sheet - b.sheet);
  const byRun = groupBy(parts, ({ run, sheet }) => run ?? (x === "final" ? sheet : sheets[sheet]?.name));
  checkLimit(request.file, byRun.size, "runs");
  const runs = [...byRun.values()].flatMap((own) => {
    const { run } = own[0];
    const { name, pairKey } = run
      ? { name: run, pairKey: seedInLabel(run) }
      : (sheets[own[0].sheet] as Sheet);
    const ranks = [...groupBy(own, ({ sheet }) => sheet).values()].map((all) =>
      all.map(({ points }) => points),
    );
    const notes: string[] = [];
    const built = toRuns({ ...request, notes, table, x, chosen }, name, ranks);
    // Where runs stand side by side, the rows below one's end are the others'.
    for (const { one, points, sheet } of run && byRun.size > 1 ? [] : own) {
      const series = built.at(-1)?.series.find(({ metric }) => metric === points.metric);
      const { end } = sheets[sheet] as Sheet;
      if (series && one.hasBlanks && points.steps.at(-1) !== end) series.blankUntil = end;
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
  if (reading.runs.length > 0) return reading;
  const cure = `Name them with --x and --metric:${listNames(all.map(({ name }) => name))}`;
  throw refusal(request, ["no row has both a step and a metric.", ...request.notes, cure].join(" "));
}
