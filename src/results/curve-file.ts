import { Damage, MIB, readBounded } from "./files";
import type { Run } from "./types";

/** About five million steps. */
const MAX_CSV_BYTES = 256 * MIB;
const MAX_LINE_LENGTH = 4096;
const HEADER = /^(?:\xef\xbb\xbf)?step,elapsed_s,loss,lr(?:,[^\n]*)?\r?\n/;
const NON_FINITE = new Map([
  ["nan", Number.NaN],
  ["-nan", Number.NaN],
  ["inf", Number.POSITIVE_INFINITY],
  ["-inf", Number.NEGATIVE_INFINITY],
]);

type Curves = Pick<Run, "train" | "lr">;

/** Reads the CSV of a run that made `updates` updates. */
export async function readCurveFile(file: string, updates: number): Promise<Curves> {
  const bytes = await readBounded(file, MAX_CSV_BYTES);
  if (!bytes) throw new Damage("it is missing");
  return parseCurves(bytes.toString("latin1"), updates);
}

/**
 * A general CSV parser makes an array and a string for every row and cell. The trainer writes only
 * unquoted numbers, so this walks the text once and fills typed arrays.
 */
export function parseCurves(text: string, updates: number): Curves {
  const header = HEADER.exec(text.slice(0, MAX_LINE_LENGTH));
  if (!header) throw new Damage("it does not start with the columns step,elapsed_s,loss,lr");
  // A run that stops on a non-finite loss logs that loss without learning from it.
  const capacity = Math.min(updates + 1, text.length);
  const [steps, losses, rates] = [
    new Float64Array(capacity),
    new Float64Array(capacity),
    new Float64Array(capacity),
  ];
  const contentEnd = text.trimEnd().length;
  let rows = 0;
  for (let start = header[0].length; start < contentEnd; rows++) {
    const line = rows + 2;
    const end = text.indexOf("\n", start);
    if (end < 0) throw new Damage(`it is cut short in line ${line}`);
    if (end - start > MAX_LINE_LENGTH)
      throw new Damage(`line ${line} is over ${MAX_LINE_LENGTH} characters long`);
    if (rows === capacity) throw new Damage(`it has more rows than the run's ${updates} steps`);
    const stepEnd = cellEnd(text, start, end);
    const elapsedEnd = cellEnd(text, stepEnd + 1, end);
    const lossEnd = cellEnd(text, elapsedEnd + 1, end);
    if (lossEnd === end) throw new Damage(`line ${line} has fewer than four cells`);
    if (readNumber(text.slice(start, stepEnd), line) !== rows)
      throw new Damage(`line ${line} is not step ${rows}`);
    steps[rows] = rows;
    losses[rows] = readNumber(text.slice(elapsedEnd + 1, lossEnd), line);
    rates[rows] = readNumber(text.slice(lossEnd + 1, cellEnd(text, lossEnd + 1, end)), line);
    start = end + 1;
  }
  if (rows < updates) throw new Damage(`it is cut short, with ${rows} of the run's ${updates} steps`);
  return {
    train: { steps: steps.subarray(0, rows), values: losses.subarray(0, rows) },
    lr: { steps: steps.subarray(0, rows), values: rates.subarray(0, rows) },
  };
}

function cellEnd(text: string, start: number, lineEnd: number): number {
  const comma = text.indexOf(",", start);
  return comma < 0 || comma > lineEnd ? lineEnd : comma;
}

function readNumber(cell: string, line: number): number {
  const value = Number(cell);
  // Number reads a blank as zero.
  if (!Number.isNaN(value) && (value !== 0 || cell.trim() !== "")) return value;
  const special = NON_FINITE.get(cell.trim().toLowerCase());
  if (special === undefined)
    throw new Damage(`line ${line} has ${JSON.stringify(cell.slice(0, 20))} for a number`);
  return special;
}
