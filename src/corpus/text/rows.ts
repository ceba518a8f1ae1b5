/** Documents from rows with named fields: JSON Lines and Parquet. */

import { InputError } from "../../core/errors";
import { isObject, type JsonObject } from "../../files/read";
import { MAX_CHARACTERS, type Piece } from "./pieces";

/** Gives the text under `fields` in each line as one document. */
export async function* jsonDocuments(
  file: string,
  chunks: AsyncIterable<string>,
  fields: string[],
): AsyncGenerator<Piece[]> {
  let number = 0;
  const read = (line: string): Piece[] => {
    number++;
    return line.trim() ? [{ text: textOf(line, fields, `${file}, line ${number}`), first: true }] : [];
  };
  let held = "";
  for await (const chunk of chunks) {
    const lines = chunk.split("\n");
    lines[0] = held + lines[0];
    held = lines.pop() ?? "";
    yield lines.flatMap(read);
    if (held.length > MAX_CHARACTERS) {
      throw new InputError(
        `${file}, line ${number + 1} is longer than ${MAX_CHARACTERS} characters. ${ONE_A_LINE}`,
      );
    }
  }
  yield read(held);
}

const ONE_A_LINE =
  "JSON Lines has one whole object a line (`jq -c '.[]'` makes that of an array); for prose use --format text.";

function textOf(line: string, fields: string[], where: string): string {
  const row = parseObject(line);
  if (!row) throw new InputError(`${where} is not a JSON object, or is cut short. ${ONE_A_LINE}`);
  const withText = Object.keys(row).filter((key) => typeof row[key] === "string");
  const absent = fields.find((field) => row[field] !== null && !withText.includes(field));
  if (absent !== undefined) throw noText(where, absent, withText);
  return joinFields(row, fields);
}

/** A row's document: each of its fields that has text, on a new line. */
function joinFields(row: JsonObject, fields: string[]): string {
  return fields.flatMap((field) => row[field] || []).join("\n");
}

function noText(where: string, field: string, fieldsWithText: string[]): InputError {
  const choices = fieldsWithText.map((name) => JSON.stringify(name)).join(", ");
  return new InputError(
    `${where} has no text under ${JSON.stringify(field)}. ` +
      (choices ? `Choose with --field: ${choices}.` : "None of its fields holds plain text."),
  );
}

function parseObject(line: string): JsonObject | undefined {
  try {
    // Files joined with `cat` keep each one's byte-order mark, which trimming removes.
    const value = JSON.parse(line.trim());
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

const ROWS_AT_ONCE = 256;

/** Gives each row's text in the columns `fields` as one document, holding one row group at a time. */
export async function* parquetDocuments(
  path: string,
  fields: string[],
  onBytes: (count: number) => void,
): AsyncGenerator<Piece[]> {
  const { asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects, parquetSchema } = await import(
    "hyparquet"
  );
  const { compressors } = await import("hyparquet-compressors");
  const refuse = (error: Error): never => {
    throw new InputError(`${path} is a damaged or unusual Parquet file (${error.message}). Copy it again.`);
  };

  const file = await asyncBufferFromFile(path);
  const metadata = await parquetMetadataAsync(file).catch(refuse);
  const withText = parquetSchema(metadata)
    .children.map(({ element }) => element)
    .filter((column) => column.converted_type === "UTF8" || column.logical_type?.type === "STRING")
    .map((column) => column.name);
  for (const field of fields) if (!withText.includes(field)) throw noText(path, field, withText);

  let rowStart = 0;
  for (const group of metadata.row_groups) {
    const rowEnd = rowStart + Number(group.num_rows);
    const query = { file, metadata, compressors, columns: fields, rowStart, rowEnd };
    const rows = await parquetReadObjects(query).catch(refuse);
    for (let start = 0; start < rows.length; start += ROWS_AT_ONCE) {
      const batch = rows.slice(start, start + ROWS_AT_ONCE);
      onBytes((file.byteLength * batch.length) / Number(metadata.num_rows));
      yield batch.map((row) => ({ text: joinFields(row, fields), first: true }));
    }
    rowStart = rowEnd;
  }
}
