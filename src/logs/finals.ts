/** Final losses, one run a line or a row. */

import { InputError } from "../errors";
import { type MetricColumn, readLoss } from "./columns";
import { findRunColumns, labelRows } from "./groups";
import { checkRunCount } from "./limits";
import { listNames, quote } from "./messages";
import { isSummaryLabel } from "./names";
import { decimalMark, isNumber } from "./numbers";
import { NO_POINTS, nameSeries, toSeries } from "./series";
import { missingDecimals } from "./source";
import { type Table, TableBuilder } from "./table";
import type { LogRun, Reading, Source } from "./types";

const METRIC = "final_loss";
const MOST_TITLE_LINES = 5;

/** A table without steps is a list of runs only if a column names them: its rows might as well be epochs. */
export function readFinalTable(source: Source, table: Table, losses: MetricColumn[]): Reading {
  const named = findRunColumns(table, true);
  const saysFinal = losses.some(({ metric }) => /final/i.test(metric));
  if (named.length === 0 && !saysFinal && table.columns.length > 1) {
    throw new InputError(
      `${source.file}: there is no step column. Name one "step" or "epoch" (in W&B, export with a step as the x axis), or "run" if each row is a run's final loss. The columns:${listNames(table.columns.map(({ name }) => name))}`,
    );
  }
  const labels = labelRows(table, named);
  const names = labels.filter(Boolean);
  if (new Set(names).size < names.length && named.some(({ name }) => /seed|run/i.test(name))) {
    throw new InputError(
      `${source.file}: a run has several rows, and there is no step column. Name one "step".`,
    );
  }
  return toRuns(source, table, losses, labels);
}

function toRuns(source: Source, table: Table, losses: MetricColumn[], labels: string[]): Reading {
  checkRunCount(source.file, table.places.length);
  const mark = decimalMark(losses.flatMap((column) => column.cells));
  const runs = labels.map(
    (label, row): LogRun => ({ name: label || `run ${row + 1}`, series: [], lr: NO_POINTS }),
  );
  for (const column of losses) {
    column.rows.forEach((row, at) => {
      const [value, run] = [readLoss(source, table, column, at, mark), runs[row] as LogRun];
      if (value === null || isSummaryLabel(labels[row] as string)) return;
      const series = nameSeries(run.name, column.name, toSeries({ steps: [0], values: [value] }));
      // Final losses are held-out unless their name says otherwise.
      run.series.push({ ...series, kind: /train/i.test(column.name) ? "train" : "val" });
    });
  }
  const leftOut = runs.filter((run) => run.series.length === 0).map((run) => quote(run.name as string));
  if (leftOut.length > 0) source.notes.push(`Left out, as no run's final loss: ${leftOut.join(", ")}.`);
  return { format: "final-losses", axis: "final", runs: runs.filter((run) => run.series.length > 0) };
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
function listEntries(source: Source): Entry[] {
  const lines = source.text.split("\n");
  const entries = lines.flatMap((raw, at) => {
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

/** Null if the file is not mostly such a list. */
export function readFinalList(source: Source): Reading | null {
  const all = listEntries(source);
  const bare = all.filter((entry) => entry.cell !== null && !entry.label);
  const labelled = all.filter((entry) => entry.label && /[.,]\d|nan|inf/i.test(entry.cell ?? ""));
  const isRun = new Set(bare.length >= labelled.length ? bare : labelled);
  const start = all.findIndex((entry) => isRun.has(entry));
  if (start < 0 || start > MOST_TITLE_LINES || isRun.size < (all.length - start) / 2) return null;

  const rows = all.slice(start);
  const stray = rows.find((entry) => !isRun.has(entry) && !(entry.cell && isSummaryLabel(entry.label)));
  if (stray) {
    throw new InputError(
      `${source.file}: line ${stray.line}, ${quote(stray.text)}, is not a final loss like the other lines. Mend it, or start it with #.`,
    );
  }
  for (const title of all.slice(0, start))
    source.notes.push(`Line ${title.line}, ${quote(title.text)}, was taken as a title.`);
  if (missingDecimals(source.text) > 1)
    source.notes.push("The last number is shorter than the others: check that the file is not cut.");
  const builder = new TableBuilder("line");
  for (const entry of rows) builder.add(entry.line, [[METRIC, entry.cell as string]]);
  const table = builder.build();
  const losses = table.columns.map((column) => ({ ...column, run: null, metric: METRIC }));
  return toRuns(
    source,
    table,
    losses,
    rows.map((entry) => entry.label),
  );
}
