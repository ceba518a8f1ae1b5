import { gunzipSync } from "node:zlib";
import { InputError } from "../core/errors";
import { decodeText, MAX_FILE_BYTES, readBytes } from "../files/text";
import type { Source } from "./types";

const ESCAPE = "\u001b";
/** Colour and cursor codes, then links and window titles. */
const TERMINAL_CODES = new RegExp(
  `${ESCAPE}(?:\\[[0-9;:?]*[ -/]*[@-~]|\\][^\u0007${ESCAPE}\\n]*(?:\u0007|${ESCAPE}\\\\)|\\(B)`,
  "g",
);
const INVISIBLE = /[\ufeff\u200b\u200e\u200f]|\0+/g;
const ODD_SPACES = /[\u00a0\u2009\u202f]/g;

const BINARY_FORMATS: [mark: string, advice: string][] = [
  ["brain.Event", "a TensorBoard event file. Download the loss as CSV from TensorBoard."],
  [":W&B", "a W&B run file. Export the loss panel as CSV from W&B."],
  ["PK\u0003\u0004", "a spreadsheet, checkpoint or zip archive. Save the losses as CSV."],
  ["PAR1", "a Parquet file. Save the losses as CSV."],
];

function unpack(file: string, bytes: Buffer): Buffer {
  if (bytes[0] !== 0x1f || bytes[1] !== 0x8b) return bytes;
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_FILE_BYTES });
  } catch (error) {
    const tooLarge = (error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE";
    const cause = tooLarge
      ? `unpacked, it is over the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB. Keep only the losses.`
      : "the gzip file is cut or damaged. Copy it again.";
    throw new InputError(`${file}: ${cause}`);
  }
}

function refuseBinary(file: string, text: string): void {
  const head = text.slice(0, 1024);
  const controls = [...head].filter((letter) => letter < "\b").length;
  if (controls <= head.length / 50) return;
  const known = BINARY_FORMATS.find(([mark]) => head.slice(0, 64).includes(mark));
  throw new InputError(`${file}: this is ${known?.[1] ?? "not a text file. Save the losses as CSV."}`);
}

/** A log's text: unpacked, decoded, and without terminal codes. */
export function openSource(file: string, metric?: string): Source {
  const decoded = decodeText(unpack(file, readBytes(file)));
  refuseBinary(file, decoded.replace(/\0+$/, ""));
  const text = decoded.replace(TERMINAL_CODES, "").replace(INVISIBLE, "").replace(ODD_SPACES, " ");
  if (!/\S/.test(text)) throw new InputError(`${file}: the file is empty. Check that the run wrote its log.`);
  return { file, text, notes: [], metric };
}
