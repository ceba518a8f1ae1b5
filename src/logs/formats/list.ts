/** A plain list of final values, one run a line, with or without labels. */

import type { Reading } from "../log";
import { MAX_RUNS, quote, refusal } from "../messages";
import { about, isLossName, isMetricName, isSummaryLabel, spoken } from "../names";
import { isNumber } from "../numbers";
import { findCut, type Source, showLine, wholeText } from "../source";
import { readTable } from "../tables/read";
import { Table } from "../tables/table";

const MOST_TITLE_LINES = 5;
/** A label that is the start of a training log's line. */
const IN_TRAINING = /^\W*((epoch|step|iter(ation)?)\W*\d|\d+(\/|, +)\d)|loss\W+\d+\.\d/i;

type Entry = ReturnType<typeof parseEntry>;

/** `cell` is null if the line does not end in a number. */
function parseEntry(text: string, line: number) {
  const bare = text.replace(/^[-*•]\s+/, "").replaceAll('"', "");
  if (isNumber(bare)) return { line, text, label: "", cell: bare };
  const match = bare.length < 300 ? /^(.*?\p{L}.*?)(?:\s*[:=;]\s*|,?\s+|,)([^\s:=;]+)$/u.exec(bare) : null;
  const [, label = "", cell = ""] = match ?? [];
  return { line, text, label, cell: isNumber(cell) ? cell : null };
}

/** Lines without comments and trailing separators. A single line of several numbers is one run each. */
function listEntries(text: string): Entry[] {
  const entries = text.split("\n", 10 * MAX_RUNS).flatMap((raw, at) => {
    const bare = raw.replace(/(^|\s)#.*/, "").trim();
    const text = bare.replace(/(?<![,;\s])[,;\s]+$|^[,;\s]+/g, "");
    return text ? [{ text, line: at + 1 }] : [];
  });
  const only = entries.length === 1 ? entries[0] : undefined;
  const parts = only?.text.split(only.text.includes(".") ? /[,;\s]+/ : /[;\s]+/) ?? [];
  if (only && parts.every((part) => /[.,]|nan/i.test(part) && isNumber(part)) && parts.length > 1)
    return parts.map((part) => parseEntry(part, only.line));
  return entries.map(({ text, line }) => parseEntry(text, line));
}

/** Whole numbers under a title or after a label are more likely seeds or steps. */
const isLossLike = ({ cell }: Entry) => /[.,]\d|e-\d|nan|inf/i.test(cell ?? "");

/** The metric in `run 1 val accuracy`, with its split; empty if there is none. */
function metricIn(label: string): string {
  const words = spoken(label).split(" ");
  const at = words.findLastIndex(isMetricName);
  const named = words.slice(0, at + 1).filter((word, k) => k === at || about(word).kind !== "unknown");
  return named.join("_");
}

/** Null if the file is not mostly such a list. */
export function readFinalList(source: Source): Reading | null {
  const [text, { notes }] = [wholeText(source), source];
  const all = listEntries(text);
  const bare = all.filter((entry) => entry.cell !== null && !entry.label);
  const labelled = all.filter((entry) => entry.label && isLossLike(entry) && !IN_TRAINING.test(entry.label));
  const isRun = new Set(bare.length >= labelled.length ? bare : labelled);
  const start = all.findIndex((entry) => isRun.has(entry));
  if (start < 0 || start > MOST_TITLE_LINES || isRun.size < (all.length - start) / 2) return null;

  const [titles, entries] = [all.slice(0, start), all.slice(start)];
  const labels = [...isRun].map(({ label }) => label).filter((label) => !isSummaryLabel(label));
  const metrics = new Set(labels.map(metricIn));
  // Lines that name different metrics are one run's results.
  if ((start > 0 && !entries.some(isLossLike)) || metrics.size > 1) return null;
  const stray = entries.find((entry) => !isRun.has(entry) && !(entry.cell && isSummaryLabel(entry.label)));
  if (stray) {
    if (isRun.size === 1 && !metrics.has("")) return null;
    const what = `line ${stray.line}, ${quote(stray.text)}, is not a final ${metrics.has("") ? "loss" : "value"}`;
    throw refusal(source, `${what} like the other lines. Mend it, or start it with #.`);
  }
  for (const { line, text } of titles)
    if (!isMetricName(text)) notes.push(`Line ${line}, ${quote(text)}, was taken as a title.`);
  if (entries.length > 1 && entries.every(({ label }) => label && label === entries[0]?.label))
    notes.push(
      "Each line was taken as one run's final loss. If they are one run's curve, print the step too.",
    );
  if (findCut(text)?.plain) notes.push("The last number is short: check that the file is not cut.");

  const said =
    [...metrics, ...titles.map(({ text }) => metricIn(text))].find(Boolean) ?? source.metric ?? "loss";
  const metric = isLossName(said) ? "final_loss" : said;
  const table = new Table({ format: "final-losses", show: showLine(source) });
  for (const { line, label, cell } of entries) {
    if (isSummaryLabel(label)) notes.push(`Left out, as no run's final loss: ${quote(label)}.`);
    else table.addRow(line, { label, [metric]: cell });
  }
  return readTable({ ...source, metric }, table);
}
