/** Bytes into text, for whole files and for streams: no byte-order mark, and lines that end in LF. */

import { ensureString } from "ensure-string";
import { InputError } from "../core/errors";
import { readBytes } from "./read";

/** Python on Windows writes CR CR LF. */
const LINE_END = /\r\r?\n|\r/g;

/** Node 20 reads Windows-1252's euro sign, dashes and curly quotes as control codes, unless it streams. */
const mend = (code: string) =>
  new TextDecoder("windows-1252").decode(Buffer.from(code, "latin1"), { stream: true });

/** Text as people save it: UTF-8, UTF-16 with its byte-order mark, or Windows-1252. */
export function decodeText(bytes: Buffer): string {
  return ensureString(bytes)
    .replace(/[\x80-\x9f]/g, mend)
    .replace(LINE_END, "\n");
}

export function readText(file: string, maxBytes?: number): string {
  return decodeText(readBytes(file, maxBytes));
}

/**
 * A stream of UTF-8 or marked UTF-16, whose first bytes are also in `start`. Anything else is refused, since
 * Windows-1252 accepts all bytes and would garble prose in another code page.
 */
export async function* decodeStream(
  file: string,
  start: Buffer,
  chunks: AsyncIterable<Uint8Array>,
): AsyncGenerator<string> {
  const { getEncoding } = await import("encoding-sniffer/sniffer");
  const encoding = getEncoding(start.subarray(0, 3), { defaultEncoding: "UTF-8" });
  const decoder = new TextDecoder(encoding, { fatal: true });
  let held = "";
  try {
    for await (const chunk of chunks) {
      const text = held + decoder.decode(chunk, { stream: true });
      held = /\r*$/.exec(text.slice(-2))?.[0] ?? "";
      yield text.slice(0, text.length - held.length).replace(LINE_END, "\n");
    }
    yield (held + decoder.decode()).replace(LINE_END, "\n");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw error;
    throw new InputError(
      `${file} is not valid ${encoding} text. If it has another encoding, convert it, ` +
        "as with `iconv -f WINDOWS-1252 -t UTF-8`.",
    );
  }
}
