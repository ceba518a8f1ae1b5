/** What to say of how logs were read and given, beside what the statistics say. */

import { basename } from "node:path";
import { bothSides, mapSides } from "../../stats/sides";
import type { Comparison, Sides } from "../../stats/types";
import { distinct, list } from "../../stats/words/numbers";
import { quote } from "../messages";
import { about } from "../names";
import { COUNTS, type Entry, isListed } from "./entries";

const MOST_PAIRS_NAMED = 10;

const seriesRead = (entry: Entry, { series }: Comparison) =>
  series === "train" ? entry.train : entry.series;

/** A seed that a script prints whatever its run, or that several runs share, cannot pair them. */
export function withoutSharedSeeds(entries: Sides<Entry[]>): string[] {
  const [side] = Object.entries(entries).flatMap(([name, side]: [string, Entry[]]) => {
    const keys = side.flatMap(({ picked, run }) => (picked.run.arm ? [] : (run.pairKey ?? [])));
    return new Set(keys).size < keys.length ? name : [];
  });
  if (!side) return [];
  for (const { run } of bothSides(entries)) run.pairKey = null;
  return [
    `Several of the ${side}'s runs record the same seed, so seeds were not used to pair them. Runs on one seed understate the noise.`,
  ];
}

/** Which series were read and who was paired with whom, so that the user can check both. */
export function describeChoices(entries: Sides<Entry[]>, comparison: Comparison): string[] {
  const curves = bothSides(entries).filter((entry) => !isListed(entry));
  const read = distinct(curves.flatMap((entry) => seriesRead(entry, comparison)?.metric ?? []));
  const logged = distinct(
    bothSides(entries).flatMap(({ picked: { log, run } }) => [
      ...run.series.map(({ metric }) => metric),
      ...(log.others ?? []),
    ]),
  );
  const others = logged.filter((name) => {
    const { isMetric, isExtreme, kind } = about(name);
    return !read.includes(name) && isMetric && !isExtreme && kind !== "train";
  });
  const { pairs } = comparison;
  const partners = pairs
    .slice(0, MOST_PAIRS_NAMED)
    .map(({ reference, candidate }) => `${candidate} with ${reference}`);
  const inOrder = pairs.length > 0 && curves.some(({ run }) => run.pairKey === null);
  return [
    read.length > 0 && `Series compared: ${read.map(quote).join(", ")}.`,
    read.length > 0 &&
      others.length > 0 &&
      `To judge another, give --metric or --candidate-metric: ${list(others.map(quote))}.`,
    inOrder &&
      `Paired in order: ${partners.join(", ")}${pairs.length > MOST_PAIRS_NAMED ? ", and so on" : ""}.`,
  ].filter((sentence) => sentence !== false);
}

export function notesOn(entries: Sides<Entry[]>, isSeriesGiven: boolean): string[] {
  const all = bothSides(entries);
  const { axis } = (all[0] as Entry).picked.log;
  return [
    ...(axis === "step" || axis === "final" ? [] : [`The steps here are ${COUNTS[axis]}.`]),
    ...findMixedArms(entries),
    ...(isSeriesGiven ? [] : findAverages(all)),
    ...gatherNotes(all),
  ];
}

/** Each note once, with the files that it is about. */
function gatherNotes(entries: Entry[]): string[] {
  const filesOf = new Map<string, Set<string>>();
  for (const { notes, picked, run } of entries) {
    const name = picked.run.name === null ? run.label : basename(picked.log.file);
    for (const note of notes) filesOf.set(note, (filesOf.get(note) ?? new Set<string>()).add(name));
  }
  return [...filesOf].map(([note, files]) => `${list([...files])}: ${note}`);
}

/** A series that only some runs have, such as a weight average's loss, is often the one that they are judged by. */
function findAverages(entries: Entry[]): string[] {
  const read = new Set(entries.map(({ series }) => series.metric));
  const rivals = entries.flatMap(({ picked: { run } }) =>
    run.series.filter(
      ({ kind, metric }) => kind === "val" && !read.has(metric) && /ema|swa|avg/i.test(metric),
    ),
  );
  const names = distinct(rivals.map(({ metric }) => quote(metric)));
  return names.length > 0
    ? [`The logs also have ${list(names)}. If that is the result, give it as --metric or --candidate-metric.`]
    : [];
}

function findMixedArms(entries: Sides<Entry[]>): string[] {
  const mixed = mapSides(entries, (side, name) => {
    const arms = distinct(side.flatMap(({ picked }) => picked.run.arm ?? []));
    return arms.length > 1 ? [`The ${name} side mixes the arms ${arms.map(quote).join(", ")}.`] : [];
  });
  return bothSides(mixed);
}
