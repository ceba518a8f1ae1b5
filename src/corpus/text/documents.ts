import { stat } from "node:fs/promises";
import { InputError } from "../../core/errors";
import { unreadable } from "../../files/faults";
import { readStart } from "../shard";
import { packingOf } from "../signatures";
import { decodeFile, peek, type ReadWatch, STANDARD_INPUT } from "./decode";
import type { Piece } from "./pieces";
import { type DocumentUnit, plainDocuments } from "./plain";
import { jsonDocuments, parquetDocuments } from "./rows";

export type TextFormat = "text" | "jsonl";

export interface Reading {
  /** By content and name when not given. */
  format?: TextFormat;
  fields: string[];
  documents: DocumentUnit;
}

const SNIFF_CHARACTERS = 256;

/** The documents of a text, JSON Lines or Parquet file, in batches. */
export async function* readDocuments(
  file: string,
  reading: Reading,
  watch: ReadWatch,
): AsyncGenerator<Piece[]> {
  const canSeek = (await sizeOnDisk(file)) !== undefined;
  if (canSeek && packingOf((await readStart(file)).start)?.name === "Parquet") {
    return yield* parquetDocuments(file, reading.fields, watch.onBytes);
  }
  const { start, all } = await peek(
    decodeFile(file, watch),
    (chunks) => chunks.reduce((sum, chunk) => sum + chunk.length, 0) >= SNIFF_CHARACTERS,
  );
  const format = reading.format ?? detectFormat(file, start.join(""));
  yield* format === "jsonl"
    ? jsonDocuments(file, all, reading.fields)
    : plainDocuments(file, all, reading.documents);
}

/** Nothing for a pipe, which has no size and can be read only once. */
export async function sizeOnDisk(file: string): Promise<number | undefined> {
  if (file === STANDARD_INPUT) return undefined;
  const found = await stat(file).catch((error: unknown) => {
    throw unreadable(file, error);
  });
  return found.isFile() ? found.size : undefined;
}

/** JSON or a table read as prose would train on its punctuation without a word of warning. */
function detectFormat(file: string, start: string): TextFormat {
  const name = file.toLowerCase().replace(/\.gz$/, "");
  if (/\.(jsonl?|ndjson)$/.test(name) || /^\s*(\[\s*)?\{\s*"/.test(start)) return "jsonl";
  if (/\.[ct]sv$/.test(name)) {
    throw new InputError(`${file} is a table. Save it as JSON Lines or Parquet, or use --format text.`);
  }
  return "text";
}
