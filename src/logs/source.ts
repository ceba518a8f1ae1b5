/** A log's text: unpacked, decoded, without terminal codes, and never all in memory unless it is small. */

import { closeSync, openSync, readSync, statSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { min } from "d3-array";
import { MAX_FILE_BYTES, readBytes, unreadable } from "../files/read";
import { decodeText } from "../files/text";
import type { Request } from "./log";
import { checkLimit, quote, refusal } from "./messages";

export interface Source extends Request {
  /** The first two blocks, and the last three. */
  head: string;
  tail: string;
  /** The text in blocks, each but the last ending with a line. */
  blocks(): Iterable<string>;
}

/** From this size, a file is worth reading in pieces. */
const LARGE_BYTES = 2 ** 21;
const PIECE_BYTES = 2 ** 16;
const BLOCK = new RegExp(`.{1,${PIECE_BYTES}}[^\n]*\n?`, "gs");
const LINES_COMPARED = 20;
/** With this many decimals left, a cut changes nothing that matters. */
const ENOUGH_DECIMALS = 6;

const ESCAPE = "\u001b";
/** Colour and cursor codes, links and window titles, and characters that have no width. */
const INVISIBLE = new RegExp(
  `${ESCAPE}(?:\\[[0-9;:?]*[ -/]*[@-~]|\\][^\u0007${ESCAPE}\\n]*(?:\u0007|${ESCAPE}\\\\)|\\(B)|[\ufeff\u200b\u200e\u200f]`,
  "g",
);
const ODD_SPACES = /[\u00a0\u2009\u202f]|[\b]+/g;

const BINARY_FORMATS: [mark: string, advice: string][] = [
  ["brain.Event", "a damaged or packed TensorBoard event file. Copy or unpack it."],
  ["PK\u0003\u0004", "a spreadsheet, checkpoint or zip archive. Save the losses as CSV."],
  ["PAR1", "a Parquet file. Save the losses as CSV."],
];

/** Fewer bytes than `length` if the file ends first. */
export function readAt(file: string, at: number, length: number): Buffer {
  const [handle, bytes] = [openSync(file, "r"), Buffer.allocUnsafe(length)];
  try {
    return bytes.subarray(0, readSync(handle, bytes, 0, length, at));
  } finally {
    closeSync(handle);
  }
}

function unpack(request: Request): Buffer {
  const bytes = readBytes(request.file);
  if (bytes[0] !== 0x1f || bytes[1] !== 0x8b) return bytes;
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_FILE_BYTES });
  } catch (error) {
    const isLarge = (error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE";
    const large = `unpacked, it is over the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB. Keep only the losses.`;
    throw refusal(request, isLarge ? large : "the gzip file is cut or damaged. Copy it again.");
  }
}

function refuseBinary(request: Request, bytes: Buffer): void {
  // Zeros are no sign: a crash leaves them, and so does UTF-16 without its mark. They are dropped from the text.
  const head = decodeText(bytes.subarray(0, 1024));
  const letters = [...head.replaceAll("\0", "")];
  const codes = letters.filter((letter) => letter < "\b" || (letter > "\r" && letter < ESCAPE));
  if (codes.length <= letters.length / 50) return;
  const known = BINARY_FORMATS.find(([mark]) => head.slice(0, 64).includes(mark));
  throw refusal(request, `this is ${known?.[1] ?? "not a text file. Save the losses as CSV."}`);
}

const textOf = (bytes: Buffer) =>
  decodeText(bytes).replaceAll("\0", "").replace(INVISIBLE, "").replace(ODD_SPACES, " ");

function* readBlocks(file: string, size: number): Generator<string> {
  const held: Buffer[] = [];
  for (let at = 0; at < size; at += PIECE_BYTES) {
    const bytes = readAt(file, at, Math.min(PIECE_BYTES, size - at));
    const end = bytes.lastIndexOf("\n") + 1 || bytes.lastIndexOf("\r", -2) + 1;
    if (end > 0) yield textOf(Buffer.concat([...held.splice(0), bytes.subarray(0, end)]));
    held.push(bytes.subarray(end));
  }
  yield textOf(Buffer.concat(held));
}

