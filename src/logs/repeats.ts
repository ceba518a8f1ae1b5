/**
 * Two values for one step never overwrite each other silently. They are another run, a side measurement, ranks or
 * a resume, each with a note; or else the file is refused.
 */

import type { Series } from "../core/results";
import { count } from "../stats/words/numbers";
import { attempt, quote, refusal } from "./messages";
import { isLearningRate, kindOf } from "./names";
import { pointsAt, where } from "./series";
import type { Request } from "./types";

/** Where a point is written. */
export interface Origin {
  line: number;
  /** The run's length, if the line gives it. */
  total?: number;
  /** The words of a printed line, without its numbers. */
  form?: string;
}

/** One metric's points, in the order written. */
export interface Logged extends Series {
  metric: string;
  origin(at: number): Origin;
}

export interface Context extends Request {
  /** A line as messages show it. */
  show(line: number): string;
  /** How to tell the values of one step apart, for a refusal that shows this line. */
  cure(line: number): string;
  /** Whose values they are if every step has several. Without it, that is refused. */
  severalAre?: string;
  /** A series that is dropped with a note, rather than refuse the file. The learning rate always is. */
  isOptional?(metric: string): boolean;
}

const MOST_FALLS_CHECKED = 1000;

const stepAt = ({ steps }: Series, at: number) => steps[at] as number;
const same = ({ values }: Series, a: number, b: number) => Object.is(values[a], values[b]);
const rises = ({ steps }: Series) => steps.every((step, at) => at === 0 || step > (steps[at - 1] as number));

export function take(logged: Logged, places: Uint32Array): Logged {
  return { ...logged, ...pointsAt(logged, places), origin: (at) => logged.origin(places[at] as number) };
}

/** The points' places by rising step, and within a step as written. */
const orderOf = (one: Series) =>
  where(one.steps.length, () => true).sort((a, b) => stepAt(one, a) - stepAt(one, b) || a - b);

/** Where each stretch of points at one step starts. */
const stepStarts = (one: Series) => where(one.steps.length, (at) => stepAt(one, at) !== stepAt(one, at - 1));

/** One point for each such stretch: its mean. Equal values stay exact. */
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

function clash(context: Context, logged: Logged, a: number, b: number, what?: string): Error {
  const lines = [a, b].map((at) => logged.origin(at).line);
  const values = `${quote(logged.metric)} is both ${logged.values[a]} and ${logged.values[b]} at step ${stepAt(logged, b)}.`;
  const shown = lines.map((line) => context.show(line)).filter(Boolean);
  return refusal(
    context,
    [what ?? values, ...shown.map((line) => `  ${line}`), context.cure(lines[0] as number)].join("\n"),
  );
}

/** The runs in these series, each with rising steps. */
export function resolveRepeats(context: Context, all: Logged[]): Logged[][] {
  if (all.every(rises)) return [all];
  const atOneStep = all.every(({ steps }) => steps.every((step) => step === steps[0]));
  const varied = atOneStep ? all.find(({ values }) => new Set(values).size > 1) : undefined;
  if (varied) {
    const what = `all its losses are at step ${varied.steps[0]}. If each is a run's final loss, list just the numbers, one a line.`;
    throw clash(context, varied, 0, 1, what);
  }
  const lead = leadOf(all);
  return splitRuns(context, all, lead).map((run) => {
    const pacer = run.find(({ metric }) => metric === lead.metric) ?? lead;
    return run.flatMap((one) => {
      const settled = () => settle(context, one, pacer);
      if (isLearningRate(one.metric)) return attempt([], settled) ?? [];
      return context.isOptional?.(one.metric) ? (attempt(context.notes, settled) ?? []) : settled();
    });
  });
}

/** The series that shows best where training went back: the densest training metric. */
function leadOf(all: Logged[]): Logged {
  const weight = ({ metric, steps }: Logged) =>
    steps.length + (kindOf(metric) === "train" && steps.some((step) => step !== steps[0]) ? 1e9 : 0);
  return all.reduce((best, one) => (weight(one) > weight(best) ? one : best));
}

/** The places where a series goes back to its first step, or before it. A reprinted point is no new start. */
export function restartsOf(series: Series, totalAt?: (at: number) => unknown): number[] {
  const starts = [0];
  for (let at = 1; at < series.steps.length; at++) {
    const first = starts.at(-1) as number;
    if (stepAt(series, at) >= stepAt(series, at - 1)) continue;
    // A stage of another length may log its first step a little later.
    const isStage = totalAt?.(at) !== totalAt?.(at - 1) && stepAt(series, at) <= stepAt(series, first + 1);
    if (stepAt(series, at) > stepAt(series, first) && !isStage) continue;
    const goesOn = stepAt(series, at + 1) <= stepAt(series, at - 1);
    if (goesOn || !same(series, at, first)) starts.push(at);
  }
  return starts;
}

