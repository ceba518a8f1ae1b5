/** Reads a printed log, line by line, as its format declares. */

import { pairKey } from "../../core/tasks";
import { count } from "../../stats/words/numbers";
import { Collector, type Place } from "../collect";
import { quote, refusal } from "../messages";
import { remembering } from "../names";
import { lineAt, type Source } from "../source";
import type { Reading } from "../types";
import { about, numberIn } from "./fields";
import { BAR, BY_STEP, counting, type Format, type Groups, ownStep, toCount } from "./formats";
import { isAsked, outputOf, parseLine } from "./lines";
import { type Pattern, suggestPattern } from "./pattern";

/** A line that recalls a value, rather than measure it. */
const RECALLS = /\b(best|min(imum)?|lowest|sav(ed|ing)|load(ed|ing)|resum(ed|ing)|improved)\b|best_/i;
/** A heading that says whose the next line's values are. */
const HEADING = /^\W*(test|val(id(ation)?)?|eval(uation)?)\b[a-z ]{0,20}:$/i;
const RANK = /\b(?:(?:local_|global_)?rank|default|gpu|worker)[ =:_]?(\d+)\b(?![.%]\d?|\s?[MG]i?B)|^(\d+): /i;
const SEED =
  /(?<![\w./-]|data )(?:--|(?:random|manual|global)[ _])?seed(?: set to)?['"]?[ :=.]{1,80}(\d+)(?![\w.])/i;
/** A log with no counter at all: one run's final values if it prints each once, else what `oneRun` lets be counted. */
export function readStepless(source: Source): Reading | null {
  const step = counting();
  const reading = readPrinted(source, {
    name: "text",
    parts: [],
    axis: "entry",
    step: (seen) => (seen.isResult || isMeasured(seen.text) ? step(seen) : null),
  });
  const series = reading?.runs.flatMap((run) => run.series) ?? [];
  if (series.some(({ steps }) => steps.length > 1)) return source.oneRun ? reading : null;
  return reading && { ...reading, axis: "final" };
}

/** Away from a step, a whole number is a setting. */
const isMeasured = (text: string) => !/^\d+$/.test(text);

/** `put` is for a printed value, and `draw` for one that may be drawn over before its step is done. */
function writersFor(collector: Collector, { redrawn }: Format) {
  let row: Place | undefined;
  const put = (place: Place, name: string, value: number) => {
    if (place.line !== row?.line || place.step !== row.step) collector.at(place);
    row = place;
    collector.add(name, value);
  };
  const shown = new Map<string, number>();
  const drawn = new Map<string, Parameters<typeof put>>();
  const flush = () => {
    for (const latest of drawn.values()) put(...latest);
    drawn.clear();
  };
  const draw: typeof put = (place, name, value) => {
    const key = `${place.rank} ${name}`;
    // A bar shows a value until the next is set.
    if (!redrawn && shown.get(key) === value) return;
    const [first] = drawn.values();
    if (first?.[0].step !== place.step) flush();
    shown.set(key, value);
    drawn.set(key, [place, name, value]);
  };
  return { put, draw, flush };
}

/** Null if no line has a step and a metric. */
export function readPrinted(source: Source, format: Format & Partial<Pattern>): Reading | null {
  const show = (line: number) => `line ${line}, ${quote(lineAt(source, line))}`;
  const cure = (line: number) =>
    format.metrics
      ? "Make the pattern match one of them, or give it a group called run, rank or split."
      : `Say which to read, starting from ${suggestPattern(lineAt(source, line), true)}`;
  const severalAre = format.axis === "epoch" ? "batches or ranks" : "ranks";
  const collector = new Collector({ ...source, show, cure, severalAre }, (name) =>
    format.metrics
      ? format.metrics.length === 0 || format.metrics.includes(name.split(" ").at(-1) as string)
      : format.listed?.test(name) === true,
  );
  const asked = isAsked(source);
  const formOf = remembering((words) => words);
  const before: Groups = {};
  const seeds = new Set<string>();
  const leftOut = { names: new Set<string>(), values: 0, line: 0, placeholders: 0 };
  const guessed = new Set<string>();
  let last: Place | undefined;
  let placed: Groups = {};
  let heading = "";
  /** The last step at which the metric asked for stood beside a counter. */
  let countedAt: number | undefined;

  const { put, draw, flush } = writersFor(collector, format);
  // Values wait here for the next step.
  let waiting: ((next?: number) => void)[] = [];

  for (const { number: line, text } of outputOf(source, format.listing)) {
    const { own, fields } = parseLine(format, text, heading);
    heading = HEADING.test(text) ? `${text} | ` : "";
    const rank = own.rank ?? (format.metrics ? undefined : RANK.exec(text)?.slice(1).find(Boolean));
    const run = own.run ?? before.run ?? ((own.seed ?? before.seed) && `seed=${own.seed ?? before.seed}`);
    if (run && own.seed) collector.seeds.set(run, pairKey(Number(own.seed)));
    const seed = (format.seed ?? SEED).exec(text)?.[1];
    if (seed && (rank ?? "0") === "0") seeds.add(seed);
    if (fields.length > 0) {
      const emit = format.redrawn || (!format.metrics && BAR.test(text)) ? draw : put;
      const form = format.metrics || emit === draw ? undefined : formOf(wordsOf(text));
      const total = toCount(
        own.total ?? own.epochs ?? (format.axis === "epoch" ? (before.total ?? before.epochs) : undefined),
      );
      const isCounted = own.step ?? own.epoch ?? own.batch ?? own.name ?? format.metrics;
      const epoch = format.axis === undefined ? (own.step ? toCount(own.epoch) : last?.epoch) : undefined;
      const [lastStep, lastGroups] = [last?.step, placed];
      for (const field of fields) {
        const name = format.rename?.(field.name, own) ?? field.name;
        const { isMetric, isLoss, kind } = about(name);
        const isResult =
          (asked(name) && kind !== "train") || (isMetric && kind === "val" && isMeasured(field.text));
        // A command may print its result on a line of its own, whatever trainer it is built on.
        const isAlone = source.oneRun && !isCounted && !format.step && asked(name) && isResult;
        // Spelt out, since object spreads here would double a large log's time.
        const seen = {
          name: field.name,
          text: field.text,
          own,
          before,
          placed: lastGroups,
          last: lastStep,
          isResult,
        };
        const step = isAlone ? (lastStep ?? 0) : (format.step ?? ownStep)(seen);
        const value = numberIn({ name, text: field.text });
        if (step === "skip" || value === null) continue;
        if (isLoss && format.placeholder?.[0].test(field.text)) leftOut.placeholders++;
        else if (step === null || (!isCounted && format.name === "text" && RECALLS.test(text))) {
          if (!isMetric || !isMeasured(field.text)) continue;
          leftOut.names.add(field.name);
          leftOut.values++;
          leftOut.line ||= line;
        } else if (typeof step === "function") {
          waiting.push((next) => emit({ line, step: step(next), epoch, form, run, rank }, name, value));
        } else if (!isMetric && !asked(name) && (!isCounted || (emit === draw && !collector.wants(name))))
          collector.wants(name);
        else {
          if (waiting.length > 0) for (const place of waiting) place(step);
          waiting = [];
          // A closing result is not one more rank's value for the last step.
          const isClosing = source.oneRun && !isCounted && asked(name) && step === countedAt;
          last = { line, step: isClosing ? step + 1 : step, epoch, total, form, run, rank };
          if (isCounted && asked(name)) countedAt = step;
          placed = own;
          emit(last, name, value);
          if (format === BY_STEP && !own.step && isMetric) guessed.add(name);
        }
      }
    }
    for (const group in own) before[group] = own[group] ?? before[group];
  }
  for (const place of waiting) place();
  flush();

  const { runs, others } = collector.finish(1);
  // Runs that follow each other each print their seed.
  const keys = [...seeds].map((seed) => pairKey(Number(seed)));
  if (keys.length === runs.length) for (const [at, run] of runs.entries()) run.pairKey ??= keys[at];
  const { notes } = source;
  if (leftOut.placeholders > 0) {
    const what = `${count(leftOut.placeholders, "negative value")} of the loss, printed by a rank that has none`;
    if (runs.length === 0)
      throw refusal(source, `it has only placeholders: ${what}. ${format.placeholder?.[1]}`);
    notes.push(`Left out ${what}.`);
  }
  if (runs.length === 0) return null;
  const read = [...guessed].filter((name) => !others.includes(name));
  if (read.length > 0)
    notes.push(`${read.join(", ")}: printed without a step, and given the last step printed before.`);
  if (leftOut.values > 0) {
    const names = [...leftOut.names].slice(0, 100).map(quote).join(", ");
    notes.push(
      `Left out ${count(leftOut.values, "value")} of ${names} without a step, the first on ${show(leftOut.line)}.`,
    );
  }
  return {
    format: format.name,
    axis: format.axis ?? "step",
    runs,
    others,
    ...(format.lossUnit && { lossUnit: format.lossUnit }),
  };
}

const wordsOf = (text: string) =>
  text.replace(/(?:\b(?:nan|inf)\b|\d[\w.+-]*|[^a-z\d]+){1,100}/gi, " ").trim();
