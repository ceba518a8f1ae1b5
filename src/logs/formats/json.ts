/** JSON documents and JSON Lines: as Python writes them, with bare `NaN`, or as people edit them, with a trailing comma. */

import { isObject } from "../../files/read";
import { count } from "../../stats/words/numbers";
import type { Reading } from "../log";
import { listNames, refusal } from "../messages";
import { isMetricName, spoken } from "../names";
import { parseJson } from "../numbers";
import { linesOf, type Source, showLine, wholeText } from "../source";
import { readTable } from "../tables/read";
import { Table } from "../tables/table";
import { rowsIn } from "./json-lists";
import { placingEvaluations } from "./openmmlab";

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
  const isJson = opensAsJson && (body.includes('"log_history"') || !/loss(?!\w*")/i.test(body));
  if (document === null && isJson) throw damagedJson(source.file);
  return document ?? undefined;
}

const isWanted = ({ metric }: Source, name: string) =>
  isMetricName(name) || spoken(name) === spoken(metric ?? "loss");

export function readJson(source: Source, document: unknown): Reading {
  const history = isObject(document) && Array.isArray(document.log_history) && document.log_history;
  const items = history || rowsIn(source, document);
  if (items.length === 0) throw refusal(source, "the list is empty. Check that the run logged a loss.");
  const isExport = items.every((item) => Array.isArray(item) && item.length === 3);
  const table = new Table({ format: history ? "hf-trainer-state" : isExport ? "tensorboard" : "json" });
  const place = placingEvaluations(source.notes);
  for (const [at, item] of items.entries()) {
    if (isExport) table.addRow(at + 1, { Step: item[1], Value: item[2] });
    else table.addRow(at + 1, isObject(item) ? place(item) : { final_loss: item });
  }
  const names = [...table.columns.keys()];
  const cure = `Name one with --metric:${listNames(names)}`;
  if (items[0] === document && !names.some((name) => isWanted(source, name)))
    throw refusal(source, `this JSON has no metric that is known. ${cure}`);
  return readTable(source, table);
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
  for (const { text, line } of linesOf(source)) {
    if (!/\S/.test(text)) continue;
    const row = parseJson(text.trimEnd().replace(/,$/, ""));
    if (isObject(row)) table.addRow(line, place(row));
    else skipped.push(line);
  }
  const what = `${count(skipped.length, "line")} cut or not JSON`;
  if (skipped.length > 0) source.notes.push(`Left out ${what}, the first being line ${skipped[0]}.`);
  return readTable(source, table);
}
