/** Warnings that come from how logs were read and given, beside those that the statistics raise. */

import { basename } from "node:path";
import { bothSides, mapSides } from "../../stats/entries";
import { warnOfSettings } from "../../stats/guards/settings";
import { TRAIN_WINDOW } from "../../stats/series";
import type { Comparison, Sides, Warning } from "../../stats/types";
import { quote } from "../messages";
import type { Axis } from "../types";
import { COUNTS, type Entry } from "./entries";

const MOST_FILES_NAMED = 3;

const warn = (message: string): Warning => ({ code: "imported-log", message });

/** Each note once, with the files that it is about. */
export function warnOfNotes(entries: Entry[]): Warning[] {
  const filesOf = new Map<string, Set<string>>();
  for (const { notes, picked, run } of entries) {
    const name = picked.run.name === null ? run.label : basename(picked.log.file);
    for (const note of notes) filesOf.set(note, (filesOf.get(note) ?? new Set<string>()).add(name));
  }
  return [...filesOf].map(([note, files]) => {
    const more = files.size > MOST_FILES_NAMED ? ` and ${files.size - MOST_FILES_NAMED} more` : "";
    return warn(`${[...files].slice(0, MOST_FILES_NAMED).join(", ")}${more}: ${note}`);
  });
}

/** Mistakes that are easy to make when naming files. */
export function doubtSides(entries: Sides<Entry[]>): Warning[] {
  const warnings: Warning[] = [];
  const references = new Set(entries.reference.map(({ picked }) => picked.run));
  const twice = entries.candidate.find(({ picked }) => references.has(picked.run));
  if (twice) warnings.push(warn(`${twice.run.label} is on both sides, which pulls the gap towards zero.`));
  for (const side of ["reference", "candidate"] as const) {
    const arms = [...new Set(entries[side].flatMap(({ picked }) => picked.run.arm ?? []))];
    if (arms.length > 1)
      warnings.push(warn(`The ${side} side mixes the arms ${arms.map(quote).join(", ")}.`));
  }
  return [...warnings, ...doubtRecords(entries)];
}

/** Only Yardstick's own runs record their settings and their device. */
function doubtRecords(entries: Sides<Entry[]>): Warning[] {
  const records = mapSides(entries, (side) => side.flatMap(({ run }) => run.record ?? []));
  const { reference, candidate } = mapSides(records, ([first]) => first?.task);
  const settings = reference && candidate ? warnOfSettings({ reference, candidate }) : [];
  const setUps = new Set(
    bothSides(records).map(({ environment, torch }) => `${environment.device} with torch ${torch}`),
  );
  if (setUps.size < 2) return settings;
  return [
    ...settings,
    { code: "different-environments", message: `The runs were made on ${[...setUps].join(" and ")}.` },
  ];
}

/** Where each run's losses end, for runs that share no step. */
export function warnOfNoCommonStep(entries: Entry[]): Warning {
  const ends = entries.slice(0, MOST_FILES_NAMED * 2).map(({ run: { label, train, val } }) => {
    const [heldOut, training] = [val, train].map(({ steps }) => steps.at(-1) ?? "none");
    return `${label} (held-out ${heldOut}, training ${training})`;
  });
  return warn(
    `The last steps logged are: ${ends.join(", ")}. To compare the ends anyway, give lists of final losses.`,
  );
}

export function doubtSteps({ metric, step }: Comparison, axis: Axis): Warning[] {
  const averaged = metric === "train_loss";
  if (axis !== "step") {
    const alone = averaged ? ` The training loss is the last one alone, not a mean of ${TRAIN_WINDOW}.` : "";
    return [warn(`The steps here are ${COUNTS[axis]}.${alone}`)];
  }
  if (!averaged || step === null || step >= 2 * TRAIN_WINDOW) return [];
  return [
    warn(
      `The last ${TRAIN_WINDOW} steps are most of these runs, so the gap tells how fast they fell more than where they ended.`,
    ),
  ];
}
