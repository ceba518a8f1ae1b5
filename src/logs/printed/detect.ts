/** Which format a printed log has. */

import { isSplitName } from "../names";
import type { Source } from "../source";
import { about } from "./fields";
import { BY_BAR, BY_BATCH, BY_EPOCH, BY_LEADING_COUNT, BY_STEP, type Format, TWO_COLUMNS } from "./formats";
import { isAsked, outputOf, parseLine } from "./lines";
import { KNOWN } from "./trainers";

const LINES_SAMPLED = 2000;

export function findKnownFormat(source: Source): Format | undefined {
  for (const block of source.blocks()) {
    const starts = block.replace(/^(.{1000}).+/gm, "$1").replace(/\n\s+/g, "\n");
    const format = KNOWN.find(({ mark }) => mark?.test(starts));
    if (format) return format;
  }
  return undefined;
}

/** The general format that suits the counter which most lines with a metric have, and how many have a step. */
export function findGeneralFormat(source: Source): { format?: Format; lines: number } {
  const asked = isAsked(source);
  const seen = { step: 0, epoch: 0, headings: 0, batch: 0, bar: 0, leading: 0, all: 0 };
  for (const { text } of outputOf(source, undefined, false)) {
    if (/^\W*epoch\W{1,9}\d/i.test(text)) seen.headings++;
    const { own, fields } = parseLine(BY_STEP, text);
    if (!fields.some(({ name }) => about(name).isMetric || asked(name) || isSplitName(name))) continue;
    if (own.step) seen.step++;
    else if (own.epoch && !own.batch) seen.epoch++;
    if (own.batch || own.count) seen.bar++;
    if (parseLine(BY_BATCH, text).own.batch && fields.some(({ name }) => about(name).kind !== "val"))
      seen.batch++;
    if (parseLine(BY_LEADING_COUNT, text).own.step) seen.leading++;
    if (++seen.all === LINES_SAMPLED) break;
  }
  const hasEpochs = seen.epoch > 0 || (seen.headings > 1 && seen.all > 0);
  const choices: [boolean, Format][] = [
    [seen.step > seen.epoch / 3 && (seen.step > 1 || seen.bar === 0), BY_STEP],
    [hasEpochs && seen.batch > 0, BY_BATCH],
    [hasEpochs, BY_EPOCH],
    [seen.bar > 0, BY_BAR],
    [seen.leading > Math.max(1, seen.all / 2), BY_LEADING_COUNT],
  ];
  return { format: choices.find(([fits]) => fits)?.[1], lines: seen.step };
}

/** Two bare columns are steps and losses if the first is evenly spaced, and goes further than seeds do. */
export function findBareFormat(source: Source): Format | undefined {
  const lines = source.head
    .split("\n", 200)
    .map((line) => line.trim())
    .filter((line) => /^[^#]/.test(line));
  const [a = 0, b = 0, c = 0, d = 0] = lines.map((line) => Number.parseInt(line, 10));
  if (!(a < b && b < c && d - c === c - b) || (c - b === 1 && lines.length < 50)) return undefined;
  if (!lines.slice(0, -1).every((line) => TWO_COLUMNS.parts[0]?.test(line))) return undefined;
  source.notes.push("There is no header: the two columns were taken as the step and the training loss.");
  return TWO_COLUMNS;
}
