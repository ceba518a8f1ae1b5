/** What to say of how logs were read and given, beside what the statistics say. */

import { basename } from "node:path";
import { warnOfSettings } from "../../stats/guards/settings";
import { TRAIN_WINDOW } from "../../stats/series";
import { bothSides, mapSides } from "../../stats/sides";
import type { Comparison, Sides, Warning } from "../../stats/types";
import { list } from "../../stats/words/numbers";
import { quote } from "../messages";
import { isExtreme, isMetricName, kindOf } from "../names";
import { COUNTS, type Entry, isListed } from "./entries";

const MOST_PAIRS_NAMED = 10;

const warn = (message: string): Warning => ({ code: "imported-log", message });
const distinct = <T>(items: T[]) => [...new Set(items)];
const seriesRead = (entry: Entry, { series }: Comparison) =>
  series === "train" ? entry.train : entry.series;

/** A seed that a script prints whatever its run, or that several runs share, cannot pair them. */
export function withoutSharedSeeds(entries: Sides<Entry[]>): Warning[] {
  const [side] = Object.entries(entries).flatMap(([name, side]: [string, Entry[]]) => {
    const keys = side.flatMap(({ picked, run }) => (picked.run.arm ? [] : (run.pairKey ?? [])));
    return new Set(keys).size < keys.length ? name : [];
  });
  if (!side) return [];
  for (const { run } of bothSides(entries)) run.pairKey = null;
  return [
    warn(
      `Several of the ${side}'s runs record the same seed, so seeds were not used to pair them. Runs on one seed understate the noise.`,
    ),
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
  const others = logged.filter(
    (name) => !read.includes(name) && isMetricName(name) && !isExtreme(name) && kindOf(name) !== "train",
  );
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

export function doubtLogs(entries: Sides<Entry[]>, comparison: Comparison, isAsked: boolean): Warning[] {
  const all = bothSides(entries);
  const messages = [
    ...doubtSteps(all, comparison),
    ...doubtSides(entries),
    ...(isAsked ? [] : doubtSeries(all, comparison)),
    ...gatherNotes(all),
  ];
  return [...messages.map(warn), ...doubtRecords(entries)];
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
function doubtSeries(entries: Entry[], comparison: Comparison): string[] {
  const read = new Set(entries.map((entry) => seriesRead(entry, comparison)?.metric));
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

/** Mistakes that are easy to make when naming files. */
function doubtSides(entries: Sides<Entry[]>): string[] {
  const references = new Set(entries.reference.map(({ picked }) => picked.run));
  const twice = entries.candidate.find(({ picked }) => references.has(picked.run));
  const mixed = mapSides(entries, (side, name) => {
    const arms = distinct(side.flatMap(({ picked }) => picked.run.arm ?? []));
    return arms.length > 1 ? [`The ${name} side mixes the arms ${arms.map(quote).join(", ")}.`] : [];
  });
  return [
    ...(twice ? [`${twice.run.label} is on both sides, which pulls the gap towards zero.`] : []),
    ...bothSides(mixed),
  ];
}

/** Only Yardstick's own runs record their settings and their device. */
function doubtRecords(entries: Sides<Entry[]>): Warning[] {
  const records = mapSides(entries, (side) =>
    side.flatMap(({ run }) => (run.role === "seed" && run.record) || []),
  );
  const { reference, candidate } = mapSides(records, ([first]) => first?.task);
  const settings = reference && candidate ? warnOfSettings({ reference, candidate }) : [];
  const machines = distinct(
    bothSides(records).map(({ environment: { device, torch } }) => `${device} with torch ${torch}`),
  );
  if (machines.length < 2) return settings;
  return [
    ...settings,
    { code: "different-environments", message: `The runs were made on ${machines.join(" and ")}.` },
  ];
}

function doubtSteps(entries: Entry[], { series, step, target, verdict }: Comparison): string[] {
  const { axis } = (entries[0] as Entry).picked.log;
  if (series === null) return [];
  if (step === null && !target) {
    const ends = entries.map(({ run: { label, train, val } }) => {
      const [validation, training] = [val, train].map(({ steps }) => steps.at(-1) ?? "none");
      return `${label} (validation ${validation}, training ${training})`;
    });
    return verdict === "diverged"
      ? []
      : [`The last steps logged are: ${list(ends)}. To compare the ends anyway, give lists of final losses.`];
  }
  if (axis !== "step") {
    const alone =
      series === "train" ? ` The training loss is the last one alone, not a mean of ${TRAIN_WINDOW}.` : "";
    return [`The steps here are ${COUNTS[axis]}.${alone}`];
  }
  if (series !== "train" || step === null || step >= 2 * TRAIN_WINDOW) return [];
  return [
    `The last ${TRAIN_WINDOW} steps are most of these runs, so the gap tells how fast they fell more than where they ended.`,
  ];
}
