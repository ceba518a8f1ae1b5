/** How a printed format is declared, and what it finds on a log's lines. */

import { whole } from "../../stats/words/numbers";
import { type Line, linesOf, type Source } from "../source";
import type { Traits } from "../tables/table";
import { BAR, type Field, fieldsIn } from "./fields";

export type Groups = Record<string, string | undefined>;

/** One value on its line. */
export interface Sighting extends Field {
  /** The groups that this line's parts matched, and the latest of each on earlier lines. */
  own: Groups;
  before: Groups;
  /** The step of the last value that had one, and the groups of its line. */
  last: number | undefined;
  placed: Groups;
  /** A validation metric, or the one asked for. */
  isResult: boolean;
}

/**
 * A value's step. `skip` is for what is no measurement, and null for what is left out with a note. A function
 * waits for the step of the next value.
 */
export type Step = number | null | "skip" | ((next: number | undefined) => number);

export interface Format {
  /** `text` by default. */
  name?: string;
  /** Matches a line that only this trainer prints. */
  mark?: RegExp;
  /**
   * Each is cut from the line where it matches, and the labelled numbers in the rest are the line's values. Groups
   * called `name` and `value` give its one value instead, and `step`, `epoch` and `total` are counters.
   */
  parts: RegExp[];
  /** Puts a line in the usual form, before its parts are cut. */
  rewrite?(line: string): string;
  /** By default the line's own. */
  step?(seen: Sighting): Step;
  rename?(name: string, own: Groups): string;
  /** The line that gives the run's seed, where other seeds are printed too. */
  seed?: RegExp;
  traits?: Pick<Traits, "isListed" | "cure" | "lossUnit">;
  /** What its steps count, if not steps. */
  x?: string;
  /** In a user's pattern, the groups that are metrics. */
  metrics?: string[];
  /** Lines are drawn over each other, as a progress bar's are in any format: the last drawing at a step counts. */
  redrawn?: boolean;
  /** A loss that stands for none, and what to do if there is no other. */
  placeholder?: [text: RegExp, cure: string];
  /** The first line of a block that is not output, and the line that ends it. */
  listing?: [from: RegExp, until: RegExp];
}

export const toCount = (text: string | undefined) =>
  text ? Number(text) || Number(text.replaceAll(",", "")) : undefined;
export const ownStep = ({ own }: Sighting): Step => toCount(own.step) ?? null;
export const ownOrLast = (seen: Sighting): Step => ownStep(seen) ?? (seen.isResult ? (seen.last ?? 0) : null);

/** Numbers each metric's values, where there is no step. */
export function counting(): (seen: Sighting) => number {
  const counts = new Map<string, number>();
  return ({ name, own }) => {
    const key = `${own.run} ${own.rank} ${own.split} ${name}`;
    return counts.set(key, (counts.get(key) ?? 0) + 1).get(key) as number;
  };
}

/** Longer lines are dumps of data, on which patterns would take minutes. */
const MAX_PRINTED_LINE = 20_000;
const RANK_PREFIX = /^\[(?:rank|default) ?\d+\]:?\s*/i;
/** What is printed next shares a progress bar's line. */
const AFTER_BAR = new RegExp(`(?:${BAR.source.replace(/\?<\w+>/g, "?:")})[^\\]]{0,1000}\\]`, "g");

export function* outputOf(source: Source, listing?: Format["listing"], mend = true) {
  let held: Line[] = [];
  for (const { text: raw, line } of linesOf(source, mend)) {
    if (raw.length > MAX_PRINTED_LINE) {
      if (mend) source.notes.push(`Lines of over ${whole(MAX_PRINTED_LINE)} characters were left out.`);
      continue;
    }
    const isBar = raw.includes("it/s") || raw.includes("s/it") || raw.includes("%|");
    for (const part of isBar ? raw.replace(AFTER_BAR, "$&\n").split("\n") : [raw]) {
      const text = part.trim();
      if (text === "") continue;
      if (held.length > 0 && listing?.[1].test(raw)) held = [];
      else if (held.length > 0 || listing?.[0].test(raw)) held.push({ text, line });
      else yield { text, line };
    }
  }
  yield* held;
}

export function parseLine({ parts, metrics, rewrite }: Format, text: string, heading = "") {
  const own: Groups = {};
  let rest = metrics ? text : text.replace(RANK_PREFIX, "");
  if (!/\d|nan|inf/i.test(rest) || (!metrics && rest.startsWith("#"))) return { own, fields: [] };
  rest = rewrite?.(rest) ?? rest;
  for (const part of parts) {
    const match = part.exec(rest);
    if (!match) continue;
    for (const group in match.groups) own[group] ??= match.groups[group];
    rest = `${rest.slice(0, match.index)}|${rest.slice(match.index + match[0].length)}`;
  }
  const fields = own.value === undefined ? [] : [{ name: own.name ?? "value", text: own.value }];
  for (const name of metrics ?? []) if (own[name] !== undefined) fields.push({ name, text: own[name] });
  if (metrics || fields.length > 0) return { own, fields };
  return { own, fields: fieldsIn(Object.keys(own).length > 0 ? rest : heading + rest) };
}
