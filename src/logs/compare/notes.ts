/** What to say of how logs were read and given, beside what the statistics say. */

import { basename } from "node:path";
import { bothSides, SIDES } from "../../stats/sides";
import type { Comparison, Sides } from "../../stats/types";
import { distinct, list } from "../../stats/words/numbers";
import { groupBy } from "../log";
import { quote } from "../messages";
import { about } from "../names";
import { type Entry, isCurve } from "./entries";
import { loggedIn } from "./pick-series";

const MOST_PAIRS_NAMED = 10;
const COUNTED: Record<string, string> = { epoch: "epochs", entry: "log entries" };

const quoted = (names: string[]) => distinct(names).map(quote);
export const armsOf = (side: Entry[]) => distinct(side.map(({ run }) => run.arm));

/** A seed that a script prints whatever its run, or that several runs share, cannot pair them. */
export function withoutSharedSeeds(entries: Sides<Entry[]>): string[] {
  const side = SIDES.find((name) => {
    const keys = entries[name].flatMap(({ run }) => (run.arm ? [] : (run.pairKey ?? [])));
    return new Set(keys).size < keys.length;
  });
  if (!side) return [];
  for (const { result } of bothSides(entries)) result.pairKey = null;
  return [
    `Several of the ${side}'s runs record the same seed, so seeds were not used to pair them. Runs on one seed understate the noise.`,
  ];
}

/** Which series were read and who was paired with whom, so that the user can check both. */
export function describeChoices(all: Entry[], { pairs, series }: Comparison): string[] {
  const curves = all.filter(isCurve);
  const read = curves.flatMap((entry) => (series === "train" ? entry.train : entry.series)?.metric ?? []);
  const others = distinct(all.flatMap(loggedIn)).filter((name) => {
    const { isMetric, isExtreme, kind } = about(name);
    return read.length > 0 && !read.includes(name) && isMetric && !isExtreme && kind !== "train";
  });
  const partners = pairs.map(({ reference, candidate }) => `${candidate} with ${reference}`);
  if (partners.length > MOST_PAIRS_NAMED) partners.splice(MOST_PAIRS_NAMED, Infinity, "and so on");
  const inOrder = pairs.length > 0 && curves.some(({ result }) => result.pairKey === null);
  return [
    read.length > 0 && `Series compared: ${quoted(read).join(", ")}.`,
    others.length > 0 && `To judge another, give --metric or --candidate-metric: ${list(quoted(others))}.`,
    inOrder && `Paired in order: ${partners.join(", ")}.`,
  ].filter((sentence) => sentence !== false);
}

export function notesOn(entries: Sides<Entry[]>, isSeriesGiven: boolean): string[] {
  const all = bothSides(entries);
  const counted = COUNTED[all[0]?.log.axis ?? ""];
  const mixed = Object.entries(entries).map(([name, side]) => {
    const arms = quoted(armsOf(side).filter((arm) => arm !== undefined));
    return arms.length > 1 && `The ${name} side mixes the arms ${arms.join(", ")}.`;
  });
  // A series that only some runs have, such as a weight average's loss, is often the one that they are judged by.
  const read = new Set(all.map(({ series }) => series.metric));
  const averages = (isSeriesGiven ? [] : all)
    .flatMap(({ run }) => run.series.flatMap(({ kind, metric }) => (kind === "val" ? metric : [])))
    .filter((metric) => !read.has(metric) && /ema|swa|avg/i.test(metric));
  const noted = all.flatMap(({ notes, log, run, result }) =>
    notes.map((note) => ({ note, file: run.name === null ? result.label : basename(log.file) })),
  );
  return [
    counted !== undefined && `The steps here are ${counted}.`,
    ...mixed,
    averages.length > 0 &&
      `The logs also have ${list(quoted(averages))}. If that is the result, give it as --metric or --candidate-metric.`,
    ...[...groupBy(noted, ({ note }) => note)].map(
      ([note, own]) => `${list(distinct(own.map(({ file }) => file)))}: ${note}`,
    ),
  ].filter((sentence) => sentence !== false);
}
