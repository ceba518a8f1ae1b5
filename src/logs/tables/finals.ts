/** Final values, one run a row: a table without steps, or a plain list. */

import { checkRunCount, MAX_RUNS } from "../limits";
import { listNames, quote, refusal } from "../messages";
import {
  chooseNames,
  isBookkeeping,
  isLossName,
  isMetricName,
  isSummaryLabel,
  kindOf,
  seedInLabel,
  spoken,
} from "../names";
import { isNumber } from "../numbers";
import { NO_POINTS, nameSeries, toSeries } from "../series";
import { findCut, type Source, wholeText } from "../source";
import type { LogRun, Reading } from "../types";
import { findLayout, type Layout, readValue, runLabeller } from "./layout";
import { type Column, cellOf, survey, type Table, walk } from "./table";

const MOST_TITLE_LINES = 5;
/** A label that is the start of a training log's line. */
const IN_TRAINING = /^\W*((epoch|step|iter(ation)?)\W*\d|\d+(\/|, +)\d)|loss\W+\d+\.\d/i;

/** A table without steps is a list of runs only if a column names them: its rows might as well be epochs. */
export function readFinalTable(
  source: Source,
  table: Table,
  columns: Map<string, Column>,
  layout: Layout,
): Reading {
  const all = [...columns.values()].filter(({ name, cells }) => name || cells > 0);
  const numeric = all
    .filter((column) => column.isNumeric && !layout.runs.includes(column))
    .map(({ name }) => name);
  const names = chooseNames(numeric, source.metric);
  const listed = `The columns:${listNames(all.map(({ name }) => name))}`;
  if (names.length === 0)
    throw refusal(source, `no column is named as a loss. Rename it, or give its name as --metric. ${listed}`);
  const isOneRow = all.every(({ cells }) => cells <= 1) && table.format.startsWith("json");
  if (
    layout.runs.length === 0 &&
    all.length > 1 &&
    !isOneRow &&
    layout.seeds.length === 0 &&
    !names.some((name) => /final/i.test(name))
  ) {
    throw refusal(
      source,
      `there is no step column. Name one "step" or "epoch" (in W&B, export with a step as the x axis), or "run" if each row is a run's final loss. ${listed}`,
    );
  }
  const runOf = runLabeller(layout.runs, layout.seeds);
  const runs: LogRun[] = [];
  const seen = new Set<string>();
  const isKeyed = [...layout.runs, ...layout.seeds].some(({ name }) => /seed|run/i.test(name));
  for (const [row] of walk(table, columns)) {
    const { run: label, key = seedInLabel(label) } = runOf(row);
    if (isKeyed && seen.has(label))
      throw refusal(source, `a run has several rows, and there is no step column. Name one "step".`);
    seen.add(label);
    const name = label || `run ${runs.length + 1}`;
    const isSummary = [label, ...layout.runs.map((column) => cellOf(column, row))].some(isSummaryLabel);
    const series = names.flatMap((metric) => {
      const column = columns.get(metric) as Column;
      const value = cellOf(column, row) ? readValue(source, table, row, column) : null;
      if (value === null || isSummary) return [];
      // Final values are from validation unless their name says otherwise.
      return {
        ...nameSeries(name, metric, toSeries([0], [value])),
        kind: /train/i.test(metric) ? kindOf(metric) : "val",
      };
    });
    checkRunCount(source.file, runs.push({ name, series, lr: NO_POINTS, ...(key && { pairKey: key }) }));
  }
  const leftOut = runs.filter((run) => run.series.length === 0).map((run) => quote(run.name as string));
  if (leftOut.length > 0) source.notes.push(`Left out, as no run's final loss: ${leftOut.join(", ")}.`);
  if (fallsLikeCurve(runs.flatMap((run) => run.series[0]?.values[0] ?? []))) {
    source.notes.push(
      "The losses fall down the list like one run's curve, yet each was taken as a run. If they are a curve, add a step column.",
    );
  }
  const others = numeric.filter((name) => !names.includes(name) && !isBookkeeping(name));
  return { format: "final-losses", axis: "final", runs: runs.filter((run) => run.series.length > 0), others };
}

/** Nearly all of the first third lies above nearly all of the last, which seeds in any natural order do not. */
function fallsLikeCurve(losses: number[]): boolean {
  const third = Math.floor(losses.length / 3);
  const sorted = (part: number[]) => part.sort((a, b) => a - b);
  const [early, late] = [sorted(losses.slice(0, third)), sorted(losses.slice(-third))];
  const tenth = Math.floor(third / 10);
  return third >= 5 && (early[tenth] as number) > (late.at(-1 - tenth) as number);
}

