/** Which column counts progress, and each row's step. */

import { pick, type Request, where } from "../log";
import { listNames, quote, refusal } from "../messages";
import { about, baseName, spoken } from "../names";
import { isMissing, isNumber, parseLone, parseStep } from "../numbers";
import type { Column, Table } from "./table";

export interface Steps {
  /** What they count. */
  x: string;
  /** For each row; NaN where it has none. */
  values: Float64Array;
}

/** The tokens of fixed batches are multiples of at least this. Others differ by seed, so that runs share no point. */
const FEWEST_TOKENS = 8;

/** A counter's value for each row. Rows with text for it may stand only around the data, like a row of means. */
export function countsIn(table: Table, column: Column, request?: Request): Float64Array {
  // `1.000` is a thousand, unless it is an epoch, or every step is written with the losses' decimal mark.
  const mark = table.filled().find(({ name }) => about(name).isLoss)?.mark ?? ".";
  const isDecimal = column.labels().every((cell) => cell.includes(mark) || parseLone(cell) === null);
  const parse = isDecimal || counterOf(column)?.x === "epoch" ? parseLone : parseStep;
  const counts = new Float64Array(table.length).fill(Number.NaN);
  let [started, fault] = [false, -1];
  for (let at = 0; at < column.length; at++) {
    const cell = column.cell(at);
    const count = typeof cell === "number" ? cell : parse(cell);
    const isFault = count === null ? started && !isMissing(`${cell}`) : !Number.isFinite(count);
    if (isFault && fault < 0) fault = at;
    if (count === null) continue;
    if (request && fault >= 0) throw badCell(request, table, column, fault);
    counts[column.rows.at(at)] = count;
    started = true;
  }
  return counts;
}

export function badCell(request: Request, table: Table, column: Column, at: number): Error {
  const cell = `${column.cell(at)}`;
  const isMixed = isNumber(cell) && column.mark === ",";
  const why = isMixed ? "but others a comma: use one decimal mark" : "which is not a number";
  const what = `${table.placeOf(column.rows.at(at))} has ${quote(cell)} for ${quote(column.name)}`;
  return refusal(request, `${what}, ${why}. Mend or remove it.`);
}

const counterOf = ({ name }: Column) => about(name).counter;

/** A duration, a run's length or the size of a batch may be named like a count, but does not keep rising. */
function isCount(table: Table, column: Column): boolean {
  const { isSure, x } = counterOf(column) ?? {};
  // Beside a tracker's count of calls, a step that starts over in each epoch is none.
  const mayNotRestart = table.traits.isLogged && !/global|^_step$/i.test(column.name);
  if (isSure && !mayNotRestart) return column.isNumeric;
  const all = countsIn(table, column);
  const given = where(all.length, (at) => !Number.isNaN(all[at]));
  const counts = pick(all, given);
  const rises = where(counts.length, (at) => Number(counts[at]) > Number(counts[at - 1]));
  const falls = counts.filter((count, at) => count < Number(counts[at - 1]));
  if (mayNotRestart && falls.some((count) => count <= Number(counts[0]))) return false;
  return isSure || (rises.length > 3 * falls.length && (x === "tokens" || counts.every(Number.isInteger)));
}

const commonFactor = (a: number, b: number): number => (b > 0 ? commonFactor(b, a % b) : a);

/** A row that lacks `x` takes it from a row with the same step. */
function through(steps: Float64Array | undefined, xs: Float64Array): Float64Array {
  if (!steps || !xs.some(Number.isNaN)) return xs;
  const known = new Map<number, number>();
  const fill = (x: number, row: number) => {
    const step = steps[row] as number;
    if (!Number.isNaN(x + step)) known.set(step, x);
    return Number.isNaN(x) ? (known.get(step) ?? x) : x;
  };
  return xs.map(fill).map(fill);
}

/** Training rows may say `step` where evaluation rows say `global_step`. Columns that share a row are different counts. */
function joinCounters(request: Request, table: Table, [best, ...others]: Column[], mayAsk: boolean) {
  const counter = best && counterOf(best);
  if (!counter) return undefined;
  let values = countsIn(table, best, request);
  for (const other of others.filter((column) => counterOf(column)?.x === counter.x)) {
    const counts = countsIn(table, other);
    const gaps = counts.map((count, row) => Math.abs(count - Number(values[row])));
    const cure = `Choose one with --x:${listNames([best.name, other.name])}`;
    if (gaps.some((gap) => gap > 0) && counterOf(other)?.rank === counter.rank && mayAsk)
      throw refusal(request, `several columns could be the step. ${cure}`);
    if (gaps.every(Number.isNaN))
      values = values.map((own, row) => (Number.isNaN(own) ? Number(counts[row]) : own));
  }
  return { x: counter.x, values };
}

