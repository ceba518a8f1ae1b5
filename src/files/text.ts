import { readFileSync, statSync } from "node:fs";
import { InputError } from "../core/errors";
import { unreadable } from "./faults";

/** The most that is read into one string. V8 holds none longer than 512 MiB. */
export const MAX_FILE_BYTES = 256 * 2 ** 20;

const SNIFFED_BYTES = 4096;

/** UTF-16 without a byte-order mark shows as a zero in every other byte of mostly ASCII text. */
function detectUtf16(bytes: Uint8Array): "utf-16le" | "utf-16be" | null {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  const head = bytes.subarray(0, SNIFFED_BYTES);
  const zeroShare = (parity: number) =>
    head.filter((byte, at) => byte === 0 && at % 2 === parity).length / (head.length / 2);
  const [even, odd] = [zeroShare(0), zeroShare(1)];
  if (odd > 0.5 && even < 0.05) return "utf-16le";
  return even > 0.5 && odd < 0.05 ? "utf-16be" : null;
}

function decode(bytes: Uint8Array): string {
  const utf16 = detectUtf16(bytes);
  if (utf16) return new TextDecoder(utf16).decode(bytes);
  try {
    // Streaming forgives a last character that was cut in two.
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: true });
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}

/** Text as people save it (UTF-8, UTF-16 or Windows-1252), without byte-order mark, lines ending in LF. */
export function decodeText(bytes: Uint8Array): string {
  return decode(bytes).replace(/\r+\n?/g, "\n");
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

/** A user's text file, decoded by {@link decodeText}. */
export function readText(file: string, maxBytes = MAX_FILE_BYTES): string {
  return decodeText(readBytes(file, maxBytes));
}
