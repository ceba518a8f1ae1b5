/**
 * Two values for one step never overwrite each other silently. They are another run, a side measurement, ranks or
 * a resume, each with a note; or else the file is refused.
 */

import type { Series } from "../../core/results";
import { count } from "../../stats/words/numbers";
import { groupBy, pick, type Request, where } from "../log";
import { attempt, quote, refusal } from "../messages";
import { about, isLossName, isMetricName, namedLike } from "../names";
import type { Layout } from "./layout";
import type { Table } from "./table";

/** One metric's points, in the order written, and their rows. */
export interface Logged extends Series {
  metric: string;
  rows: Uint32Array;
}

export interface Context extends Request {
  table: Table;
  layout: Layout;
  /** The series that are listed. Others, such as the learning rate, are dropped rather than refuse the file. */
  chosen: Set<string>;
}

const MOST_FALLS_CHECKED = 1000;

const stepAt = ({ steps }: Series, at: number) => steps[at] as number;
const same = ({ values }: Series, a: number, b: number) => Object.is(values[a], values[b]);
const rises = ({ steps }: Series) => steps.every((step, at) => at === 0 || step > (steps[at - 1] as number));
const lineOf = ({ table }: Context, { rows }: Logged, at: number) => table.lines.at(rows[at] as number);
const show = (context: Context, one: Logged, at: number) =>
  context.table.traits.show?.(lineOf(context, one, at)) ?? "";

/** A printed log gives the run's length as `_total`, and the line's words as `_form`, wherever they change. */
const markOf = ({ table }: Context, name: string, { rows }: Logged, at: number) =>
  table.columns.get(name)?.latest(rows[at] as number);

export function take({ metric, steps, values, rows }: Logged, places: Uint32Array): Logged {
  const own = places.map((at) => rows[at] as number);
  return { metric, steps: pick(steps, places), values: pick(values, places), rows: own };
}

/** The points of each group, which are numbered. */
export function* divide(one: Logged, groupOf: (at: number) => number): Generator<[number, Logged]> {
  for (const [group, places] of groupBy(one.steps.keys(), groupOf))
    yield [group, take(one, Uint32Array.from(places))];
}

export function only(one: Logged, passes: (at: number) => boolean): Logged {
  const places = where(one.steps.length, passes);
  return places.length < one.steps.length ? take(one, places) : one;
}

/** The points' places by rising step, and within a step as written. */
const orderOf = (one: Series) =>
  where(one.steps.length).sort((a, b) => stepAt(one, a) - stepAt(one, b) || a - b);

/** Where each stretch of points at one step starts. */
const stepStarts = (one: Series) => where(one.steps.length, (at) => stepAt(one, at) !== stepAt(one, at - 1));

/** The points that have the step of the one before, and another value. */
const clashesIn = (one: Series) =>
  where(one.steps.length, (at) => stepAt(one, at) === stepAt(one, at - 1) && !same(one, at, at - 1));

const fallsIn = (one: Series) => where(one.steps.length, (at) => stepAt(one, at) < stepAt(one, at - 1));

/** One point for each stretch at one step: its mean. Equal values stay exact. */
function averaged(one: Logged): Logged {
  const starts = stepStarts(one);
  const means = take(one, starts);
  starts.forEach((start, k) => {
    const values = one.values.subarray(start, starts[k + 1]);
    if (values.some((value) => value !== values[0]))
      means.values[k] = values.reduce((a, b) => a + b) / values.length;
  });
  return means;
}

/** One series from several ranks': at each step, the mean of those that logged it. */
export function meanOverRanks(ranks: Logged[]): Series {
  const join = (key: keyof Series) => Float64Array.from(ranks.flatMap((rank) => [...rank[key]]));
  const [steps, values] = [join("steps"), join("values")];
  const all = { metric: "", steps, values, rows: where(steps.length) };
  return averaged(take(all, orderOf(all)));
}

