/** JSON documents and JSON Lines: as Python writes them, with bare `NaN`, or as people edit them, with a trailing comma. */

import { isObject, type JsonObject } from "../../files/read";
import { count } from "../../stats/words/numbers";
import { listNames, quote, refusal } from "../messages";
import { about, isAsked, isCounter, isMetricName, spoken } from "../names";
import { areSteps, parsePythonJson } from "../numbers";
import { groupBy } from "../series";
import { linesOf, type Source, showLine, wholeText } from "../source";
import { readTable } from "../tables/read";
import { Table } from "../tables/table";
import type { Reading } from "../types";
import { withMetricFromFileName } from "./delimited";
import { placingEvaluations } from "./openmmlab";

const DEEPEST_LIST = 4;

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

const isWanted = ({ metric }: Source, name: string) =>
  isMetricName(name) || spoken(name) === spoken(metric ?? "loss");

/** An array, or an object keyed by whole numbers. */
interface List {
  path: string[];
  items: [key: string, item: unknown][];
  isKeyed: boolean;
}

function listsIn(value: unknown, path: string[]): List[] {
  if (typeof value !== "object" || value === null || path.length > DEEPEST_LIST) return [];
  const items = Object.entries(value);
  if (items.length > 0 && items.every(([key]) => /^\d+$/.test(key)))
    return [{ path, items, isKeyed: !Array.isArray(value) || value[0]?.length === 2 }];
  // Megatron's golden values are under `values`; older files list them from `start_step`.
  const { values, start_step: start, step_interval: interval } = value as JsonObject;
  if (interval === undefined) return items.flatMap(([key, inner]) => listsIn(inner, [...path, key]));
  const stepAt = (key: string) =>
    Array.isArray(values) ? Number(start) + Number(key) * Number(interval) : key;
  const pairs = Object.entries(Object(values)).map(([key, item]) => [stepAt(key), item]);
  return [{ path, items: Object.entries(pairs), isKeyed: true }];
}

const nameOf = ({ path }: List) => path.join("/");

/** The names of a list's values: its own, or its items' keys after it. */
function namesIn(list: List): string[] {
  const keys = new Set(list.items.flatMap(([, item]) => (isObject(item) ? Object.keys(item) : [])));
  return keys.size > 0 ? [...keys].map((key) => [...list.path, key].join("/")) : [nameOf(list)];
}

/** Lists that stand side by side, joined by their keys. Those of another length cannot be matched with the rest. */
function joinLists(source: Source, all: List[]): JsonObject[] {
  const metrics = all.filter((list) =>
    namesIn(list).some((name) => isWanted(source, name) || about(name).isUnnamed),
  );
  const counter = all.find((list) => namesIn(list).some(isCounter));
  const asked = all.find((list) => namesIn(list).some((name) => isAsked(source, name)));
  const lead = (asked ?? counter ?? metrics[0] ?? all[0]) as List;
  const lists = all.filter(({ items, isKeyed }) => isKeyed || items.length === lead.items.length);
  const uneven = metrics.find((list) => !lists.includes(list));
  if (uneven && !asked) {
    const what = `${quote(nameOf(uneven))} has ${count(uneven.items.length, "value")}`;
    const cure = "Choose one list with --metric, or save a row for each step.";
    throw refusal(source, `${what} for ${count(lead.items.length, "step")}. ${cure}`);
  }
  // A history by split has an entry for each epoch.
  const splits = new Set(metrics.flatMap(namesIn).map((name) => about(name).split));
  const isHistory =
    splits.has("val") && splits.size > 1 && !/final|seed|run/i.test(lists.flatMap(namesIn).join());
  const isStepped = areSteps(lead.items.map(([key]) => Number(key)));
  const keyOf = (key: string): JsonObject => {
    if (counter && lists.includes(counter)) return {};
    if (lead.isKeyed) return isStepped ? { step: key } : { run: key };
    return isHistory ? { epoch: Number(key) + 1 } : {};
  };
  const rows = new Map<string, JsonObject>();
  for (const list of lists) {
    for (const [key, item] of list.items) {
      const cells =
        Array.isArray(item) && item.length === 2 ? { step: item[0], [nameOf(list)]: item[1] } : null;
      const row = cells ?? {
        ...keyOf(key),
        ...(list.path.length > 0 ? { [nameOf(list)]: item } : Object(item)),
      };
      const place = String(cells?.step ?? key);
      rows.set(place, Object.assign(rows.get(place) ?? {}, row));
    }
  }
  return [...rows.values()];
}

