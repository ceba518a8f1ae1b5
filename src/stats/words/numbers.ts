import type { Interval } from "../types";

const MOST_LISTED = 6;
const AND = new Intl.ListFormat("en-GB", { type: "conjunction" });

/** To a number of significant digits, without trailing zeros. */
export function figure(value: number, digits = 3): string {
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-6 || size >= 1e12)) return value.toExponential(digits - 1);
  return (value + 0).toLocaleString("en-US", { maximumSignificantDigits: digits });
}

export function signed(value: number, digits = 3): string {
  return `${value > 0 ? "+" : ""}${figure(value, digits)}`;
}

export function whole(value: number): string {
  return Math.round(value).toLocaleString("en-US");
}

export function percent(share: number): string {
  return `${figure(100 * share, Math.abs(share) > 0.99 ? 3 : 2)}%`;
}

export function span([low, high]: Interval): string {
  return `${signed(low)} to ${signed(high)}`;
}

/** `1 run`, `3 runs`. */
export function count(n: number, noun: string): string {
  return `${whole(n)} ${noun}${Math.round(n) === 1 ? "" : "s"}`;
}

/** `a, b and c`; a long list is cut short. */
export function list(items: string[]): string {
  if (items.length <= MOST_LISTED) return AND.format(items);
  return AND.format([...items.slice(0, MOST_LISTED - 1), `${items.length - MOST_LISTED + 1} more`]);
}

export function distinct<T>(items: T[]): T[] {
  return [...new Set(items)];
}

/** `step 23`, or `steps 23 to 480`. */
export function stepRange(steps: number[]): string {
  const [first, last] = [Math.min(...steps), Math.max(...steps)];
  return first === last ? `step ${whole(first)}` : `steps ${whole(first)} to ${whole(last)}`;
}

/** A sentence, or nothing where it does not apply. */
export type Sentence = string | false | null | undefined;

/** Joins the parts that are present into one paragraph. */
export function sentences(...parts: Sentence[]): string {
  return parts.filter(Boolean).join(" ");
}

/** A name or a title with its scale, if the comparison, run or arm has one: "flash at 124M". */
export function namedAt(name: string, where: { scale?: string | null } | undefined): string {
  return where?.scale == null ? name : `${name} at ${where.scale}`;
}