function clash(context: Context, one: Logged, a: number, b: number, what?: string): Error {
  const values = `${quote(one.metric)} is both ${one.values[a]} and ${one.values[b]} at step ${stepAt(one, b)}.`;
  const shown = [a, b].flatMap((at) => show(context, one, at) || []).map((line) => `  ${line}`);
  const cure =
    context.table.traits.cure?.(lineOf(context, one, a)) ??
    "Name a finer step with --x, count the rows with --x row, or add a column called run, rank or split.";
  return refusal(context, [what ?? values, ...shown, cure].join("\n"));
}

/** The runs in these series, each with rising steps. */
export function resolveRepeats(context: Context, logged: Logged[]): Logged[][] {
  const all = logged.map((one) => withoutStale(context, one, logged));
  if (all.every(rises)) return [all];
  const atOneStep = all.every(({ steps }) => steps.every((step) => step === steps[0]));
  const varied = atOneStep ? all.find(({ values }) => new Set(values).size > 1) : undefined;
  if (varied) {
    const what = `all its losses are at step ${varied.steps[0]}. If each is a run's final loss, list just the numbers, one a line.`;
    throw clash(context, varied, 0, 1, what);
  }
  // The densest training metric shows best where training went back.
  const weight = ({ metric, steps }: Logged) =>
    steps.length + (about(metric).kind === "train" && steps.some((step) => step !== steps[0]) ? 1e9 : 0);
  const lead = all.reduce((best, one) => (weight(one) > weight(best) ? one : best));
  // A store lists all its metrics, so one that nobody asked for may not stop the reading.
  const isExtra = (metric: string) =>
    !context.table.traits.show && !isLossName(metric) && !namedLike([metric], context.metric ?? "\0")[0];
  return splitRuns(context, all, lead).map((run) => {
    const pacer = run.find(({ metric }) => metric === lead.metric) ?? lead;
    return run.flatMap((one) => {
      const notes = context.chosen.has(one.metric) ? context.notes : [];
      const settled = () => settle({ ...context, notes }, one, pacer);
      const isOptional = !context.chosen.has(one.metric) || (isExtra(one.metric) && one !== pacer);
      return isOptional ? (attempt(notes, settled) ?? []) : settled();
    });
  });
}

/**
 * Scripts reprint the latest validation loss beside each training loss. It then stands still between evaluations,
 * from the first: a model that died changes at every evaluation until then.
 */
function withoutStale(context: Context, one: Logged, all: Logged[]): Logged {
  const { metric, steps, values, rows } = one;
  if (about(metric).kind !== "val" || !(isLossName(metric) || /bpb|ppl|perplexity/i.test(metric))) return one;
  const reprints = where(values.length, (at) => same(one, at, at - 1) && steps[at] !== steps[at - 1]);
  if (reprints.length < Math.max(2, values.length / 2)) return one;
  const held = where(values.length, (at) => !same(one, at, at - 1));
  const isTraining = (other: Logged) => about(other.metric).kind === "train" && isMetricName(other.metric);
  const training = new Set(all.find(isTraining)?.rows);
  const isStale =
    held.length >= (context.table.columns.has("_form") ? 1 : 2) &&
    held.every((start, k) => k === 0 || held[k + 1] !== start + 1) &&
    reprints.every((at) => training.has(rows[at] as number) && !Number.isNaN(values[at]));
  if (!isStale) return one;
  const note = "it is reprinted between evaluations, so each value counts once, where it first shows.";
  context.notes.push(`${metric}: ${note}`);
  // Before the first evaluation there is only a placeholder, such as 0, -1 or infinity.
  const isPlaceholder = held.length > 1 && !((values[0] as number) > 0 && (values[0] as number) < 1e6);
  return take(one, held.subarray(isPlaceholder ? 1 : 0));
}

