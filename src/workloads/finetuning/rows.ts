/** The rows of a JSON Lines, JSON, CSV or Parquet file, each with its place in the file. */

import Papa from "papaparse";
import type { Watch } from "../../corpus/progress";
import { readStart } from "../../corpus/shard";
import { packingOf } from "../../corpus/signatures";
import { decodeFile, peek } from "../../corpus/text/decode";
import { isObject, type JsonObject } from "../../files/read";
import { BadData } from "../trainer/data";

const MAX_LINE_CHARACTERS = 2 ** 24;
const MAX_WHOLE_CHARACTERS = 2 ** 28;
const DELIMITERS = [",", ";", "\t", "|"];
/** A spreadsheet may have a title above its header. */
const ROWS_TO_HEADER = 20;

export interface Row {
  /** `line 12`, or `row 12` in Parquet or a JSON array. */
  place: string;
  values: JsonObject;
}

export function lacksField(where: string, field: string, present: string[]): BadData {
  const names = present.slice(0, 30).map((name) => JSON.stringify(name.slice(0, 60)));
  return new BadData(
    `${where} has no field ${JSON.stringify(field)}. It has ${names.join(", ") || "none"}. ` +
      'Name yours in the corpus: "prompt" and "answer", or "messages", or "text".',
  );
}