/** A restart at the first step is another run, unless the earlier attempt was cut short. */
function splitRuns(context: Context, all: Logged[], lead: Logged): Logged[][] {
  const starts = restartsOf(lead, (at) => lead.origin(at).total);
  // Rows that were merely sorted by something else fall twice running, or repeat no step.
  const isShuffled = starts.some((start, k) => starts[k + 1] === start + 1);
  if (starts.length === 1 || isShuffled || rises({ ...lead, steps: lead.steps.toSorted() })) return [all];
  const attempts = starts.map((start, k) => {
    const last = (starts[k + 1] ?? lead.steps.length) - 1;
    const [from, to] = [start, last].map((at) => ({ ...lead.origin(at), step: stepAt(lead, at) })) as [
      Origin & { step: number },
      Origin & { step: number },
    ];
    return { from, to, series: [] as Logged[] };
  });
  for (const one of all) {
    const places = attempts.map((): number[] => []);
    let k = 0;
    one.steps.forEach((step, at) => {
      const { line } = one.origin(at);
      for (let next = attempts[k + 1]; next; next = attempts[++k + 1]) {
        // An evaluation that opens a run is printed before its first training step.
        const opens = line > (attempts[k]?.to.line as number) && step <= next.from.step;
        if (line < next.from.line && !opens) break;
      }
      places[k]?.push(at);
    });
    for (const [k, own] of places.entries())
      if (own.length > 0) attempts[k]?.series.push(take(one, Uint32Array.from(own)));
  }
  const runs: typeof attempts = [];
  for (const run of attempts.toReversed()) {
    const [{ to }, next] = [run, runs.at(-1)];
    if (!next || next.to.step <= to.step || !Object.is(next.to.total, to.total)) runs.push(run);
    else context.notes.push(`An attempt that stopped at step ${to.step} and was started again was left out.`);
  }
  if (runs.length > 1)
    context.notes.push(`The steps start again from the first, so there are ${runs.length} runs.`);
  return runs.reverse().map(({ series }) => series);
}

/** The series of a table share their steps, which are then sorted once. */
const LATEST = new WeakMap<Float64Array, { places: Uint32Array; steps: Float64Array }>();

/** The place of each step's last value. */
function latestOf(one: Series): { places: Uint32Array; steps: Float64Array } {
  const known = LATEST.get(one.steps);
  if (known) return known;
  const order = orderOf(one);
  const ends = where(
    order.length,
    (k) => stepAt(one, order[k] as number) !== stepAt(one, order[k + 1] ?? -1),
  );
  const places = ends.map((k) => order[k] as number);
  const latest = {
    places,
    steps: new Float64Array(places.length).map((_, k) => stepAt(one, places[k] as number)),
  };
  LATEST.set(one.steps, latest);
  return latest;
}

function settle(context: Context, logged: Logged, lead: Logged): Logged {
  if (rises(logged)) return logged;
  let one = withoutSideLines(context, logged);
  const note = (text: string) => context.notes.push(`${one.metric}: ${text}`);
  const starts = stepStarts(one);
  const last = starts.at(-1) as number;
  const differing = where(
    one.steps.length,
    (at) => stepAt(one, at) === stepAt(one, at - 1) && !same(one, at, at - 1),
  );
  const mixed = differing.filter((at, k) => stepAt(one, at) !== stepAt(one, differing[k - 1] ?? -1));
  const [first = -1] = mixed;
  const isAgain = kindOf(one.metric) === "val" && first > last;
  const isRegular = !isAgain && mixed.length >= starts.length / 2;
  if (isRegular) {
    if (!context.severalAre || areNumbered(context, one, mixed)) throw clash(context, one, first - 1, first);
    note(`most steps have several values, taken to be ${context.severalAre}: their mean is used.`);
    one = averaged(one);
  } else if (isAgain) {
    // Such as an evaluation of the best checkpoint, or of other data, once training is over.
    const [kept, ...later] = one.values.subarray(last, last + 20);
    note(
      `it is measured again at its last step, as ${later.join(", ")}. The first value, ${kept}, was kept.`,
    );
    one = take(
      one,
      where(last + 1, () => true),
    );
  }
  if (rises(one)) return one;
  const { places, steps } = latestOf(one);
  const [repeats, end] = [one.steps.length - steps.length, one.steps.at(-1) as number];
  if (!isRegular && repeats > 0) checkResumes(context, one, lead);
  // The values are not needed again, so where they keep their order they only move up.
  const { values } = one;
  const kept = places.every((at, k) => at >= k)
    ? values.subarray(0, places.length)
    : new Float64Array(places.length);
  for (let k = 0; k < places.length; k++) kept[k] = values[places[k] as number] as number;
  const settled = { ...one, steps, values: kept };
  const rest =
    end < (settled.steps.at(-1) as number)
      ? ` The last pass ends at step ${end}: the points after it are from an earlier one.`
      : "";
  if (repeats === 0) note("its steps are out of order, and were sorted.");
  else if (mixed.length === 0 && starts.length === steps.length)
    note(
      `${repeats} of its points repeat a step with the same value, as from several ranks, and count once.`,
    );
  else note(`${repeats} of its points repeat a step, as after a resume; the later values were kept.${rest}`);
  return settled;
}