/** A restart at the first step is another run, unless the earlier attempt was cut short. */
function splitRuns(context: Context, all: Logged[], lead: Logged): Logged[][] {
  const totalAt = (at: number) => markOf(context, "_total", lead, at);
  const starts = [0];
  for (const at of fallsIn(lead)) {
    const first = starts.at(-1) as number;
    // A stage of another length may log its first step a little later. A reprinted point is no new start.
    const opening = stepAt(lead, totalAt(at) === totalAt(at - 1) ? first : first + 1);
    const goesOn = stepAt(lead, at + 1) <= stepAt(lead, at - 1);
    if (stepAt(lead, at) <= opening && (goesOn || !same(lead, at, first))) starts.push(at);
  }
  // Rows that were merely sorted by something else fall twice running, or repeat no step.
  const isShuffled = starts.some((start, k) => starts[k + 1] === start + 1);
  if (starts.length === 1 || isShuffled || rises({ ...lead, steps: lead.steps.toSorted() })) return [all];
  const ends = [...starts.slice(1), lead.steps.length].map((next) => next - 1);
  const attempts = starts.map((): Logged[] => []);
  for (const one of all) {
    let k = 0;
    const attemptOf = (at: number) => {
      const line = lineOf(context, one, at);
      for (let next = starts[k + 1]; next !== undefined; next = starts[++k + 1]) {
        // An evaluation that opens a run is printed before its first training step.
        const opens = line > lineOf(context, lead, next - 1) && stepAt(one, at) <= stepAt(lead, next);
        if (one === lead ? at < next : line < lineOf(context, lead, next) && !opens) break;
      }
      return k;
    };
    for (const [own, points] of divide(one, attemptOf)) attempts[own]?.push(points);
  }
  let later = ends.at(-1) as number;
  const runs = attempts.toReversed().filter((_, back) => {
    const end = ends.at(-1 - back) as number;
    const stop = stepAt(lead, end);
    const isCut = stepAt(lead, later) > stop && totalAt(later) === totalAt(end);
    if (isCut)
      context.notes.push(`An attempt that stopped at step ${stop} and was started again was left out.`);
    else later = end;
    return !isCut;
  });
  if (runs.length > 1)
    context.notes.push(`The steps start again from the first, so there are ${runs.length} runs.`);
  return runs.reverse();
}

/** One value printed at two precisions is one value: the longer. */
function evenPrecisions(one: Logged): void {
  const digits = (value: number) => value.toExponential().replace(/e.*|\D/g, "").length;
  for (const at of clashesIn(one)) {
    const [short = 0, long = 0] = one.values.slice(at - 1, at + 1).sort((a, b) => digits(a) - digits(b));
    if (digits(long) > digits(short) + 1 && Number(long.toPrecision(Math.max(digits(short), 3))) === short)
      one.values.fill(long, at - 1, at + 1);
  }
}

/** The series of a table's full columns share their steps, which are then sorted once. */
const LATEST = new WeakMap<Float64Array, Omit<Logged, "metric" | "values"> & { places: Uint32Array }>();

/** Where each step's last point is. */
function latestOf(one: Logged) {
  const known = LATEST.get(one.steps);
  if (known) return known;
  const order = orderOf(one);
  const isLast = (k: number) => stepAt(one, order[k] as number) !== stepAt(one, order[k + 1] ?? -1);
  const places = where(order.length, isLast).map((k) => order[k] as number);
  const latest = { places, steps: pick(one.steps, places), rows: places.map((at) => one.rows[at] as number) };
  LATEST.set(one.steps, latest);
  return latest;
}

function settle(context: Context, logged: Logged, lead: Logged): Logged {
  if (rises(logged)) return logged;
  evenPrecisions(logged);
  let one = withoutSideLines(context, logged);
  const note = (text: string) => context.notes.push(`${one.metric}: ${text}`);
  const starts = stepStarts(one);
  const last = starts.at(-1) as number;
  const mixed = clashesIn(one).filter((at, k, all) => stepAt(one, at) !== stepAt(one, all[k - 1] ?? -1));
  const [first = -1] = mixed;
  const isAgain = about(one.metric).kind === "val" && first > last;
  const isRegular = !isAgain && mixed.length >= starts.length / 2;
  if (isRegular) {
    const isExpected = context.table.traits.isLogged || context.layout.x === "epoch";
    if (!isExpected || areNumbered(context, one, mixed)) throw clash(context, one, first - 1, first);
    note("most steps have several values, taken to be ranks or batches: their mean is used.");
    one = averaged(one);
  } else if (isAgain) {
    // Such as an evaluation of the best checkpoint, or of other data, once training is over.
    const [kept, ...later] = one.values.subarray(last, last + 20);
    const again = later.join(", ");
    note(`it is measured again at its last step, as ${again}. The first value, ${kept}, was kept.`);
    one = only(one, (at) => at <= last);
  }
  if (rises(one)) return one;
  const settled = latestOf(one);
  const [repeats, end] = [one.steps.length - settled.steps.length, one.steps.at(-1) as number];
  if (!isRegular && repeats > 0) checkResumes(context, one, lead);
  const rest = ` The last pass ends at step ${end}: the points after it are from an earlier one.`;
  const repeat = `${repeats} of its points repeat a step`;
  if (repeats === 0) note("its steps are out of order, and were sorted.");
  else if (mixed.length === 0 && starts.length === settled.steps.length)
    note(`${repeat} with the same value, as from several ranks, and count once.`);
  else
    note(
      `${repeat}, as after a resume; the later values were kept.${end === settled.steps.at(-1) ? "" : rest}`,
    );
  // After a resume each value only moves up, so a large log needs no second copy.
  const values = settled.places.every((at, k) => at >= k) ? one.values : one.values.slice();
  for (const [k, at] of settled.places.entries()) values[k] = one.values[at] as number;
  return { ...one, ...settled, values: values.subarray(0, settled.places.length) };
}

