import { createReadStream } from "node:fs";
import { addAbortSignal, pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { InputError } from "../../core/errors";
import { unreadable } from "../../files/read";
import { decodeStream } from "../../files/text";
import { packingOf, SIGNATURE_BYTES } from "../signatures";

export const STANDARD_INPUT = "-";

export interface ReadWatch {
  /** Counts the file's bytes as they are stored. */
  onBytes?(count: number): void;
  signal?: AbortSignal;
}

/** The longest JSON line, and the longest stretch of plain text without white space. */
export const MAX_CHARACTERS = 64_000_000;

/** A file's text in chunks, gunzipped, without a byte-order mark and with `\n` for every line end. */
export async function* decodeFile(file: string, watch: ReadWatch): AsyncGenerator<string> {
  let { start, all } = await peek(read(file, watch), SIGNATURE_BYTES);
  if (packingOf(Buffer.concat(start))?.name === "gzip")
    ({ start, all } = await peek(gunzip(file, all), SIGNATURE_BYTES));
  const packing = packingOf(Buffer.concat(start));
  if (packing)
    throw new InputError(`${file} cannot be read as text: its format is ${packing.name}. ${packing.cure}`);
  for await (const text of decodeStream(file, Buffer.concat(start), all)) {
    if (text.includes("\0")) {
      throw new InputError(`${file} is not text: it has zero bytes. Give UTF-8 text, JSON Lines or Parquet.`);
    }
    yield text;
  }
}

/** Reads `length` bytes or characters ahead, and gives them with a stream that starts from the beginning. */
export async function peek<T extends string | Buffer>(chunks: AsyncGenerator<T>, length: number) {
  const start: T[] = [];
  for (let seen = 0; seen < length; ) {
    const { done, value } = await chunks.next();
    if (done) break;
    start.push(value);
    seen += value.length;
  }
  async function* all(): AsyncGenerator<T> {
    try {
      yield* start;
      yield* chunks;
    } finally {
      await chunks.return(undefined);
    }
  }
  return { start, all: all() };
}

async function* read(file: string, { onBytes, signal }: ReadWatch): AsyncGenerator<Buffer> {
  const stream = file === STANDARD_INPUT ? process.stdin : createReadStream(file);
  try {
    // A pipe that has gone quiet would otherwise hold up an interrupt.
    for await (const chunk of signal ? addAbortSignal(signal, stream) : stream) {
      onBytes?.(chunk.length);
      yield chunk;
    }
  } catch (error) {
    throw unreadable(file, error);
  }
}

async function* gunzip(file: string, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    // Errors surface in the iteration, so the callback has nothing to do.
    yield* pipeline(Readable.from(chunks), createGunzip({ chunkSize: 1 << 16 }), () => {});
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.startsWith("Z_")) throw error;
    throw new InputError(`${file} is a damaged gzip file (${(error as Error).message}). Copy it again.`);
  }
}
