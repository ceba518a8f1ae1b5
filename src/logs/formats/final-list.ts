/** A plain list of final losses, one run a line, with or without labels. */

import { InputError } from "../../core/errors";
import { findCut } from "../cut";
import { quote } from "../messages";
import { isLossName, isSummaryLabel } from "../names";
import { isNumber } from "../numbers";
import { toFinalRuns } from "../tables/finals";
import { TableBuilder } from "../tables/table";
import type { Reading, Source } from "../types";

const METRIC = "final_loss";
const MOST_TITLE_LINES = 5;
/** A label that is the start of a training log's line. */
const IN_TRAINING = /^\W*((epoch|step|iter(ation)?)\W*\d|\d+\/\d)|loss\W+\d+\.\d/i;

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

/** Whole numbers under a title or after a label are more likely seeds or steps. */
const isLossLike = ({ cell }: Entry) => /[.,]\d|e-\d|nan|inf/i.test(cell ?? "");

/** Null if the file is not mostly such a list. */
export function readFinalList(source: Source): Reading | null {
  const all = listEntries(source);
  const bare = all.filter((entry) => entry.cell !== null && !entry.label);
  const labelled = all.filter((entry) => entry.label && isLossLike(entry) && !IN_TRAINING.test(entry.label));
  const isRun = new Set(bare.length >= labelled.length ? bare : labelled);
  const start = all.findIndex((entry) => isRun.has(entry));
  if (start < 0 || start > MOST_TITLE_LINES || isRun.size < (all.length - start) / 2) return null;

  const rows = all.slice(start);
  if (start > 0 && !rows.some(isLossLike)) return null;
  const stray = rows.find((entry) => !isRun.has(entry) && !(entry.cell && isSummaryLabel(entry.label)));
  if (stray) {
    throw new InputError(
      `${source.file}: line ${stray.line}, ${quote(stray.text)}, is not a final loss like the other lines. Mend it, or start it with #.`,
    );
  }
  for (const { line, text } of all.slice(0, start)) {
    if (!isLossName(text)) source.notes.push(`Line ${line}, ${quote(text)}, was taken as a title.`);
  }
  if (rows.length > 1 && rows.every(({ label }) => label && label === rows[0]?.label)) {
    source.notes.push(
      "Each line was taken as one run's final loss. If they are one run's curve, print the step too.",
    );
  }
  if (findCut(source.text)?.plain)
    source.notes.push("The last number is short: check that the file is not cut.");
  const builder = new TableBuilder("line");
  for (const entry of rows) builder.add(entry.line, [[METRIC, entry.cell as string]]);
  const table = builder.build();
  const losses = table.columns.map((column) => ({ ...column, run: null, metric: METRIC }));
  return toFinalRuns(
    source,
    table,
    losses,
    rows.map((entry) => entry.label),
  );
}