/** Whether one step's printed lines differ in a number that is the same at the next steps: a seed, or a data set's. */
function areNumbered(context: Context, one: Logged, mixed: Uint32Array): boolean {
  if (!context.table.columns.has("_form") || mixed.length < 2) return false;
  const numbersAt = (at: number) => show(context, one, at).match(/\d+(\.\d+)?/g) ?? [];
  const pairs = [...mixed.subarray(0, 5)].map((at) => [numbersAt(at - 1), numbersAt(at)] as const);
  const [[a, b]] = pairs as [(typeof pairs)[number]];
  return a.some((number, k) => number !== b[k] && pairs.every(([c, d]) => c[k] === number && d[k] === b[k]));
}

/** After a true resume, training goes over the same steps again, and every series goes back with it. */
function checkResumes(context: Context, one: Logged, lead: Logged): void {
  const leadRises = rises(lead);
  const leadEnd = lineOf(context, lead, lead.steps.length - 1);
  for (const at of [...fallsIn(one).subarray(0, MOST_FALLS_CHECKED), one.steps.length - 1]) {
    const [before, step, next] = [stepAt(one, at - 1), stepAt(one, at), stepAt(one, at + 1)];
    const isSuspect =
      step < before
        ? leadRises || next > before || next < step
        : step === before && lineOf(context, one, at) >= leadEnd;
    const earlier = isSuspect ? one.steps.lastIndexOf(step, at - 1) : -1;
    if (earlier >= 0 && !same(one, earlier, at)) throw clash(context, one, earlier, at);
  }
}

/** A line such as `probe step:300 val_loss:3.7` has the usual line's words and more: it measures something else. */
function withoutSideLines(context: Context, one: Logged): Logged {
  if ((context.table.columns.get("_form")?.length ?? 0) < 2) return one;
  const formAt = (at: number) => String(markOf(context, "_form", one, at));
  const forms = [...groupBy(one.steps.keys(), formAt)];
  const [[usual, usualAt] = ["", new Map<number, number>()], ...others] = forms
    .map(([form, places]) => [form, new Map(places.map((at) => [stepAt(one, at), at]))] as const)
    .sort((a, b) => b[1].size - a[1].size || a[0].length - b[0].length);
  const sides = new Set<string>();
  for (const [form, places] of others) {
    const differing = [...places.values()].filter((at) => !same(one, usualAt.get(stepAt(one, at)) ?? at, at));
    const [first] = differing;
    if (first === undefined || differing.length <= places.size / 2) continue;
    if (usual.split(" ").every((word) => form.split(" ").includes(word))) {
      sides.add(form);
      const what = `left out other values at ${count(places.size, "step")}, on lines of another form`;
      context.notes.push(`${one.metric}: ${what}, such as ${show(context, one, first)}.`);
      // One clash is left to the rules for a last evaluation and a resume.
    } else if (differing.length > 1)
      throw clash(context, one, usualAt.get(stepAt(one, first)) as number, first);
  }
  return only(one, (at) => !sides.has(formAt(at)));
}
