/** JSON documents and JSON Lines: as Python writes them, with bare `NaN`, or as people edit them, with a trailing comma. */

import { isObject, type JsonObject } from "../../files/read";
import { count } from "../../stats/words/numbers";
import { listNames, quote, refusal } from "../messages";
import { isCounterName, isMetricName, spoken } from "../names";
import { parsePythonJson } from "../numbers";
import { linesOf, type Source, wholeText } from "../source";
import { readTable } from "../tables/read";
import { type Row, toRow } from "../tables/table";
import type { Reading } from "../types";
import { withKindFromFileName } from "./delimited";
import { placingEvaluations } from "./openmmlab";
import { isSummary, readTrainerRows } from "./trainer";

/** Up to this many rows are parsed once and kept. */
const MOST_ROWS_KEPT = 50_000;

/** Undefined if it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return parsePythonJson(text);
  } catch {
    return undefined;
  }
}

export const damagedJson = (file: string) =>
  refusal({ file }, "the JSON is cut or damaged. Copy it again once its writer has finished.");

/** The text as one JSON document, or undefined. Comment lines above it and a Markdown fence around it are no part. */
export function asJson(source: Source): unknown {
  const unwrap = (text: string) => text.replace(/^(?:[ \t\n]|(?:\/\/|#|```).*\n){1,1000}/, "");
  const head = unwrap(source.head);
  if (!/^(\{|\[\s*([[{"\]]|[-+.\w]+\s*[,\]]))/.test(head) || /^\{.*\}\s*\n\s*\{/.test(head)) return undefined;
  const body = unwrap(wholeText(source)).replace(/\n```\s*$/, "");
  const document = parseJson(body);
  // Text logs can open with a printed configuration, but they go on to name a loss outside quotes.
  const opensAsJson = /^(\{ *\n\s*"|\[\s*([[{"]|[\d.]+,)|\{.*"log_history")/.test(body.slice(0, 10_000));
  if (
    document === undefined &&
    opensAsJson &&
    (body.includes('"log_history"') || !/loss(?!\w*")/i.test(body))
  ) {
    throw damagedJson(source.file);
  }
  return document;
}

function readRows(source: Source, items: unknown[], format: string): Reading {
  const place = placingEvaluations(source.notes);
  const rows = items.flatMap((item, at) => (isObject(item) ? toRow(place(item), at + 1) : []));
  return readTable(source, { format, placeName: "entry", rows: () => rows });
}

const isWanted =
  ({ metric }: Source) =>
  (name: string) =>
    isMetricName(name) || spoken(name) === spoken(metric ?? "loss");

export function readJson(source: Source, document: unknown): Reading {
  if (Array.isArray(document)) return readArray(source, document);
  const object = isObject(document) ? document : {};
  if (Array.isArray(object.log_history)) {
    const rows = object.log_history.flatMap((row, at) => (isObject(row) ? [{ row, line: at + 1 }] : []));
    return readTrainerRows(source, rows, "hf-trainer-state");
  }
  const hasMetric = (row: unknown) => isObject(row) && toRow(row, 0).names.some(isWanted(source));
  const lists = Object.entries(object).filter((entry): entry is [string, unknown[]] =>
    Array.isArray(entry[1]),
  );
  const histories = lists.filter(([, list]) => list.some(hasMetric));
  if (histories.length === 1) return readArray(source, histories[0]?.[1] ?? []);
  if (histories.length === 0 && lists.some(([name]) => isWanted(source)(name)))
    return readLists(source, lists);
  if (histories.length === 0 && hasMetric(object)) return readRows(source, [object], "json");
  const cause =
    histories.length > 0
      ? "several lists of losses. Save each in its own file"
      : "no losses that can be read";
  throw refusal(source, `this JSON has ${cause}. Its keys:${listNames(Object.keys(object))}`);
}

function readArray(source: Source, items: unknown[]): Reading {
  if (items.length === 0) throw refusal(source, "the list is empty. Check that the run logged a loss.");
  if (items.every((item): item is unknown[] => Array.isArray(item) && item.length === 3)) {
    const rows = items.map(([, Step, Value]) => ({ Step, Value }));
    return withKindFromFileName(source, readRows(source, rows, "tensorboard"));
  }
  if (items.some((item) => isObject(item) && isSummary(item)))
    return readJson(source, { log_history: items });
  return readRows(source, items.some(isObject) ? items : items.map((final_loss) => ({ final_loss })), "json");
}

/** `{"step": [...], "loss": [...]}`. A list of another length cannot be matched with the steps. */
function readLists(source: Source, lists: [string, unknown[]][]): Reading {
  const counter = lists.find(([name]) => isCounterName(name));
  const metrics = lists.filter(([name]) => isWanted(source)(name));
  const length = (counter ?? metrics[0])?.[1].length ?? 0;
  const uneven = metrics.find(([, list]) => list.length !== length);
  if (uneven) {
    const what = `${quote(uneven[0])} has ${count(uneven[1].length, "value")} for ${count(length, "step")}`;
    throw refusal(source, `${what}. Save a row for each step, as CSV or JSON Lines.`);
  }
  if (!counter && !source.oneRun && !lists.some(([name]) => /final|seed|run/i.test(name))) {
    throw refusal(
      source,
      `the lists have no steps. Add a "step" or "epoch" list, or "seed" if each value is a run's final loss.`,
    );
  }
  const even = lists.filter(([, list]) => list.length === length);
  const rows = Array.from({ length }, (_, at) =>
    Object.fromEntries(even.map(([name, list]) => [name, list[at]])),
  );
  return readRows(source, rows, "json");
}

function* jsonRows(source: Source): Generator<Row> {
  let [line, skipped, firstSkipped] = [0, 0, 0];
  let last: JsonObject = {};
  const place = placingEvaluations(source.notes);
  for (const text of linesOf(source)) {
    line++;
    if (!/\S/.test(text)) continue;
    const row = parseJson(text.trimEnd().replace(/,$/, ""));
    if (!isObject(row)) [skipped, firstSkipped] = [skipped + 1, firstSkipped || line];
    else if (!isSummary(row)) {
      last = row;
      yield toRow(place(row), line);
    }
  }
  if (skipped > 0)
    source.notes.push(
      `Left out ${count(skipped, "line")} cut or not JSON, the first being line ${firstSkipped}.`,
    );
  const nulled = Object.keys(last).find(
    (name) => last[name] === null && (/^(train.)?loss$/i.test(name) || name === source.metric),
  );
  if (nulled)
    source.notes.push(
      `${nulled} ends in null, read as not logged. If null stands for NaN, the run diverged.`,
    );
}

/** Null unless most lines are JSON objects. A text log may open with its configuration as JSON. */
export function readJsonLines(source: Source): Reading | null {
  const lines = source.head.split("\n").filter((line) => /\S/.test(line));
  const objects = lines.filter((line) => /^\s*\{\s*"/.test(line));
  const hasMetric = (line: string) =>
    [...line.matchAll(/"([^"]*)"/g)].some(([, name = ""]) => isWanted(source)(name));
  if (
    objects.length < Math.max(1, lines.length / 2) ||
    (objects.length < lines.length && !objects.some(hasMetric))
  )
    return null;
  const [, second] = source.blocks();
  const kept = second === undefined && lines.length <= MOST_ROWS_KEPT ? [...jsonRows(source)] : undefined;
  const reading = readTable(source, {
    format: "jsonl",
    placeName: "line",
    rows: () => kept ?? jsonRows(source),
  });
  // fairseq, with no logger's prefix.
  return /wps": .*num_updates": /.test(objects[0] ?? "") ? { ...reading, lossUnit: "bits" } : reading;
}
