/** Bytes into text, for whole files and for streams: no byte-order mark, and lines that end in LF. */

import { isAscii, isUtf8 } from "node:buffer";
import { closeSync, openSync, readFileSync, readSync, statSync } from "node:fs";
import { InputError } from "../core/errors";
import { unreadable } from "./faults";

/** The most that is read into one string. V8 holds none longer than 512 MiB. */
export const MAX_FILE_BYTES = 256 * 2 ** 20;

/** How much of a file's start can show its encoding. */
export const SIGNATURE_BYTES = 512;

/** From this size, a file is worth reading in pieces. */
export const LARGE_BYTES = 2 ** 21;

const PIECE_BYTES = 2 ** 18;

/**
 * A byte-order mark, or four ASCII characters in UTF-16. These rules are exact, where a statistical detector
 * takes some valid UTF-8 for another encoding.
 */
const SIGNATURES = Object.entries({
  "UTF-8": /^\xef\xbb\xbf/,
  "UTF-16LE": /^\xff\xfe|^(?!\xfe\xff)(..)*?([\s!-~]\0){4}/s,
  "UTF-16BE": /^\xfe\xff|^(..)*?(\0[\s!-~]){4}/s,
});

const latin1 = (bytes: Uint8Array) => Buffer.from(bytes).toString("latin1");

function signedEncoding(bytes: Uint8Array): string | undefined {
  const start = latin1(bytes.subarray(0, SIGNATURE_BYTES));
  return SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
}

/** A log that is still being written may end inside a character. */
function isUtf8OrCut(bytes: Uint8Array): boolean {
  const cut = /[\xc2-\xf4][\x80-\xbf]*$/.exec(latin1(bytes.subarray(-3)))?.[0] ?? "";
  const before = bytes.subarray(0, bytes.length - cut.length);
  return isUtf8(bytes) || (isUtf8(before) && !isAscii(before));
}

/** Takes a text's bytes in order, and then nothing for its end. */
function createDecoder(encoding: string, fatal: boolean): (bytes?: Uint8Array) => string {
  const decoder = new TextDecoder(encoding, { fatal });
  let held = "";
  return (bytes) => {
    // Node 20 takes Windows-1252 for Latin-1 unless it streams. Only a fatal decoder reports a cut character.
    const text = held + decoder.decode(bytes, { stream: bytes !== undefined || !fatal });
    held = (bytes && /\r+$/.exec(text.slice(-2))?.[0]) ?? "";
    // Python on Windows writes CR CR LF.
    return text.slice(0, text.length - held.length).replace(/\r\r?\n|\r/g, "\n");
  };
}

/** Text as people save it (UTF-8, UTF-16 or Windows-1252), in pieces that need not end with a line. */
export function* decodePieces(bytes: Uint8Array, pieceBytes = PIECE_BYTES): Generator<string> {
  const decode = createDecoder(
    signedEncoding(bytes) ?? (isUtf8OrCut(bytes) ? "UTF-8" : "Windows-1252"),
    false,
  );
  for (let at = 0; at < bytes.length; at += pieceBytes) yield decode(bytes.subarray(at, at + pieceBytes));
  yield decode();
}

export function decodeText(bytes: Uint8Array): string {
  return [...decodePieces(bytes)].join("");
}

/**
 * A stream of UTF-8 or UTF-16, whose first bytes are also in `start`. Anything else is refused, since
 * Windows-1252 accepts all bytes and would garble prose in another code page.
 */
export async function* decodeStream(
  file: string,
  start: Uint8Array,
  chunks: AsyncIterable<Uint8Array>,
): AsyncGenerator<string> {
  const encoding = signedEncoding(start) ?? "UTF-8";
  const decode = createDecoder(encoding, true);
  try {
    for await (const chunk of chunks) yield decode(chunk);
    yield decode();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw error;
    throw new InputError(
      `${file} is not valid ${encoding} text. If it has another encoding, convert it, ` +
        "as with `iconv -f WINDOWS-1252 -t UTF-8`.",
    );
  }
}

/** A user's file, whole. Throws an InputError if it is missing, unreadable or over `maxBytes`. */
export function readBytes(file: string, maxBytes = MAX_FILE_BYTES): Buffer {
  try {
    const { size } = statSync(file);
    if (size <= maxBytes) return readFileSync(file);
    const mib = (bytes: number) => `${Math.ceil(bytes / 2 ** 20)} MiB`;
    throw new InputError(
      `${file}: ${mib(size)} is over the limit of ${mib(maxBytes)}. Keep only what is needed.`,
    );
  } catch (error) {
    throw unreadable(file, error);
  }
}

/** A large file's text, decoded some whole lines at a time. Empty for one that is small, packed, or in UTF-16. */
export function* readPieces(file: string, pieceBytes: number): Generator<string> {
  const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  if (size < LARGE_BYTES || size > MAX_FILE_BYTES) return;
  const handle = openSync(file, "r");
  try {
    const held: Buffer[] = [];
    for (let at = 0; at < size; at += pieceBytes) {
      const chunk = Buffer.allocUnsafe(Math.min(pieceBytes, size - at));
      const bytes = chunk.subarray(0, readSync(handle, chunk, 0, chunk.length, at));
      if (at === 0 && bytes.includes(0)) return;
      const end = bytes.lastIndexOf("\n") + 1;
      if (end > 0) yield decodeText(Buffer.concat([...held.splice(0), bytes.subarray(0, end)]));
      held.push(bytes.subarray(end));
    }
    yield decodeText(Buffer.concat(held));
  } finally {
    closeSync(handle);
  }
}

/** A user's text file, decoded by {@link decodePieces}. */
export function readText(file: string, maxBytes = MAX_FILE_BYTES): string {
  return decodeText(readBytes(file, maxBytes));
}
