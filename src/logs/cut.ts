/** A file cut inside its last number, where 3.2 is left of 3.2871, shows only by that number's length. */

import { quote } from "./messages";
import type { Source } from "./types";

const LINES_COMPARED = 20;
/** With this many decimals left, a cut changes nothing that matters. */
const ENOUGH_DECIMALS = 6;

const decimals = (number: string) => /[.,](\d*)$/.exec(number)?.[1]?.length ?? 0;

/** The last number, when no newline follows it, and the number at the same place in like lines before. */
function lastNumbers(text: string): { last: string; earlier: string[] } | null {
  const lines = text.slice(-100_000).split("\n");
  const lastLine = lines.pop() ?? "";
  const number = /[;\t]/.test(lastLine) ? /(\d+(?:[.,]\d*)?)/ : /(\d+(?:\.\d*)?)/;
  // Splitting on a captured pattern gives words and numbers in turn.
  const parts = lastLine.split(number);
  const at = parts.length - 2;
  if (at < 0 || parts.at(-1) !== "") return null;
  const isAlike = (other: string[]) =>
    other.length > at &&
    parts.slice(0, at).every((part, k) => k % 2 === 1 || part.trim() === other[k]?.trim());
  const alike = lines.map((line) => line.split(number)).filter(isAlike);
  return {
    last: parts[at] as string,
    earlier: alike.slice(-LINES_COMPARED).map((other) => other[at] as string),
  };
}

/** One decimal fewer is as likely a dropped trailing zero, and a line or two set no pattern. */
export function findCut(text: string): { number: string; plain: boolean } | null {
  const { last = "", earlier = [] } = lastNumbers(text) ?? {};
  const missing = Math.min(...earlier.map(decimals)) - decimals(last);
  if (earlier.length === 0 || missing <= 0 || decimals(last) >= ENOUGH_DECIMALS) return null;
  return { number: last, plain: missing > 1 && earlier.length > 2 };
}

/** The source without a last number that was plainly cut short. */
export function withoutCutNumber(source: Source): Source {
  const cut = findCut(source.text);
  if (!cut) return source;
  const line = quote(source.text.slice(source.text.lastIndexOf("\n") + 1));
  if (!cut.plain) {
    source.notes.push(`The last line, ${line}, may be cut: its last number is short. It was kept.`);
    return source;
  }
  source.notes.push(`The last line, ${line}, looks cut: its last number was left out.`);
  return { ...source, text: source.text.slice(0, -cut.number.length) };
}
