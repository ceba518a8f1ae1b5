/** Logs that a training script prints line by line. */

import { NUMBER } from "../numbers";
import { readTable } from "../tables/curves";
import { TableBuilder } from "../tables/table";
import type { Reading, Source } from "../types";
import { type Dialect, type Fields, findDialect } from "./dialects";

const HELD_OUT_ALONE = new RegExp(
  String.raw`(?:^|[\]:|,\d-] +)((?:val|valid|validation|eval)[ _]loss)\s*[:=]?\s*(${NUMBER})(?![\w.]| \w)`,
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

/** Null if no line has a step and a loss. */
export function readPrinted(source: Source, lines: string[]): Reading | null {
  const start = firstLogLine(lines);
  const body = lines.map((line, at) => (at < start || /^\s*#/.test(line) ? "" : line.trim()));
  const dialect = findDialect(body);
  if (!dialect) return null;

  const table = new TableBuilder("line");
  let before: Fields | undefined;
  // A held-out loss without a step waits for the next line that has one.
  let waiting: { line: number; name: string; value: string } | undefined;
  let guessed = false;
  const placeWaiting = (after?: Fields) => {
    if (!waiting) return;
    table.add(waiting.line, [...heldOutPlace(dialect, before, after), [waiting.name, waiting.value]]);
    guessed = dialect.format === "text";
    waiting = undefined;
  };
  for (const [at, text] of body.entries()) {
    const fields = dialect.parse(text);
    if (fields) {
      placeWaiting(fields);
      table.add(at + 1, fields);
      before = fields;
    } else if (dialect.heldOutLead !== undefined) {
      const [, name, value] = HELD_OUT_ALONE.exec(text) ?? [];
      if (!name || !value) continue;
      placeWaiting();
      waiting = { line: at + 1, name, value };
    }
  }
  placeWaiting();
  if (guessed)
    source.notes.push("Held-out losses printed without a step were given the last step printed before them.");
  return readTable(source, table.build(), dialect.format);
}

/** The step, and the epoch, at which the script evaluated between these two lines. */
function heldOutPlace({ format, heldOutLead = 0 }: Dialect, before?: Fields, after?: Fields): Fields {
  const [last, next] = [before, after].map((fields) => fields && Number(fields.get("step")));
  // At the start, and after a resume, only the next line tells the step.
  const opens = format !== "text" && next !== undefined && (last === undefined || next <= last);
  const step = (opens ? next - 1 : (last ?? 0)) + heldOutLead;
  return new Map([
    ["step", String(Math.max(step, 0))],
    ["epoch", before?.get("epoch") ?? ""],
  ]);
}
