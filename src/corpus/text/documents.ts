import { stat } from "node:fs/promises";
import { InputError } from "../../core/errors";
import { unreadable } from "../../files/read";
import { readStart } from "../shard";
import { packingOf } from "../signatures";
import { decodeFile, peek, type ReadWatch, STANDARD_INPUT } from "./decode";
import { type DocumentUnit, type Piece, plainDocuments } from "./plain";
import { jsonRows, parquetRows, type Row } from "./rows";

export interface Reading {
  /** By content and name when not given. */
  format?: "text" | "jsonl";
  fields: string[];
  documents: DocumentUnit;
}

const SNIFF_CHARACTERS = 256;
const ONE_A_LINE =
  "JSON Lines has one whole object a line (`jq -c '.[]'` makes that of an array); for prose use --format text.";

/** The documents of a text, JSON Lines or Parquet file, in batches. */
export async function* readDocuments(
  file: string,
  { format, fields, documents }: Reading,
  watch: ReadWatch,
): AsyncGenerator<Piece[]> {
  let rows: AsyncIterable<Row[]>;
  const canSeek = (await sizeOnDisk(file)) !== undefined;
  if (canSeek && packingOf((await readStart(file)).start)?.name === "Parquet") {
    rows = parquetRows(file, (_, withText) => requireText(file, fields, withText), watch.onBytes);
  } else {
    const { start, all } = await peek(decodeFile(file, watch), SNIFF_CHARACTERS);
    if (format ? format === "text" : isProse(file, start.join("")))
      return yield* plainDocuments(file, all, documents);
    rows = jsonRows(file, all, ONE_A_LINE);
  }
  for await (const batch of rows) yield batch.map((row) => documentOf(row, fields, file));
}

/** Each of the row's fields that has text, on a new line. */
function documentOf({ place, values }: Row, fields: string[], file: string): Piece {
  const given = fields.filter((field) => values[field] !== null);
  const withText = Object.keys(values).filter((key) => typeof values[key] === "string");
  const texts = requireText(`${file}, ${place}`, given, withText).flatMap((field) => values[field] || []);
  return { text: texts.join("\n"), first: true };
}

function requireText(where: string, fields: string[], withText: string[]): string[] {
  const absent = fields.find((field) => !withText.includes(field));
  if (absent === undefined) return fields;
  const choices = withText.map((name) => JSON.stringify(name)).join(", ");
  const cure = choices ? `Choose with --field: ${choices}.` : "None of its fields holds plain text.";
  throw new InputError(`${where} has no text under ${JSON.stringify(absent)}. ${cure}`);
}

/** Nothing for a pipe, which has no size and can be read only once. */
export async function sizeOnDisk(file: string): Promise<number | undefined> {
  if (file === STANDARD_INPUT) return undefined;
  const found = await stat(file).catch((error: unknown) => Promise.reject(unreadable(file, error)));
  return found.isFile() ? found.size : undefined;
}

/** JSON or a table read as prose would train on its punctuation without a word of warning. */
function isProse(file: string, start: string): boolean {
  if (/\.(jsonl?|ndjson)(\.gz)?$/i.test(file) || /^\s*(\[\s*)?\{\s*"/.test(start)) return false;
  if (!/\.[ct]sv(\.gz)?$/i.test(file)) return true;
  throw new InputError(`${file} is a table. Save it as JSON Lines or Parquet, or use --format text.`);
}