export async function* readRows(
  file: string,
  fields: string[],
  { signal, version }: Watch & { version: number },
): AsyncGenerator<Row> {
  if (packingOf((await readStart(file)).start)?.name === "Parquet") return yield* parquetRows(file, fields);
  const { start, all } = await peek(decodeFile(file, { signal, onBytes() {} }), (some) => some.length > 0);
  const isJson = /\.(jsonl?|ndjson)(\.gz)?$/i.test(file) || /^\s*(\[\s*)?\{/.test(start.join(""));
  if (!isJson) yield* csvRows(file, await readWhole(file, all), fields, version > 1);
  else if (/^\s*\[/.test(start.join(""))) yield* arrayRows(file, await readWhole(file, all));
  else yield* jsonRows(file, all);
}

async function readWhole(file: string, chunks: AsyncIterable<string>): Promise<string> {
  let text = "";
  for await (const chunk of chunks) {
    text += chunk;
    if (text.length > MAX_WHOLE_CHARACTERS)
      throw new BadData(
        `${file} has over ${MAX_WHOLE_CHARACTERS} characters. Save it as JSON Lines or Parquet.`,
      );
  }
  return text;
}

function* arrayRows(file: string, text: string): Generator<Row> {
  const rows = parseJson(text);
  const cure = 'Give one object a row, as in {"prompt": "Hi", "answer": "Hello"}.';
  if (!Array.isArray(rows)) throw new BadData(`${file} is not one JSON array, or is cut short. ${cure}`);
  for (const [index, values] of rows.entries()) {
    if (!isObject(values)) throw new BadData(`${file}, row ${index + 1} is not a JSON object. ${cure}`);
    yield { place: `row ${index + 1}`, values };
  }
}

async function* jsonRows(file: string, chunks: AsyncIterable<string>): AsyncGenerator<Row> {
  const cure = "JSON Lines has one whole object a line.";
  let [number, held] = [0, ""];
  function* parse(lines: string[]): Generator<Row> {
    // Files joined with `cat` keep each one's byte-order mark, which trimming removes.
    for (const line of lines.map((one) => one.trim())) {
      const place = `line ${++number}`;
      const values = line && parseJson(line);
      if (isObject(values)) yield { place, values };
      else if (line) throw new BadData(`${file}, ${place} is not a JSON object, or is cut short. ${cure}`);
    }
  }
  for await (const chunk of chunks) {
    const lines = chunk.split("\n");
    lines[0] = held + lines[0];
    held = lines.pop() ?? "";
    yield* parse(lines);
    if (held.length > MAX_LINE_CHARACTERS)
      throw new BadData(`${file}, line ${number + 1} has over ${MAX_LINE_CHARACTERS} characters. ${cure}`);
  }
  yield* parse([held]);
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The delimiter is the one that gives a header with the wanted columns. */
function findHeader(file: string, text: string, fields: string[]) {
  const candidates = DELIMITERS.flatMap((delimiter) => {
    const options = { delimiter, newline: "\n", preview: ROWS_TO_HEADER } as const;
    return Papa.parse<string[]>(text.slice(0, 2 ** 20), options).data.map((cells, index) => ({
      ...{ delimiter, index },
      names: cells.map((cell) => cell.trim().replace(/^"(.*)"$/, "$1")),
      isSpaced: cells.length > 1 && cells.slice(1).every((cell) => cell.startsWith(" ")),
    }));
  });
  const header = candidates.find(({ names }) => fields.every((field) => names.includes(field)));
  const twice = fields.find((field) => header?.names.indexOf(field) !== header?.names.lastIndexOf(field));
  if (twice !== undefined) throw new BadData(`${file} has two columns "${twice}". Rename one.`);
  if (header) return header;
  const [first] = candidates
    .filter(({ index }) => index === 0)
    .sort((a, b) => b.names.length - a.names.length);
  const names = first?.names ?? [];
  throw lacksField(`${file}, read as CSV,`, fields.find((field) => !names.includes(field)) ?? "", names);
}

/** Without the space after each delimiter. Quoted cells stay as they are. */
function closeUp(text: string, delimiter: string): string {
  const cellStart = new RegExp(`(?:([${delimiter}]) ?|^|(\\n))("[^"]*(?:""[^"]*)*")?`, "g");
  return text.replace(cellStart, "$1$2$3");
}

function* csvRows(file: string, given: string, fields: string[], closesUp: boolean): Generator<Row> {
  if (!given.trim()) return;
  const { delimiter, index: headerAt, isSpaced } = findHeader(file, given, fields);
  const text = isSpaced && closesUp ? closeUp(given, delimiter) : given;
  const { data, errors } = Papa.parse<string[]>(text, { delimiter, newline: "\n" });
  const names = (data[headerAt] ?? []).map((name) => name.trim());
  let line = 1;
  for (const [index, cells] of data.entries()) {
    const place = `line ${line}`;
    line += cells.join("").split("\n").length;
    const cure = "Put such a cell in quotes, and write a quote inside it twice.";
    if (errors[0]?.row === index)
      throw new BadData(`${file}, ${place} has a stray or unclosed quote. ${cure}`);
    if (index <= headerAt || !cells.some((cell) => cell.trim())) continue;
    if (cells.slice(names.length).some((cell) => cell.trim()))
      throw new BadData(`${file}, ${place} has more cells than the header: one holds the delimiter. ${cure}`);
    // Files joined with `cat` repeat their header.
    if (names.every((name, at) => cells[at]?.trim() === name)) continue;
    yield { place, values: Object.fromEntries(names.map((name, at) => [name, cells[at] ?? ""])) };
  }
}

async function* parquetRows(path: string, fields: string[]): AsyncGenerator<Row> {
  const parquet = await import("hyparquet");
  const { compressors } = await import("hyparquet-compressors");
  const refuse = (error: Error): never => {
    throw new BadData(`${path} is a damaged or unusual Parquet file (${error.message}). Copy it again.`);
  };
  const file = await parquet.asyncBufferFromFile(path);
  const metadata = await parquet.parquetMetadataAsync(file).catch(refuse);
  const names = parquet.parquetSchema(metadata).children.map(({ element }) => element.name);
  for (const field of fields) if (!names.includes(field)) throw lacksField(path, field, names);
  let done = 0;
  for (const group of metadata.row_groups) {
    const rows = { rowStart: done, rowEnd: done + Number(group.num_rows) };
    const query = { file, metadata, compressors, columns: [...new Set(fields)], ...rows };
    for (const values of await parquet.parquetReadObjects(query).catch(refuse))
      yield { place: `row ${++done}`, values };
  }
}
