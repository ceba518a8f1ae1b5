/** Reads a printed log into rows, line by line, as its format declares. */

import { pairKey } from "../../core/tasks";
import { count } from "../../stats/words/numbers";
import { groupBy, type Reading } from "../log";
import { quote, refusal } from "../messages";
import { about, isAsked, namedLike, remembering } from "../names";
import { lineAt, type Source, showLine } from "../source";
import { readRows } from "../tables/read";
import { Table } from "../tables/table";
import { BAR, isMeasured, numberIn } from "./fields";
import { type Format, outputOf, ownOrLast, ownStep, parseLine, type Sighting, toCount } from "./format";
import { BY_STEP, withoutCounter } from "./general";
import { suggestPattern } from "./pattern";

/** A line that recalls a value, rather than measure it. */
const RECALLS = /\b(best|min(imum)?|lowest|sav(ed|ing)|load(ed|ing)|resum(ed|ing)|improved)\b|best_/i;
/** A heading that says whose the next line's values are. */
const HEADING = /^\W*(test|val(id(ation)?)?|eval(uation)?)\b[a-z ]{0,20}:$/i;
const RANK = /\b(?:(?:local_|global_)?rank|default|gpu|worker)[ =:_]?(\d+)\b(?![.%]\d?|\s?[MG]i?B)|^(\d+): /i;
const SEED =
  /(?<![\w./-]|data )(?:--|(?:random|manual|global)[ _])?seed(?: set to)?['"]?[ :=.]{1,80}(\d+)(?![\w.])/i;

/** These go into the table where they change. */
const MARKS = ["form", "total", "run", "seed", "rank"] as const;

/** What a line says of all its values. Its `form` is its words, without its numbers. */
type Place = { line: number; epoch?: number } & Partial<Record<(typeof MARKS)[number], string | number>>;

/** A log with no counter at all: one run's final values if it prints each once, else what may be counted. */
export function readStepless(source: Source): Reading | null {
  const reading = readPrinted({ ...source, x: undefined }, withoutCounter());
  const series = reading?.runs.flatMap((run) => run.series) ?? [];
  if (series.some(({ steps }) => steps.length > 1))
    return source.oneRun || source.x === "row" ? reading : null;
  return reading && { ...reading, axis: "final" };
}

/** `put` is for a printed value, and `draw` for one that may be drawn over before its step is done. */
function writersFor(table: Table, { redrawn, metrics }: Format) {
  let [row, rowStep] = [{ line: 0 } as Place, 0];
  const put = (place: Place, step: number, name: string, value: number) => {
    if (place.line !== row.line || step !== rowStep) {
      table.addRow(place.line);
      table.set("_count", step);
      table.set("_epoch", place.epoch);
      for (const mark of metrics ? MARKS.slice(1) : MARKS)
        if (place[mark] !== row[mark]) table.set(`_${mark}`, place[mark] || "none");
    }
    [row, rowStep] = [place, step];
    table.set(name, value);
  };
  const shown = new Map<string, number>();
  const drawn = new Map<string, Parameters<typeof put>>();
  const flush = () => {
    for (const latest of drawn.values()) put(...latest);
    drawn.clear();
  };
  const draw: typeof put = (place, step, name, value) => {
    const key = `${place.rank} ${name}`;
    // A bar shows a value until the next is set.
    if (!redrawn && shown.get(key) === value) return;
    const [first] = drawn.values();
    if (first?.[1] !== step) flush();
    shown.set(key, value);
    drawn.set(key, [place, step, name, value]);
  };
  return { put, draw, flush };
}

/** Null if no line has a step and a metric. */
export function readPrinted(source: Source, format: Format): Reading | null {
  const cure = (line: number) =>
    `Count the values with --x row, or say which to read with ${suggestPattern(lineAt(source, line), true)}`;
  const show = showLine(source);
  const table = new Table({ format: format.name ?? "text", isLogged: true, show, cure, ...format.traits });
  const { put, draw, flush } = writersFor(table, format);
  const isWanted = remembering((name) => {
    const { isMetric, isUnnamed, isLearningRate, isGradientNorm } = about(name);
    const isNamed = [source.metric, source.x].some((given) => given && namedLike([name], given).length > 0);
    const isAid = isLearningRate || isGradientNorm;
    return isMetric || isUnnamed || isAid || isNamed || table.traits.isListed?.(name);
  });
  const before: Sighting["before"] = {};
  const seeds = new Set<string>();
  const guessed = new Set<string>();
  let leftOut: { name: string; value: number; line: number; mayClose: boolean }[] = [];
  // Values wait here for the next step.
  const waiting: ((next?: number) => void)[] = [];
  const release = (next?: number) => {
    while (waiting.length > 0) waiting.shift()?.(next);
  };
  let [placeholders, heading, placed] = [0, "", {} as Sighting["placed"]];
  let last: { place: Place; step: number } | undefined;
  /** The last step at which the metric asked for stood beside a counter. */
  let countedAt: number | undefined;

  for (const { line, text } of outputOf(source, format.listing)) {
    const { own, fields } = parseLine(format, text, heading);
    heading = HEADING.test(text) ? `${text} | ` : "";
    const rank = own.rank ?? (format.metrics ? undefined : RANK.exec(text)?.slice(1).find(Boolean));
    const printedSeed = (format.seed ?? SEED).exec(text)?.[1];
    if (printedSeed && (rank ?? "0") === "0") seeds.add(printedSeed);
    const emit = format.redrawn || (!format.metrics && fields.length > 0 && BAR.test(text)) ? draw : put;
    const isCounted = own.step ?? own.epoch ?? own.batch ?? own.name ?? format.metrics;
    const byEpoch = format.x === "epoch";
    const place: Place = {
      line,
      rank,
      form: fields.length === 0 || emit === draw ? undefined : wordsOf(text),
      total: toCount(own.total ?? own.epochs ?? (byEpoch ? (before.total ?? before.epochs) : "")),
      epoch: byEpoch ? undefined : own.step || format.x ? toCount(own.epoch) : last?.place.epoch,
      run: own.run ?? before.run,
      seed: own.seed ?? before.seed,
    };
    const seen: Sighting = { name: "", text: "", own, before, placed, last: last?.step, isResult: false };
    for (const field of fields) {
      const name = format.rename?.(field.name, own) ?? field.name;
      const [{ isMetric, isLoss, isExtreme, kind }, asked] = [about(name), isAsked(source, name)];
      if (!isWanted(name) || !(isCounted || isMetric || asked)) {
        // It is named among the others.
        if (isCounted || (last && isMeasured(field.text))) table.column(name);
        continue;
      }
      const isResult = (asked && kind !== "train") || (isMetric && kind === "val" && isMeasured(field.text));
      [seen.name, seen.text, seen.isResult] = [field.name, field.text, isResult];
      // A command may print its result on a line of its own, whatever trainer it is built on.
      const isAlone = source.oneRun && !isCounted && asked;
      const step = (format.step ?? (isAlone ? ownOrLast : ownStep))(seen);
      const value = numberIn(field.text, isLoss);
      if (step === "skip" || value === null) continue;
      const isRecalled = !isCounted && RECALLS.test(text) && !(asked && isExtreme);
      if (isLoss && format.placeholder?.[0].test(field.text)) placeholders++;
      else if (step === null || (isRecalled && !format.name)) {
        const mayClose = isResult && !isRecalled && Object.keys(own).length === 0;
        if (mayClose || (isMetric && isMeasured(field.text))) leftOut.push({ name, value, line, mayClose });
      } else if (typeof step === "function") waiting.push((next) => emit(place, step(next), name, value));
      else {
        release(step);
        // A closing result is not one more rank's value for the last step.
        last = { place, step: isAlone && step === countedAt ? step + 1 : step };
        if (isCounted && asked) countedAt = step;
        placed = own;
        emit(place, last.step, name, value);
        if (format === BY_STEP && !own.step && isMetric) guessed.add(name);
      }
    }
    if (own.step && fields.length === 0) release(toCount(own.step));
    for (const group in own) before[group] = own[group] ?? before[group];
  }
  release();
  flush();
  // A result that is printed once, after the last step, is that step's.
  const closing = leftOut.filter(({ line, mayClose }) => mayClose && last && line > last.place.line);
  for (const [name, [one, again]] of groupBy(closing, ({ name }) => name)) {
    if (!last || again) continue;
    put({ ...last.place, line: one.line }, last.step, name, one.value);
    guessed.add(name);
    leftOut = leftOut.filter((other) => other !== one);
  }

  const { notes } = source;
  if (table.length === 0 && placeholders === 0) return null;
  table.traits.step = { name: "_count", x: format.x ?? "step" };
  const reading = readRows(source, table);
  const isRead = (name: string) => !about(name).isGradientNorm || isAsked(source, name);
  const hasMetric = reading.runs.some(({ series }) => series.some(({ metric }) => isRead(metric)));
  if (placeholders > 0) {
    const what = `${count(placeholders, "negative value")} of the loss, printed by a rank that has none`;
    if (!hasMetric) throw refusal(source, `it has only placeholders: ${what}. ${format.placeholder?.[1]}`);
    notes.push(`Left out ${what}.`);
  }
  if (!hasMetric) return null;
  // Runs that follow each other each print their seed.
  const keys = [...seeds].map((seed) => pairKey(Number(seed)));
  if (keys.length === reading.runs.length)
    for (const [at, run] of reading.runs.entries()) run.pairKey ??= keys[at];
  const read = [...guessed].filter((name) => !reading.others.includes(name));
  if (read.length > 0)
    notes.push(`${read.join(", ")}: printed without a step, and given the last step printed before.`);
  if (leftOut[0]) {
    const names = [...new Set(leftOut.map(({ name }) => name))].slice(0, 100).map(quote).join(", ");
    const what = `${count(leftOut.length, "value")} of ${names}`;
    notes.push(`Left out ${what} without a step, the first on ${show(leftOut[0].line)}.`);
  }
  return reading;
}

const wordsOf = (text: string) =>
  text.replace(/(?:\b(?:nan|inf)\b|\d[\w.+-]*|[^a-z\d]+){1,100}/gi, " ").trim();
