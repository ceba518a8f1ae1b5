import { gunzipSync } from "node:zlib";
import { InputError } from "../errors";
import { decodeText, MAX_FILE_BYTES, readBytes } from "../text";
import { quote } from "./messages";
import type { Source } from "./types";

const ESCAPE = "\u001b";
/** Colour and cursor codes, then links and window titles. */
const TERMINAL_CODES = new RegExp(
  `${ESCAPE}(?:\\[[0-9;:?]*[ -/]*[@-~]|\\][^\u0007${ESCAPE}\\n]*(?:\u0007|${ESCAPE}\\\\)|\\(B)`,
  "g",
);
const INVISIBLE = /[\ufeff\u200b\u200e\u200f]|\0+/g;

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
  const text = decoded.replace(TERMINAL_CODES, "").replace(INVISIBLE, "");
  if (!/\S/.test(text)) throw new InputError(`${file}: the file is empty. Check that the run wrote its log.`);
  return { file, text, notes: [], metric };
}

const LAST_NUMBER = /\d{1,20}(?:[.,](\d{0,20}))?$/;
const decimalsAtEnd = (line: string) => LAST_NUMBER.exec(line)?.[1]?.length ?? 0;
const shapeOf = (line: string) => line.replace(LAST_NUMBER, "").replace(/[\d.\s]+/g, "");

/**
 * How many decimals the file's last number has fewer than like lines before it, when no newline
 * follows it. That is the only sign of a file cut inside a number, where 3.2 is left of 3.2871.
 */
export function missingDecimals(text: string): number {
  const lines = text.slice(-100_000).split("\n");
  const last = lines.pop() ?? "";
  if (!/\d[.,]?$/.test(last) || decimalsAtEnd(last) >= 6) return 0;
  const alike = lines.filter((line) => /\d$/.test(line) && shapeOf(line) === shapeOf(last)).slice(-20);
  if (alike.length < 2) return 0;
  return Math.max(0, Math.min(...alike.map(decimalsAtEnd)) - decimalsAtEnd(last));
}

/** The source without a last number that was plainly cut short. */
export function withoutCutNumber(source: Source): Source {
  const missing = missingDecimals(source.text);
  if (missing === 0) return source;
  const start = source.text.lastIndexOf("\n") + 1;
  const last = source.text.slice(start);
  // One decimal fewer is as likely a dropped trailing zero.
  if (missing === 1) {
    source.notes.push(`The last line, ${quote(last)}, may be cut: its last number is short. It was kept.`);
    return source;
  }
  source.notes.push(`The last line, ${quote(last)}, looks cut: its last number was left out.`);
  return { ...source, text: source.text.slice(0, start) + last.replace(LAST_NUMBER, "") };
}
