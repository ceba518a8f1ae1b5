/** The rows of a JSON Lines, JSON, CSV or Parquet file, each with its place in the file. */

import Papa from "papaparse";
import { InputError, orNull } from "../../core/errors";
import type { Watch } from "../../corpus/progress";
import { readStart } from "../../corpus/shard";
import { packingOf } from "../../corpus/signatures";
import { decodeFile, peek } from "../../corpus/text/decode";
import { jsonRows, parquetRows, type Row } from "../../corpus/text/rows";
import { isObject } from "../../files/read";

const MAX_WHOLE_CHARACTERS = 2 ** 28;
const DELIMITERS = [",", ";", "\t", "|"];
/** A spreadsheet may have a title above its header. */
const ROWS_TO_HEADER = 20;

export function lacksField(where: string, field: string, present: string[]): InputError {
  const names = present.slice(0, 30).map((name) => JSON.stringify(name.slice(0, 60)));
  return new InputError(
    `${where} has no field ${JSON.stringify(field)}. It has ${names.join(", ") || "none"}. ` +
      'Name yours in the corpus: "prompt" and "answer", or "messages", or "text".',
  );
}

/** In batches. */
export async function* readRows(
  file: string,
  fields: string[],
  { signal, version }: Watch & { version: number },
): AsyncGenerator<Iterable<Row>> {
  const isParquet = packingOf((await readStart(file)).start)?.name === "Parquet";
  const choose = (columns: string[]): string[] => {
    for (const field of fields) if (!columns.includes(field)) throw lacksField(file, field, columns);
    return [...new Set(fields)];
  };
  if (isParquet) return yield* parquetRows(file, choose);
  const { start, all } = await peek(decodeFile(file, { signal }), 1);
  const isJson = /\.(jsonl?|ndjson)(\.gz)?$/i.test(file) || /^\s*(\[\s*)?\{/.test(start.join(""));
  if (!isJson) yield csvRows(file, await readWhole(file, all), fields, version > 1);
  else if (/^\s*\[/.test(start.join(""))) yield arrayRows(file, await readWhole(file, all));
  else yield* jsonRows(file, all, "JSON Lines has one whole object a line.");
}

async function readWhole(file: string, chunks: AsyncIterable<string>): Promise<string> {
  let text = "";
  for await (const chunk of chunks) {
    text += chunk;
    if (text.length > MAX_WHOLE_CHARACTERS)
      throw new InputError(
        `${file} has over ${MAX_WHOLE_CHARACTERS} characters. Save it as JSON Lines or Parquet.`,
      );
  }
  return text;
}

function* arrayRows(file: string, text: string): Generator<Row> {
  const rows = orNull(() => JSON.parse(text));
  const cure = 'Give one object a row, as in {"prompt": "Hi", "answer": "Hello"}.';
  if (!Array.isArray(rows)) throw new InputError(`${file} is not one JSON array, or is cut short. ${cure}`);
  for (const [index, values] of rows.entries()) {
    if (!isObject(values)) throw new InputError(`${file}, row ${index + 1} is not a JSON object. ${cure}`);
    yield { place: `row ${index + 1}`, values };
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
  if (twice !== undefined) throw new InputError(`${file} has two columns "${twice}". Rename one.`);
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
      throw new InputError(`${file}, ${place} has a stray or unclosed quote. ${cure}`);
    if (index <= headerAt || !cells.some((cell) => cell.trim())) continue;
    if (cells.slice(names.length).some((cell) => cell.trim()))
      throw new InputError(
        `${file}, ${place} has more cells than the header: one holds the delimiter. ${cure}`,
      );
    // Files joined with `cat` repeat their header.
    if (names.every((name, at) => cells[at]?.trim() === name)) continue;
    yield { place, values: Object.fromEntries(names.map((name, at) => [name, cells[at] ?? ""])) };
  }
}
