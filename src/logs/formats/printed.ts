/** Logs that a training script prints line by line. */

import { readTable } from "../curves";
import { NUMBER } from "../numbers";
import { TableBuilder } from "../table";
import type { Reading, Source } from "../types";
import { type Dialect, type Fields, findDialect } from "./dialects";

const HELD_OUT_ALONE = new RegExp(
  String.raw`(?:^|[\]:|-] +)((?:val|valid|validation|eval)[ _]loss)\s*[:=]?\s*(${NUMBER})(?![\w.]| \w)`,
  "i",
);

/** modded-nanogpt prints its own source first, then a rule of equals signs. */
function firstLogLine(lines: string[]): number {
  const source = lines.slice(0, 100).findIndex((line) => /^(import \w|from [\w.]+ import )/.test(line));
  if (source < 0) return 0;
  const rule = lines.findIndex((line, at) => at > source && /^={50,}$/.test(line.trim()));
  const isLogBelow = lines.some((line, at) => at > rule && /^step:\d/.test(line));
  return isLogBelow ? rule + 1 : 0;
}

interface Row {
  line: number;
  fields: Fields;
  /** Null for a held-out loss on a line of its own. */
  step: number | null;
}

/** Null if no line has a step and a loss. */
export function readPrinted(source: Source, lines: string[]): Reading | null {
  const start = firstLogLine(lines);
  const body = lines.map((line, at) => (at < start || /^\s*#/.test(line) ? "" : line.trim()));
  const dialect = findDialect(body);
  if (!dialect) return null;
  const rows = body.flatMap((text, at): Row[] => {
    const fields = dialect.parse(text);
    if (fields) return [{ line: at + 1, fields, step: Number(fields.get("step")) }];
    const [, name, value] = (dialect.heldOutLead === undefined ? null : HELD_OUT_ALONE.exec(text)) ?? [];
    return name && value ? [{ line: at + 1, fields: new Map([[name, value]]), step: null }] : [];
  });
  placeHeldOut(source, rows, dialect);
  const table = new TableBuilder("line");
  for (const { line, fields } of rows) table.add(line, fields);
  return readTable(source, table.build(), dialect.format);
}

/** Gives each held-out loss without a step the one at which its script evaluates. */
function placeHeldOut(source: Source, rows: Row[], dialect: Dialect): void {
  const lead = dialect.heldOutLead ?? 0;
  let before: Row | undefined;
  let waiting: Row[] = [];
  const place = (after?: Row) => {
    // At the start, and after a resume, only the next line tells the step.
    const resumed = after && (!before || (after.step as number) <= (before.step as number));
    const exact = resumed && dialect.format !== "text";
    const step = exact ? (after.step as number) - 1 + lead : (before?.step ?? 0) + lead;
    for (const { fields } of waiting) {
      fields.set("step", String(Math.max(step, 0)));
      const epoch = before?.fields.get("epoch");
      if (epoch) fields.set("epoch", epoch);
    }
    waiting = [];
  };
  for (const row of rows) {
    if (row.step === null) waiting.push(row);
    else {
      if (waiting.length > 0) place(row);
      before = row;
    }
  }
  place();
  if (dialect.format === "text" && rows.some((row) => row.step === null)) {
    source.notes.push("Held-out losses printed without a step were given the last step printed before them.");
  }
}
