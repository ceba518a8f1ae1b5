/**
 * Two values for one step never overwrite each other silently. They are another run, a side measurement, ranks or
 * a resume, each with a note; or else the file is refused.
 */

import type { Series } from "../core/results";
import { count } from "../stats/words/numbers";
import { attempt, quote, refusal } from "./messages";
import { isRateName, kindOf } from "./names";
import { pointsAt, toSeries } from "./series";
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

const placesIn = ({ steps }: Series) => Array.from(steps, (_, at) => at);
const stepAt = ({ steps }: Series, at: number) => steps[at] as number;
const same = ({ values }: Series, a: number, b: number) => Object.is(values[a], values[b]);
const rises = ({ steps }: Series) => steps.every((step, at) => at === 0 || step > (steps[at - 1] as number));

export function take(logged: Logged, places: number[]): Logged {
  return { ...logged, ...pointsAt(logged, places), origin: (at) => logged.origin(places[at] as number) };
}

/** The places of each step's points, by rising step and then as written. */
function byStep(series: Series): number[][] {
  const sorted = placesIn(series).sort((a, b) => stepAt(series, a) - stepAt(series, b));
  return stretches(sorted, (a, b) => stepAt(series, a) === stepAt(series, b));
}

/** The places cut into stretches, wherever one does not go `together` with the one before. */
export function stretches(places: number[], together: (before: number, at: number) => boolean): number[][] {
  const cuts = [...places.keys()].filter(
    (k) => k === 0 || !together(places[k - 1] as number, places[k] as number),
  );
  return cuts.map((from, k) => places.slice(from, cuts[k + 1]));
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
      if (isRateName(one.metric)) return attempt([], settled) ?? [];
      return context.isOptional?.(one.metric) ? (attempt(context.notes, settled) ?? []) : settled();
    });
  });
}

/** The series that shows best where training went back: the densest training metric. */
function leadOf(all: Logged[]): Logged {
  const weight = ({ metric, steps }: Logged) =>
    steps.length + (kindOf(metric) === "train" && steps.length > 1 ? 1e9 : 0);
  return all.reduce((best, one) => (weight(one) > weight(best) ? one : best));
}

/** The places where a series goes back to its first step, or before it. A reprinted point is no new start. */
export function restartsOf(series: Series): number[] {
  const starts = [0];
  for (let at = 1; at < series.steps.length; at++) {
    const first = starts.at(-1) as number;
    if (stepAt(series, at) > stepAt(series, first) || stepAt(series, at) >= stepAt(series, at - 1)) continue;
    const goesOn = stepAt(series, at + 1) <= stepAt(series, at - 1);
    if (goesOn || !same(series, at, first)) starts.push(at);
  }
  return starts;
}

/** A restart at the first step is another run, unless the earlier attempt was cut short. */
function splitRuns(context: Context, all: Logged[], lead: Logged): Logged[][] {
  const starts = restartsOf(lead);
  // Rows that were merely sorted by something else fall twice running, or repeat no step.
  const isShuffled = starts.some((start, k) => starts[k + 1] === start + 1);
  if (starts.length === 1 || isShuffled || byStep(lead).length === lead.steps.length) return [all];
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
    for (const [k, own] of places.entries()) if (own.length > 0) attempts[k]?.series.push(take(one, own));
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

function settle(context: Context, logged: Logged, lead: Logged): Logged {
  if (rises(logged)) return logged;
  let one = withoutSideLines(context, logged);
  const note = (text: string) => context.notes.push(`${one.metric}: ${text}`);
  const together = stretches(placesIn(one), (a, b) => stepAt(one, a) === stepAt(one, b));
  const mixed = together.filter((places) => places.some((at) => !same(one, at, places[0] as number)));
  const last = together.at(-1) as number[];
  const isAgain = kindOf(one.metric) === "val" && mixed.length === 1 && mixed[0] === last;
  const isRegular = !isAgain && mixed.length > 0 && mixed.length >= together.length / 2;
  if (isRegular) {
    const [places = []] = mixed;
    const other = places.find((at) => !same(one, at, places[0] as number)) as number;
    if (!context.severalAre) throw clash(context, one, places[0] as number, other);
    note(`most steps have several values, taken to be ${context.severalAre}: their mean is used.`);
    const means = together.map((own) => meanOf(own.map((at) => one.values[at] as number)));
    one = {
      ...take(
        one,
        together.map(([first]) => first as number),
      ),
      values: Float64Array.from(means),
    };
  } else if (isAgain) {
    // Such as an evaluation of the best checkpoint, or of other data, once training is over.
    const later = last.slice(1).map((at) => one.values[at]);
    note(
      `it is measured again at its last step, as ${later.join(", ")}. The first value, ${one.values[last[0] as number]}, was kept.`,
    );
    one = take(one, placesIn(one).slice(0, -later.length));
  }
  const steps = byStep(one);
  const repeats = one.steps.length - steps.length;
  if (repeats > 0) {
    if (!isRegular) checkResumes(context, one, steps, lead);
    const end = one.steps.at(-1) as number;
    const isShort = steps.some(([at]) => stepAt(one, at as number) > end);
    const rest = isShort
      ? ` The last pass ends at step ${end}: the points after it are from an earlier one.`
      : "";
    note(`${repeats} of its points repeat a step, as after a resume; the later values were kept.${rest}`);
  } else if (!rises(one)) note("its steps are out of order, and were sorted.");
  return take(
    one,
    steps.map((places) => places.at(-1) as number),
  );
}

/** Equal values stay exact. */
function meanOf(values: number[]): number {
  const [first = Number.NaN] = values;
  return values.every((value) => value === first) ? first : values.reduce((a, b) => a + b) / values.length;
}

/** After a true resume, training goes over the same steps again, and every series goes back with it. */
function checkResumes(context: Context, one: Logged, steps: number[][], lead: Logged): void {
  const leadRises = rises(lead);
  for (const [k, places] of steps.entries()) {
    const [earlier, at] = places.slice(-2);
    if (earlier === undefined || at === undefined || same(one, earlier, at)) continue;
    const [before, step, next] = [at - 1, at, at + 1].map((place) => stepAt(one, place)) as [
      number,
      number,
      number,
    ];
    if (step > before) continue;
    const line = one.origin(at).line;
    const isStray = step < before && (next > before || next < step);
    const isAlone = step < before && leadRises;
    const leadsNowhere =
      step === before && k === steps.length - 1 && line >= lead.origin(lead.steps.length - 1).line;
    if (isStray || isAlone || leadsNowhere) throw clash(context, one, earlier, at);
  }
}

/** A line such as `probe step:300 val_loss:3.7` has the usual line's words and more: it measures something else. */
function withoutSideLines(context: Context, one: Logged): Logged {
  if (one.origin(0).form === undefined) return one;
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
  return take(
    one,
    placesIn(one).filter((at) => !sides.has(one.origin(at).form)),
  );
}

/** One series from several ranks': at each step, the mean of those that logged it. */
export function meanOverRanks(ranks: Series[]): Series {
  const all = toSeries(
    ranks.flatMap(({ steps }) => [...steps]),
    ranks.flatMap(({ values }) => [...values]),
  );
  const steps = byStep(all);
  return toSeries(
    steps.map(([at]) => stepAt(all, at as number)),
    steps.map((places) => meanOf(places.map((at) => all.values[at] as number))),
  );
}