function findBlocks(request: Request): Source["blocks"] {
  const { file, oneRun } = request;
  const { size } = statSync(file);
  // Zeros show that it is packed, or in UTF-16.
  if (size >= LARGE_BYTES && (oneRun || size <= MAX_FILE_BYTES) && !readAt(file, 0, PIECE_BYTES).includes(0))
    return () => readBlocks(file, size);
  const bytes = unpack(request);
  refuseBinary(request, bytes);
  // A log that is still being written may end inside a character, which must spoil its last line alone.
  const end = bytes.includes(0) ? bytes.length : bytes.lastIndexOf("\n") + 1;
  const text = textOf(bytes.subarray(0, end)) + textOf(bytes.subarray(end));
  if (!/\S/.test(text)) throw refusal(request, "the file is empty. Check that the run wrote its log.");
  return () => (bytes.length >= LARGE_BYTES && text.match(BLOCK)) || [text];
}

export function openSource(request: Request): Source {
  try {
    const blocks = findBlocks(request);
    const [first, second = ""] = blocks();
    let last: string[] = [];
    for (const block of blocks()) last = [...last.slice(-2), block];
    return { ...request, head: first + second, tail: last.join(""), blocks };
  } catch (error) {
    throw unreadable(request.file, error);
  }
}

export const wholeText = (source: Source) => [...source.blocks()].join("");

export interface Line {
  text: string;
  /** Counted from 1. */
  line: number;
}

/** The last line is empty if the text ends with a newline. `mend` leaves out a last number that was cut short. */
export function* linesOf(source: Source, mend = false): Generator<Line> {
  let [open, line] = ["", 1];
  for (const block of source.blocks()) {
    const lines = block.split("\n");
    open = lines.pop() as string;
    for (const text of lines) yield { text, line: line++ };
  }
  const cut = mend ? findCut(source.tail) : null;
  const fate = cut?.plain
    ? "looks cut: its last number was left out."
    : "may be cut: its last number is short. It was kept.";
  if (cut) source.notes.push(`The last line, ${quote(open)}, ${fate}`);
  yield { text: cut?.plain ? open.slice(0, -cut.number.length) : open, line };
}

/** Refuses before any parsing. */
export function checkLines(source: Source): void {
  for (const { text, line } of linesOf(source)) {
    checkLimit(source.file, text.length, "characters", line);
    checkLimit(source.file, text ? line : line - 1, "lines");
  }
}

export function lineAt(source: Source, number: number): string {
  for (const { text, line } of linesOf(source)) if (line === number) return text.trim();
  return "";
}

export const showLine = (source: Source) => (line: number) => `line ${line}, ${quote(lineAt(source, line))}`;

const decimals = (number: string) => /[.,](\d*)$/.exec(number)?.[1]?.length ?? 0;

/**
 * A file cut inside its last number, where 3.2 is left of 3.2871, shows only by that number's length beside those
 * above it. One decimal fewer is as likely a dropped trailing zero, and a line or two set no pattern.
 */
export function findCut(text: string): { number: string; plain: boolean } | null {
  if (!/[\d.,]/.test(text.at(-1) ?? "")) return null;
  const lines = text.slice(-100_000).split("\n");
  const lastLine = lines.pop() ?? "";
  const number = /[;\t]/.test(lastLine) ? /(\d+(?:[.,]\d*)?)/ : /(\d+(?:\.\d*)?)/;
  // Splitting on a captured pattern gives words and numbers in turn.
  const parts = lastLine.split(number);
  const at = parts.length - 2;
  const last = parts[at];
  if (last === undefined || parts.at(-1) !== "" || decimals(last) >= ENOUGH_DECIMALS) return null;
  const isAlike = (other: string[]) =>
    other.length > at &&
    parts.slice(0, at).every((part, k) => k % 2 === 1 || part.trim() === other[k]?.trim());
  const alike = lines.map((line) => line.split(number)).filter(isAlike);
  const earlier = alike.slice(-LINES_COMPARED).map((other) => decimals(other[at] as string));
  const missing = (min(earlier) ?? 0) - decimals(last);
  return missing > 0 ? { number: last, plain: missing > 1 && earlier.length > 2 } : null;
}