interface Entry {
  line: number;
  text: string;
  label: string;
  /** Null if the line does not end in a number. */
  cell: string | null;
}

function parseEntry(text: string, line: number): Entry {
  const bare = text.replace(/^[-*•]\s+/, "").replaceAll('"', "");
  if (isNumber(bare)) return { line, text, label: "", cell: bare };
  const match = bare.length < 300 ? /^(.*?\p{L}.*?)(?:\s*[:=;]\s*|,?\s+|,)([^\s:=;]+)$/u.exec(bare) : null;
  const [, label = "", cell = ""] = match ?? [];
  return { line, text, label, cell: isNumber(cell) ? cell : null };
}

/** Lines without comments and trailing separators. A single line of several numbers is one run each. */
function listEntries(text: string): Entry[] {
  const entries = text.split("\n", 10 * MAX_RUNS).flatMap((raw, at) => {
    const text = raw
      .replace(/(^|\s)#.*/, "")
      .trim()
      .replace(/(?<![,;\s])[,;\s]+$|^[,;\s]+/g, "");
    return text ? [{ text, line: at + 1 }] : [];
  });
  const [only] = entries;
  const parts =
    entries.length === 1 && only ? only.text.split(only.text.includes(".") ? /[,;\s]+/ : /[;\s]+/) : [];
  if (only && parts.every((part) => /[.,]|nan/i.test(part) && isNumber(part)) && parts.length > 1) {
    return parts.map((part) => parseEntry(part, only.line));
  }
  return entries.map(({ text, line }) => parseEntry(text, line));
}

/** Whole numbers under a title or after a label are more likely seeds or steps. */
const isLossLike = ({ cell }: Entry) => /[.,]\d|e-\d|nan|inf/i.test(cell ?? "");

/** The metric in `run 1 val accuracy`, with its split; empty if there is none. */
function metricIn(label: string): string {
  const words = spoken(label).split(" ");
  const at = words.findLastIndex(isMetricName);
  return at < 0
    ? ""
    : words
        .slice(0, at + 1)
        .filter((word, k) => k === at || kindOf(word) !== "unknown")
        .join("_");
}

/** Null if the file is not mostly such a list. */
export function readFinalList(source: Source): Reading | null {
  const text = wholeText(source);
  const all = listEntries(text);
  const bare = all.filter((entry) => entry.cell !== null && !entry.label);
  const labelled = all.filter((entry) => entry.label && isLossLike(entry) && !IN_TRAINING.test(entry.label));
  const isRun = new Set(bare.length >= labelled.length ? bare : labelled);
  const start = all.findIndex((entry) => isRun.has(entry));
  if (start < 0 || start > MOST_TITLE_LINES || isRun.size < (all.length - start) / 2) return null;

  const [titles, entries] = [all.slice(0, start), all.slice(start)];
  const metrics = new Set(
    [...isRun].filter(({ label }) => !isSummaryLabel(label)).map(({ label }) => metricIn(label)),
  );
  // Lines that name different metrics are one run's results.
  if ((start > 0 && !entries.some(isLossLike)) || metrics.size > 1) return null;
  const stray = entries.find((entry) => !isRun.has(entry) && !(entry.cell && isSummaryLabel(entry.label)));
  if (stray) {
    if (isRun.size === 1 && !metrics.has("")) return null;
    const what = `line ${stray.line}, ${quote(stray.text)}, is not a final ${metrics.has("") ? "loss" : "value"}`;
    throw refusal(source, `${what} like the other lines. Mend it, or start it with #.`);
  }
  for (const { line, text } of titles) {
    if (!isMetricName(text)) source.notes.push(`Line ${line}, ${quote(text)}, was taken as a title.`);
  }
  if (entries.length > 1 && entries.every(({ label }) => label && label === entries[0]?.label)) {
    source.notes.push(
      "Each line was taken as one run's final loss. If they are one run's curve, print the step too.",
    );
  }
  if (findCut(text)?.plain) source.notes.push("The last number is short: check that the file is not cut.");

  const said =
    [...metrics, ...titles.map(({ text }) => metricIn(text))].find(Boolean) ?? source.metric ?? "loss";
  const metric = isLossName(said) ? "final_loss" : said;
  const rows = entries.map(({ line, label, cell }) => ({
    line,
    names: ["label", metric],
    cells: [label, cell as string],
  }));
  const table: Table = { format: "final-losses", placeName: "line", rows: () => rows };
  const { columns } = survey(table);
  const layout = { ...findLayout([]), runs: [columns.get("label") as Column] };
  return readFinalTable({ ...source, metric }, table, columns, layout);
}
