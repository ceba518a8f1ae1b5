/** Numbers as programs and spreadsheets write them, in a cell or in JSON. */

import { orNull } from "../core/errors";

export type DecimalMark = "." | ",";

/** A number as a program prints it, for use inside a case-insensitive pattern. */
export const NUMBER = String.raw`[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan\b|inf(?:inity)?\b)`;

export const DECIMAL = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
/** A tensor, a list of one, a quoted number, a percentage, or a mean with its spread. */
const WRAPPED =
  /^(?:tensor|tf\.Tensor|np\.float\d+|array)\(\[?([^,()\]]+)\]?(?:,.*)?\)$|^\[(.+)\]$|^'([^']+)'?$|^(.*\d) ?%$|^([^\s%±]+)%? ?(?:±|\+\/?-|\\pm) ?[\d.,e-]+%?$/;
const GROUPED = {
  ".": /^[-+]?[1-9]\d{0,2}([,\s'’_]\d{3})+(\.\d*)?$/,
  ",": /^[-+]?[1-9]\d{0,2}([.\s'’_]\d{3})+(,\d*)?$/,
};

export const isMissing = (cell: string) => /^(|na|n\/a|#n\/a|<na>|null|none|no log|-+|–|—)$/i.test(cell);

/** The cell's value, which may be `NaN` or infinite; null if it is not a number. */
export function parseNumber(cell: string, mark: DecimalMark = "."): number | null {
  if (mark === "." && DECIMAL.test(cell)) return Number(cell);

  const text = (WRAPPED.exec(cell)?.slice(1).find(Boolean) ?? cell).replaceAll("−", "-");
  if (/^[-+]?nan(\(ind\))?$/i.test(text)) return Number.NaN;
  if (/^[-+]?(inf(inity)?|∞)$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  if (mark === "," && text.includes(".") && !(GROUPED[","].test(text) && text.includes(","))) return null;
  const digits = GROUPED[mark].test(text) ? text.replace(mark === "." ? /[,\s'’_]/g : /[.\s'’_]/g, "") : text;
  const plain = mark === "," ? digits.replace(",", ".") : digits;
  return DECIMAL.test(plain) ? Number(plain) : null;
}

/** One such cell makes the comma its column's decimal mark: a loss of `3,278` is not three thousand. */
export const hasDecimalComma = (cell: string) => cell.includes(",") && parseNumber(cell, ",") !== null;

/** A number that stands alone, with no column to tell its decimal mark. */
export const parseLone = (cell: string) => parseNumber(cell, hasDecimalComma(cell) ? "," : ".");

export const isNumber = (cell: string) => parseLone(cell) !== null;

/** Steps are whole, so `1,000` and `1.000` are a thousand. */
export const parseStep = (cell: string) =>
  /^[1-9]\d{0,2}([.,\s'’_]\d{3})+$/.test(cell) ? Number(cell.replace(/\D/g, "")) : parseLone(cell);

/** Bare numbers are steps if they are evenly spaced, and go further than a few seeds do. */
export function areSteps(numbers: number[]): boolean {
  const [a = 0, b = 0, c = 0, d = 0] = numbers;
  return a < b && b < c && d - c === c - b && (c - b > 1 || numbers.length > 5);
}

/** Strings are matched too, so that nothing inside one is touched. */
const LAX_TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?Infinity|NaN|,(?=\s*[}\]])/g;

/** JSON that may have trailing commas, and Python's bare `NaN`, `Infinity` and `-Infinity`, which come back as strings. */
export function parsePythonJson(text: string): unknown {
  const toStrict = (token: string) => (token === "," ? "" : token.startsWith('"') ? token : `"${token}"`);
  return JSON.parse(/NaN|Infinity|,\s*[}\]]/.test(text) ? text.replace(LAX_TOKENS, toStrict) : text);
}

/** Null if it is not JSON. */
export const parseJson = (text: string) => orNull(() => parsePythonJson(text));
