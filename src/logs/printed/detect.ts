/** Which format a printed log has. */

import { about, isAsked } from "../names";
import type { Source } from "../source";
import {
  BY_BAR,
  BY_BATCH,
  BY_EPOCH,
  BY_LEADING_COUNT,
  BY_STEP,
  byCounter,
  type Format,
  type Groups,
} from "./formats";
import { outputOf, parseLine } from "./lines";
import { DICTIONARY, KNOWN, trainerOutput } from "./trainers";

const LINES_SAMPLED = 2000;

export function findKnownFormat(source: Source): Format | undefined {
  for (const block of source.blocks()) {
    const starts = block.replace(/^(.{1000}).+/gm, "$1").replace(/\n\s+/g, "\n");
    const format = KNOWN.find(({ mark }) => mark?.test(starts));
    if (format) return format;
  }
  return undefined;
}

/** The general format that suits the counter which most lines with a metric have. */
export function findGeneralFormat(source: Source): Format | undefined {
  const lines: { text: string; own: Groups; names: ReturnType<typeof about>[] }[] = [];
  let headings = 0;
  for (const { text } of outputOf(source, undefined, false)) {
    if (/^\W*epoch\W{1,9}\d/i.test(text)) headings++;
    const { own, fields } = parseLine(BY_STEP, text);
    const names = fields.map(({ name }) => about(name));
    const isScored =
      names.some((one) => one.isMetric || one.isSplit) || fields.some(({ name }) => isAsked(source, name));
    if (isScored && lines.push({ text, own, names }) === LINES_SAMPLED) break;
  }
  const count = (test: (line: (typeof lines)[number]) => unknown) => lines.filter(test).length;
  const steps = count(({ own }) => own.step);
  const epochs = count(({ own }) => !own.step && own.epoch && !own.batch);
  const bars = count(({ own }) => own.batch || own.count);
  const training = lines.filter(({ names }) => names.some(({ kind }) => kind !== "val"));
  const leading = count(({ text }) => parseLine(BY_LEADING_COUNT, text).own.step);
  const dictionaries = count(({ text }) => DICTIONARY.test(text));
  const losses = count(({ names }) => names.some(({ isLoss }) => isLoss));
  const hasEpochs = epochs > 0 || (headings > 1 && lines.length > 0);
  const choices: [boolean, Format][] = [
    // A stray line can look like either, so the Trainer's dictionaries must be most of the lines with a step.
    [dictionaries > 0 && dictionaries >= steps / 2, trainerOutput()],
    [steps > epochs / 3 && (steps > 1 || bars === 0), BY_STEP],
    [hasEpochs && training.some(({ text }) => parseLine(BY_BATCH, text).own.batch), BY_BATCH],
    [hasEpochs, BY_EPOCH],
    [bars > 0, BY_BAR],
    // Lines without a loss, however many, do not hide those with one.
    [leading > Math.max(1, (losses || lines.length) / 2), BY_LEADING_COUNT],
    [source.x !== undefined, byCounter(source.x ?? "")],
  ];
  return choices.find(([fits]) => fits)?.[1];
}