export const countRows = ({ length }: Table): Steps => ({
  x: "entry",
  values: new Float64Array(length).map((_, row) => row + 1),
});

/** The column that the user gave as `x`, with or without its section. */
export function askedColumn({ x }: Request, table: Table): Column | undefined {
  const own = x === undefined ? [] : table.filled().filter(({ name }) => name === x || name !== "_step");
  const alike = own.filter(({ name }) => [spoken(name), baseName(name)].includes(spoken(x ?? "")));
  return own.find(({ name }) => name === x) ?? (alike.length === 1 ? alike[0] : undefined);
}

/** Undefined if no column counts progress. Where each row is a run, only a name such as `step` is taken as one. */
export function findSteps(request: Request, table: Table, isRunPerRow: boolean): Steps | undefined {
  const { step } = table.traits;
  const counters = table
    .filled()
    .filter((one) => (isRunPerRow ? counterOf(one)?.isSure : counterOf(one)) && isCount(table, one))
    .sort((a, b) => Number(counterOf(a)?.rank) - Number(counterOf(b)?.rank) || b.length - a.length);
  const budgets = counters.filter((column) => counterOf(column)?.isBudget);
  const mayAsk = request.x === undefined && budgets.length === 0;
  const updates = step
    ? { x: step.x, values: countsIn(table, table.column(step.name)) }
    : joinCounters(request, table, counters.slice(budgets.length), mayAsk);
  const by = (column: Column): Steps => ({
    x: counterOf(column)?.x ?? column.name,
    values: through(updates?.values, countsIn(table, column, request)),
  });

  if (request.x !== undefined) {
    const asked = askedColumn(request, table) ?? counters.find((one) => counterOf(one)?.x === request.x);
    if (updates?.x === request.x && (step || asked?.name !== request.x)) return updates;
    if (asked || request.x === "row") return asked ? by(asked) : countRows(table);
    const names = table.filled().flatMap(({ name, isNumeric }) => (isNumeric && name[0] !== "_" ? name : []));
    const cure = `Give one of these as --x:${listNames([...(step ? [step.x] : []), ...names, "row"])}`;
    throw refusal(request, `there is no column like ${quote(request.x)}. ${cure}`);
  }
  // The budget comes first: two sides may spend it on different numbers of updates.
  const budget = (step ? [] : budgets).map(by).find(({ x, values }) => {
    if (updates?.values.some((count, row) => count >= 0 && Number.isNaN(values[row]))) return false;
    return x !== "tokens" || !updates || (!request.oneRun && values.reduce(commonFactor, 0) >= FEWEST_TOKENS);
  });
  return budget ?? updates;
}

/** Where each epoch starts; null once an epoch carries on from the last, which shows that the steps are global. */
type Epochs = { offsets: Map<number, number>; first: number; latest: number; top: number } | null;

/** Steps that start again with each epoch are no resume: they are counted on from the last one logged. */
export function countAcrossEpochs(steps: Float64Array, epochs: Float64Array, sheetOf: Uint32Array): boolean {
  const sheets: Epochs[] = [];
  steps.forEach((step, row) => {
    const [epoch, sheet] = [epochs[row] as number, sheetOf[row] as number];
    if (Number.isNaN(epoch + step) || sheets[sheet] === null) return;
    const { offsets = new Map([[epoch, 0]]), first = step, latest = epoch, top = step } = sheets[sheet] ?? {};
    sheets[sheet] = { offsets, first, latest: epoch, top: epoch === latest ? Math.max(top, step) : step };
    if (offsets.has(epoch)) return;
    offsets.set(epoch, (offsets.get(latest) as number) + top + Number(step === 0));
    if (epoch < latest || step > Math.max(top / 2, first) || !Number.isInteger(epoch)) sheets[sheet] = null;
  });
  steps.forEach((step, row) => {
    steps[row] = step + (sheets[sheetOf[row] as number]?.offsets.get(epochs[row] as number) ?? 0);
  });
  return sheets.some((own) => own && own.offsets.size > 1);
}
