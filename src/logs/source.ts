/** A log's text: unpacked, decoded, without terminal codes, and never all in memory unless it is small. */

import { closeSync, openSync, readSync, statSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { unreadable } from "../files/faults";
import { MAX_FILE_BYTES, readBytes } from "../files/read";
import { decodeText } from "../files/text";
import { quote, refusal } from "./messages";
import type { Request } from "./types";

export interface Source extends Request {
  /** The first block, and the last two. */
  head: string;
  tail: string;
  /** The text in blocks, each but the last ending with a line. */
  blocks(): Iterable<string>;
}

/** From this size, a file is worth reading in pieces. */
const LARGE_BYTES = 2 ** 21;
const PIECE_BYTES = 2 ** 16;
const PIECES = new RegExp(`.{1,${PIECE_BYTES}}`, "gs");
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

function unpack(request: Request): Buffer {
  const bytes = readBytes(request.file);
  if (bytes[0] !== 0x1f || bytes[1] !== 0x8b) return bytes;
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_FILE_BYTES });
  } catch (error) {
    throw refusal(
      request,
      (error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE"
        ? `unpacked, it is over the limit of ${MAX_FILE_BYTES / 2 ** 20} MiB. Keep only the losses.`
        : "the gzip file is cut or damaged. Copy it again.",
    );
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

function* blocksOf(pieces: Iterable<string>): Generator<string> {
  const clean = (text: string) => text.replaceAll("\0", "").replace(INVISIBLE, "").replace(ODD_SPACES, " ");
  let held = "";
  for (const piece of pieces) {
    // The piece's later lines are held back, so that the last block has some to compare its last line with.
    const end = held.length < PIECE_BYTES / 2 || piece.length < 10_000 ? 0 : piece.indexOf("\n") + 1;
    if (end > 0) yield clean(held + piece.slice(0, end));
    held = end > 0 ? piece.slice(end) : held + piece;
  }
  yield clean(held);
}

/** A large file's text, decoded some whole lines at a time. Empty for one that is small, packed, or in UTF-16. */
function* readPieces({ file, oneRun }: Request): Generator<string> {
  const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  if (size < LARGE_BYTES || (size > MAX_FILE_BYTES && !oneRun)) return;
  const handle = openSync(file, "r");
  try {
    const held: Buffer[] = [];
    for (let at = 0; at < size; at += PIECE_BYTES) {
      const chunk = Buffer.allocUnsafe(Math.min(PIECE_BYTES, size - at));
      const bytes = chunk.subarray(0, readSync(handle, chunk, 0, chunk.length, at));
      if (at === 0 && bytes.includes(0)) return;
      const end = bytes.lastIndexOf("\n") + 1 || bytes.lastIndexOf("\r", -2) + 1;
      if (end > 0) yield decodeText(Buffer.concat([...held.splice(0), bytes.subarray(0, end)]));
      held.push(bytes.subarray(end));
    }
    yield decodeText(Buffer.concat(held));
  } finally {
    closeSync(handle);
  }
}

function findBlocks(request: Request): Source["blocks"] {
  const [start] = readPieces(request);
  if (start !== undefined) return () => blocksOf(readPieces(request));
  const bytes = unpack(request);
  refuseBinary(request, bytes);
  // A log that is still being written may end inside a character, which must spoil its last line alone.
  const end = bytes.includes(0) ? bytes.length : bytes.lastIndexOf("\n") + 1;
  const whole = decodeText(bytes.subarray(0, end)) + decodeText(bytes.subarray(end));
  if (bytes.length >= LARGE_BYTES) return () => blocksOf(whole.match(PIECES) ?? []);
  const [text = ""] = blocksOf([whole]);
  if (!/\S/.test(text)) throw refusal(request, "the file is empty. Check that the run wrote its log.");
  return () => [text];
}

export function openSource(request: Request): Source {
  try {
    const blocks = findBlocks(request);
    let [head, before, last] = ["", "", ""];
    for (const block of blocks()) [head, before, last] = [head || block, last, block];
    return { ...request, head, tail: before + last, blocks };
  } catch (error) {
    throw unreadable(request.file, error);
  }
}

export const wholeText = (source: Source) => [...source.blocks()].join("");

/** The last line is empty if the text ends with a newline. `mend` leaves out a last number that was cut short. */
export function* linesOf(source: Source, mend = false): Generator<string> {
  let open = "";
  for (const block of source.blocks()) {
    const lines = (mend ? withoutCutNumber(block, source.notes) : block).split("\n");
    open = lines.pop() as string;
    yield* lines;
  }
  yield open;
}

export function lineAt(source: Source, number: number): string {
  let at = 0;
  for (const line of linesOf(source)) if (++at === number) return line.trim();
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
  const missing = Math.min(...earlier) - decimals(last);
  return earlier.length > 0 && missing > 0
    ? { number: last, plain: missing > 1 && earlier.length > 2 }
    : null;
}

function withoutCutNumber(text: string, notes: string[]): string {
  const cut = findCut(text);
  if (!cut) return text;
  const fate = cut.plain
    ? "looks cut: its last number was left out."
    : "may be cut: its last number is short. It was kept.";
  notes.push(`The last line, ${quote(text.slice(text.lastIndexOf("\n") + 1))}, ${fate}`);
  return cut.plain ? text.slice(0, -cut.number.length) : text;
}