/** Whether one step's printed lines differ in a number that is the same at the next steps: a seed, or a data set's. */
function areNumbered(context: Context, one: Logged, mixed: Uint32Array): boolean {
  if (one.origin(0).form === undefined || mixed.length < 2) return false;
  const numbersAt = (at: number) => context.show(one.origin(at).line).match(/\d+(\.\d+)?/g) ?? [];
  const pairs = [...mixed.subarray(0, 5)].map((at) => [numbersAt(at - 1), numbersAt(at)] as const);
  const [[a, b]] = pairs as [(typeof pairs)[number]];
  return a.some((number, k) => number !== b[k] && pairs.every(([c, d]) => c[k] === number && d[k] === b[k]));
}

/** After a true resume, training goes over the same steps again, and every series goes back with it. */
function checkResumes(context: Context, one: Logged, lead: Logged): void {
  const leadRises = rises(lead);
  const leadEnd = lead.origin(lead.steps.length - 1).line;
  const falls = where(one.steps.length, (at) => stepAt(one, at) < stepAt(one, at - 1)).subarray(
    0,
    MOST_FALLS_CHECKED,
  );
  for (const at of [...falls, one.steps.length - 1]) {
    const [before, step, next] = [stepAt(one, at - 1), stepAt(one, at), stepAt(one, at + 1)];
    const isSuspect =
      step < before
        ? leadRises || next > before || next < step
        : step === before && one.origin(at).line >= leadEnd;
    const earlier = isSuspect ? one.steps.lastIndexOf(step, at - 1) : -1;
    if (earlier >= 0 && !same(one, earlier, at)) throw clash(context, one, earlier, at);
  }
}

/** A line such as `probe step:300 val_loss:3.7` has the usual line's words and more: it measures something else. */
function withoutSideLines(context: Context, one: Logged): Logged {
  const { form: opening } = one.origin(0);
  if (one.steps.every((_, at) => one.origin(at).form === opening)) return one;
  const forms = new Map<string, Map<number, number>>();
  one.steps.forEach((step, at) => {
    const form = one.origin(at).form ?? "";
    forms.set(form, (forms.get(form) ?? new Map()).set(step, at));
  });
  const [[usual, usualAt], ...others] = [...forms].sort(
    (a, b) => b[1].size - a[1].size || a[0].length - b[0].length,
  ) as [[string, Map<number, number>], ...[string, Map<number, number>][]];
  const sides = new Set<string | undefined>();
  for (const [form, places] of others) {
    const twins = [...places].flatMap(([step, at]) =>
      usualAt.has(step) ? [[usualAt.get(step) as number, at] as const] : [],
    );
    const differing = twins.filter(([a, b]) => !same(one, a, b));
    const [first] = differing;
    if (!first || differing.length <= places.size / 2) continue;
    const words = new Set(form.split(" "));
    if (!usual.split(" ").every((word) => words.has(word))) {
      // One such clash is left to the rules for a last evaluation and a resume.
      if (differing.length > 1) throw clash(context, one, ...first);
      continue;
    }
    sides.add(form);
    context.notes.push(
      `${one.metric}: left out other values at ${count(places.size, "step")}, on lines of another form, such as ${context.show(one.origin(first[1]).line)}.`,
    );
  }
  return sides.size > 0
    ? take(
        one,
        where(one.steps.length, (at) => !sides.has(one.origin(at).form)),
      )
    : one;
}

/** One series from several ranks': at each step, the mean of those that logged it. */
export function meanOverRanks(ranks: Logged[]): Series {
  const join = (key: "steps" | "values") => Float64Array.from(ranks.flatMap((rank) => [...rank[key]]));
  const all = { ...(ranks[0] as Logged), steps: join("steps"), values: join("values") };
  return averaged(take(all, orderOf(all)));
}
