import { createReadStream } from "node:fs";
import { addAbortSignal, pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { InputError } from "../../core/errors";
import { unreadable } from "../../files/faults";
import { packingOf } from "../signatures";

export const STANDARD_INPUT = "-";

export interface ReadWatch {
  /** Counts the file's bytes as they are stored. */
  onBytes(count: number): void;
  signal?: AbortSignal;
}

const CHUNK_BYTES = 1 << 16;
const SIGNATURE_BYTES = 512;

/** A file's text in chunks, gunzipped, without a byte-order mark and with `\n` for every line end. */
export async function* decodeFile(file: string, watch: ReadWatch): AsyncGenerator<string> {
  let held = "";
  for await (const chunk of decode(file, await unpack(file, read(file, watch)))) {
    if (chunk.includes("\0")) {
      throw new InputError(`${file} is not text: it has zero bytes. Give text, JSON Lines or Parquet.`);
    }
    // A chunk may end between the two characters of a Windows line end.
    const text = held + chunk;
    held = text.endsWith("\r") ? "\r" : "";
    yield (held ? text.slice(0, -1) : text).replace(/\r\n?/g, "\n");
  }
  if (held) yield "\n";
}

/** Reads ahead until `enough`, and gives what it read with a stream that starts from the beginning. */
export async function peek<T>(
  chunks: AsyncIterable<T>,
  enough: (start: T[]) => boolean,
): Promise<{ start: T[]; all: AsyncIterable<T> }> {
  const iterator = chunks[Symbol.asyncIterator]();
  const start: T[] = [];
  while (!enough(start)) {
    const next = await iterator.next();
    if (next.done) break;
    start.push(next.value);
  }
  async function* all(): AsyncGenerator<T> {
    try {
      yield* start;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return { start, all: all() };
}

async function* read(file: string, { onBytes, signal }: ReadWatch): AsyncGenerator<Buffer> {
  const stream =
    file === STANDARD_INPUT ? process.stdin : createReadStream(file, { highWaterMark: CHUNK_BYTES });
  try {
    // A pipe that has gone quiet would otherwise hold up an interrupt.
    for await (const chunk of signal ? addAbortSignal(signal, stream) : stream) {
      onBytes(chunk.length);
      yield chunk;
    }
  } catch (error) {
    throw unreadable(file, error);
  }
}

interface Bytes {
  start: Buffer;
  all: AsyncIterable<Buffer>;
}

async function unpack(file: string, chunks: AsyncIterable<Buffer>, outermost = true): Promise<Bytes> {
  const peeked = await peek(chunks, (start) => Buffer.concat(start).length >= SIGNATURE_BYTES);
  const start = Buffer.concat(peeked.start);
  const packing = packingOf(start);
  if (!packing) return { start, all: peeked.all };
  if (packing.name === "gzip" && outermost) return unpack(file, gunzip(file, peeked.all), false);
  throw new InputError(`${file} cannot be read as text: its format is ${packing.name}. ${packing.cure}`);
}

async function* gunzip(file: string, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    // Errors surface in the iteration, so the callback has nothing to do.
    yield* pipeline(Readable.from(chunks), createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.startsWith("Z_")) throw error;
    throw new InputError(`${file} is a damaged gzip file (${(error as Error).message}). Copy it again.`);
  }
}

async function* decode(file: string, { start, all }: Bytes): AsyncGenerator<string> {
  const mark = start.toString("hex", 0, 2);
  const encoding = mark === "fffe" ? "UTF-16LE" : mark === "feff" ? "UTF-16BE" : "UTF-8";
  const decoder = new TextDecoder(encoding, { fatal: true });
  try {
    for await (const chunk of all) yield decoder.decode(chunk, { stream: true });
    yield decoder.decode();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw error;
    throw new InputError(
      `${file} is not valid ${encoding} text. If it has another encoding, convert it, ` +
        "as with `iconv -f WINDOWS-1252 -t UTF-8`.",
    );
  }
}
