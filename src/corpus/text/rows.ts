/** The rows of JSON Lines and Parquet files, in batches. */

import { InputError, orNull } from "../../core/errors";
import { isObject, type JsonObject } from "../../files/read";
import { MAX_CHARACTERS } from "./decode";

export interface Row {
  /** `line 12`, or `row 12` where there are no lines. */
  place: string;
  values: JsonObject;
}

/** `cure` is for a line that is no whole object. */
export async function* jsonRows(
  file: string,
  chunks: AsyncIterable<string>,
  cure: string,
): AsyncGenerator<Row[]> {
  let [number, held] = [0, ""];
  const read = (line: string): Row[] => {
    const place = `line ${++number}`;
    if (!line.trim()) return [];
    // Files joined with `cat` keep each one's byte-order mark, which trimming removes.
    const values = orNull(() => JSON.parse(line.trim()));
    if (isObject(values)) return [{ place, values }];
    throw new InputError(`${file}, ${place} is not a JSON object, or is cut short. ${cure}`);
  };
  for await (const chunk of chunks) {
    const lines = chunk.split("\n");
    lines[0] = held + lines[0];
    held = lines.pop() ?? "";
    yield lines.flatMap(read);
    if (held.length > MAX_CHARACTERS)
      throw new InputError(
        `${file}, line ${number + 1} is longer than ${MAX_CHARACTERS} characters. ${cure}`,
      );
  }
  yield read(held);
}

const ROWS_AT_ONCE = 256;

/** Holds one row group at a time. `choose` gives the columns to read, from all of them and those with text. */
export async function* parquetRows(
  path: string,
  choose: (all: string[], withText: string[]) => string[],
  onBytes?: (count: number) => void,
): AsyncGenerator<Row[]> {
  const parquet = await import("hyparquet");
  const { compressors } = await import("hyparquet-compressors");
  const refuse = (error: Error): never => {
    throw new InputError(`${path} is a damaged or unusual Parquet file (${error.message}). Copy it again.`);
  };
  const file = await parquet.asyncBufferFromFile(path);
  const metadata = await parquet.parquetMetadataAsync(file).catch(refuse);
  const all = parquet.parquetSchema(metadata).children.map(({ element }) => element);
  const withText = all.filter((one) => one.converted_type === "UTF8" || one.logical_type?.type === "STRING");
  const namesOf = (some: typeof all): string[] => some.map(({ name }) => name);
  const query = { file, metadata, compressors, columns: choose(namesOf(all), namesOf(withText)) };

  let done = 0;
  for (const group of metadata.row_groups) {
    const range = { rowStart: done, rowEnd: done + Number(group.num_rows) };
    const rows = await parquet.parquetReadObjects({ ...query, ...range }).catch(refuse);
    for (let start = 0; start < rows.length; start += ROWS_AT_ONCE) {
      const batch = rows.slice(start, start + ROWS_AT_ONCE);
      onBytes?.((file.byteLength * batch.length) / Number(metadata.num_rows));
      yield batch.map((values) => ({ place: `row ${++done}`, values }));
    }
  }
}
