/** JSON documents and JSON Lines. */

import { InputError } from "../../core/errors";
import { isObject, type JsonObject } from "../../files/read";
import { count } from "../../stats/words/numbers";
import { listNames, quote } from "../messages";
import { isEpochName, isLossName, stepRank } from "../names";
import { readTable } from "../tables/curves";
import { TableBuilder } from "../tables/table";
import type { Reading, Source } from "../types";
import { withKindFromFileName } from "./delimited";
import { fieldsOf, parseJson } from "./json";
import { isSummary, readTrainerRows } from "./trainer";

const hasLoss = (row: unknown) => isObject(row) && fieldsOf(row).some(([name]) => isLossName(name));

function readRows(source: Source, rows: unknown[], format: string): Reading {
  const table = new TableBuilder("entry");
  rows.forEach((row, at) => {
    if (isObject(row)) table.add(at + 1, fieldsOf(row));
  });
  return readTable(source, table.build(), format);
}

export function readJson(source: Source, document: unknown): Reading {
  if (Array.isArray(document)) return readArray(source, document);
  const object = isObject(document) ? document : {};
  if (Array.isArray(object.log_history)) {
    const rows = object.log_history.flatMap((row, at) => (isObject(row) ? [{ row, place: at + 1 }] : []));
    return readTrainerRows(source, rows, "hf-trainer-state");
  }
  const lists = Object.entries(object).filter((entry): entry is [string, unknown[]] =>
    Array.isArray(entry[1]),
  );
  const histories = lists.filter(([, list]) => list.some(hasLoss));
  if (histories.length === 1) return readArray(source, histories[0]?.[1] ?? []);
  if (histories.length === 0 && lists.some(([name]) => isLossName(name))) return readLists(source, lists);
  if (histories.length === 0 && hasLoss(object)) return readRows(source, [object], "json");
  const cause =
    histories.length > 0
      ? "several lists of losses. Save each in its own file"
      : "no losses that can be read";
  throw new InputError(`${source.file}: this JSON has ${cause}. Its keys:${listNames(Object.keys(object))}`);
}

function readArray(source: Source, items: unknown[]): Reading {
  if (items.length === 0)
    throw new InputError(`${source.file}: the list is empty. Check that the run logged a loss.`);
  if (items.every((item): item is unknown[] => Array.isArray(item) && item.length === 3)) {
    const rows = items.map(([, Step, Value]) => ({ Step, Value }));
    return withKindFromFileName(source, readRows(source, rows, "tensorboard"));
  }
  if (items.some((item) => isObject(item) && isSummary(item)))
    return readJson(source, { log_history: items });
  if (items.some(isObject)) return readRows(source, items, "json");
  return readRows(
    source,
    items.map((final_loss) => ({ final_loss })),
    "json",
  );
}

/** `{"step": [...], "loss": [...]}`. A list of another length cannot be matched with the steps. */
function readLists(source: Source, lists: [string, unknown[]][]): Reading {
  const isKey = ([name]: [string, unknown]) => stepRank(name) !== null || isEpochName(name);
  const length = (lists.find(isKey) ?? lists.find(([name]) => isLossName(name)))?.[1].length ?? 0;
  const uneven = lists.find(([name, list]) => isLossName(name) && list.length !== length);
  if (uneven) {
    throw new InputError(
      `${source.file}: ${quote(uneven[0])} has ${count(uneven[1].length, "value")} for ${count(length, "step")}. Save a row for each step, as CSV or JSON Lines.`,
    );
  }
  if (!lists.some(isKey) && !lists.some(([name]) => /final|seed|run/i.test(name))) {
    throw new InputError(
      `${source.file}: the lists have no steps. Add a "step" or "epoch" list, or "seed" if each value is a run's final loss.`,
    );
  }
  const rows = Array.from({ length }, (_, at) =>
    Object.fromEntries(lists.map(([name, list]) => [name, list[at] ?? null])),
  );
  return readRows(source, rows, "json");
}

/** Null unless most lines are JSON objects. */
export function readJsonLines(source: Source): Reading | null {
  if (!source.text.includes("{")) return null;
  const lines = source.text.split("\n");
  const filled = lines.filter((line) => /\S/.test(line));
  if (filled.filter((line) => /^\s*\{\s*"/.test(line)).length < filled.length / 2) return null;
  const table = new TableBuilder("line");
  const skipped: number[] = [];
  let last: JsonObject = {};
  for (const [at, line] of lines.entries()) {
    if (!/\S/.test(line)) continue;
    const row = parseJson(line.replace(/,\s*$/, ""));
    if (!isObject(row)) skipped.push(at + 1);
    else if (!isSummary(row)) {
      table.add(at + 1, fieldsOf(row));
      last = row;
    }
  }
  const built = table.build();
  // A text log may open with its configuration as JSON.
  if (skipped.length > 0 && !built.columns.some(({ name }) => isLossName(name))) return null;
  if (skipped.length > 0) {
    source.notes.push(
      `Left out ${count(skipped.length, "line")} cut or not JSON, the first being line ${skipped[0]}.`,
    );
  }
  const nulled = Object.keys(last).find((name) => last[name] === null && /^(train.)?loss$/i.test(name));
  if (nulled)
    source.notes.push(
      `${nulled} ends in null, read as not logged. If null stands for NaN, the run diverged.`,
    );
  return readTable(source, built, "jsonl");
}
