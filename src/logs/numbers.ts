/** Numbers as programs and spreadsheets write them. */

export type DecimalMark = "." | ",";

/** A number as a program prints it, for use inside a case-insensitive pattern. */
export const NUMBER = String.raw`[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan\b|inf(?:inity)?\b)`;

const DECIMAL = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;
const MISSING = /^(|na|n\/a|#n\/a|<na>|null|none|no log|-+|–|—)$/i;
const WRAPPED = /^(?:tensor|tf\.Tensor|np\.float\d+|array)\(([^,()]+)(?:,.*)?\)$|^\[(.+)\]$|^'([^']+)'?$/;
const GROUPED = {
  ".": /^[-+]?[1-9]\d{0,2}([,\s'’_]\d{3})+(\.\d*)?$/,
  ",": /^[-+]?[1-9]\d{0,2}([.\s'’_]\d{3})+(,\d*)?$/,
};

export function isMissing(cell: string): boolean {
  return MISSING.test(cell);
}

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

export function isNumber(cell: string): boolean {
  return parseNumber(cell) !== null || parseNumber(cell, ",") !== null;
}

/**
 * A comma is a decimal mark if some cell reads only that way, or if no cell has a point: a loss of
 * `3,278` is not three thousand. Cells that disagree then fail to parse, and are reported.
 */
export function decimalMark(cells: string[]): DecimalMark {
  const withComma = cells.filter((cell) => cell.includes(",") && parseNumber(cell, ",") !== null);
  return withComma.length > 0 ? "," : ".";
}

/** Steps are whole, so `1,000` and `1.000` are a thousand, unless every step is written with such decimals. */
export function parseSteps(cells: string[], mark: DecimalMark): (number | null)[] {
  const decimals = cells.every((cell) => cell.includes(mark) || !/^\d/.test(cell));
  const grouped = /^[1-9]\d{0,2}([.,\s'’_]\d{3})+$/;
  return cells.map((cell) => {
    if (!decimals && grouped.test(cell)) return Number(cell.replace(/\D/g, ""));
    return parseNumber(cell, mark) ?? parseNumber(cell, mark === "." ? "," : ".");
  });
}