/** The rows in an object: its one list of rows, its lists side by side, or itself. */
function rowsIn(source: Source, object: JsonObject): unknown[] {
  const all = listsIn(object, []);
  const wanted = all.filter((list) =>
    namesIn(list).some((name) => isWanted(source, name) || about(name).isUnnamed),
  );
  const [only] = wanted;
  if (!only) return [object];
  if (wanted.length === 1 && !only.isKeyed && only.items.some(([, item]) => isObject(item)))
    return only.items.map(([, item]) => item);
  const tops = groupBy(wanted, ({ path }) => path[0] ?? "");
  if (
    tops.size > 1 &&
    ![...tops.keys()].some((key) => isWanted(source, key) || about(key).split !== "unknown")
  ) {
    const inner = (run: string) =>
      Array.isArray(object[run]) ? object[run] : rowsIn(source, Object(object[run]));
    return [...tops.keys()].flatMap((run) => inner(run).map((row) => ({ run, ...Object(row) })));
  }
  // Lists with steps of their own are joined by those.
  const counted = all.filter((list) => namesIn(list).some(isCounter));
  const parentOf = (list: List) =>
    (isObject(list.items[0]?.[1]) ? list.path : list.path.slice(0, -1)).join("/");
  const parents = new Set(counted.map(parentOf));
  const groups = groupBy(all, (list) =>
    parents.size > 1 && parents.has(parentOf(list)) ? parentOf(list) : "",
  );
  return [...groups.values()].flatMap((lists) => joinLists(source, lists));
}

export function readJson(source: Source, document: unknown): Reading {
  const history = isObject(document) && Array.isArray(document.log_history) && document.log_history;
  const items = history || (Array.isArray(document) ? document : rowsIn(source, Object(document)));
  if (items.length === 0) throw refusal(source, "the list is empty. Check that the run logged a loss.");
  const isExport = items.every((item) => Array.isArray(item) && item.length === 3);
  const table = new Table({ format: history ? "hf-trainer-state" : isExport ? "tensorboard" : "json" });
  const place = placingEvaluations(source.notes);
  for (const [at, item] of items.entries()) {
    table.addRow(at + 1);
    if (isExport) table.setAll({ Step: item[1], Value: item[2] });
    else table.setAll(isObject(item) ? place(item) : { final_loss: item });
  }
  const names = [...table.columns.keys()];
  if (items[0] === document && !names.some((name) => isWanted(source, name)))
    throw refusal(
      source,
      `this JSON has no metric that is known. Name one with --metric:${listNames(names)}`,
    );
  const reading = readTable(source, table);
  return isExport ? withMetricFromFileName(source, reading) : reading;
}

/** Null unless most lines are JSON objects. A text log may open with its configuration as JSON. */
export function readJsonLines(source: Source): Reading | null {
  const lines = source.head.split("\n").filter((line) => /\S/.test(line));
  const objects = lines.filter((line) => /^\s*\{\s*"/.test(line));
  const hasMetric = (line: string) =>
    [...line.matchAll(/"([^"]*)"/g)].some(([, name = ""]) => isWanted(source, name));
  if (objects.length < Math.max(1, lines.length / 2)) return null;
  if (objects.length < lines.length && !objects.some(hasMetric)) return null;
  // fairseq, with no logger's prefix.
  const lossUnit = /wps": .*num_updates": /.test(objects[0] ?? "") ? "bits" : undefined;
  const table = new Table({ format: "jsonl", show: showLine(source), lossUnit });
  const place = placingEvaluations(source.notes);
  const skipped: number[] = [];
  let [line, last] = [0, {} as JsonObject];
  for (const text of linesOf(source)) {
    line++;
    if (!/\S/.test(text)) continue;
    const row = parseJson(text.trimEnd().replace(/,$/, ""));
    if (isObject(row)) {
      table.addRow(line);
      table.setAll(place(row));
      last = row;
    } else skipped.push(line);
  }
  const { notes, metric } = source;
  if (skipped.length > 0)
    notes.push(
      `Left out ${count(skipped.length, "line")} cut or not JSON, the first being line ${skipped[0]}.`,
    );
  for (const [name, value] of Object.entries(last)) {
    if (value === null && (/^(train.)?loss$/i.test(name) || name === metric))
      notes.push(`${name} ends in null, read as not logged. If null stands for NaN, the run diverged.`);
  }
  return readTable(source, table);
}
