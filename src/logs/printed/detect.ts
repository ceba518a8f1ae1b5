/** Which format a printed log has. */

import { about, isAsked } from "../names";
import type { Source } from "../source";
import { BY_BAR, BY_BATCH, BY_EPOCH, BY_LEADING_COUNT, BY_STEP, byCounter, type Format } from "./formats";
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
  const seen = {
    step: 0,
    epoch: 0,
    headings: 0,
    batch: 0,
    bar: 0,
    leading: 0,
    trainer: 0,
    losses: 0,
    all: 0,
  };
  for (const { text } of outputOf(source, undefined, false)) {
    if (/^\W*epoch\W{1,9}\d/i.test(text)) seen.headings++;
    const { own, fields } = parseLine(BY_STEP, text);
    if (!fields.some(({ name }) => about(name).isMetric || isAsked(source, name) || about(name).isSplit))
      continue;
    if (own.step) seen.step++;
    else if (own.epoch && !own.batch) seen.epoch++;
    if (own.batch || own.count) seen.bar++;
    if (parseLine(BY_BATCH, text).own.batch && fields.some(({ name }) => about(name).kind !== "val"))
      seen.batch++;
    if (parseLine(BY_LEADING_COUNT, text).own.step) seen.leading++;
    if (DICTIONARY.test(text)) seen.trainer++;
    if (fields.some(({ name }) => about(name).isLoss)) seen.losses++;
    if (++seen.all === LINES_SAMPLED) break;
  }
  const hasEpochs = seen.epoch > 0 || (seen.headings > 1 && seen.all > 0);
  const choices: [boolean, Format][] = [
    // A stray line can look like either, so the Trainer's dictionaries must be most of the lines with a step.
    [seen.trainer > 0 && seen.trainer >= seen.step / 2, trainerOutput()],
    [seen.step > seen.epoch / 3 && (seen.step > 1 || seen.bar === 0), BY_STEP],
    [hasEpochs && seen.batch > 0, BY_BATCH],
    [hasEpochs, BY_EPOCH],
    [seen.bar > 0, BY_BAR],
    // Lines without a loss, however many, do not hide those with one.
    [seen.leading > Math.max(1, (seen.losses || seen.all) / 2), BY_LEADING_COUNT],
    [source.x !== undefined, byCounter(source.x ?? "")],
  ];
  return choices.find(([fits]) => fits)?.[1];
}
