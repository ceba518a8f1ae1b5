import { InputError } from "../../core/errors";
import { noText } from "./json-lines";
import type { Piece } from "./pieces";

const ROWS_AT_ONCE = 256;

/** Gives each row's text in the column `field` as one document, holding one row group at a time. */
export async function* parquetDocuments(
  path: string,
  field: string,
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
  if (!withText.includes(field)) throw noText(path, field, withText);

  let rowStart = 0;
  for (const group of metadata.row_groups) {
    const rowEnd = rowStart + Number(group.num_rows);
    const query = { file, metadata, compressors, columns: [field], rowStart, rowEnd };
    const rows = await parquetReadObjects(query).catch(refuse);
    for (let start = 0; start < rows.length; start += ROWS_AT_ONCE) {
      const batch = rows.slice(start, start + ROWS_AT_ONCE);
      onBytes((file.byteLength * batch.length) / Number(metadata.num_rows));
      yield batch.map((row) => ({ text: row[field] ?? "", first: true }));
    }
    rowStart = rowEnd;
  }
}
