import { statSync } from "node:fs";
import type { RunRecord } from "../core/records";
import type { Run } from "../core/results";
import { Damage, readBounded } from "./files";

/** About five million steps. */
const MAX_CSV_MIB = 256;
const MAX_LINE_LENGTH = 4096;
const HEADER = /^(?:\xef\xbb\xbf)?step,elapsed_s,loss,lr(?:,[^\n]*)?\r?\n/;

export type Curves = Pick<Run, "train" | "lr">;

const damage = (cause: string): Damage => new Damage(`as for its CSV, ${cause}`);

/** CSVs that have passed the check, by their state: each round of a study asks about every run again. */
const whole = new Set<string>();

/** Checks a run's CSV against its record. It is sure to give the curves only if they are `wanted`. */
export function readCurveFile(file: string, { steps, final_loss }: RunRecord, wanted: boolean) {
  const stats = statSync(file, { throwIfNoEntry: false });
  const state = [file, stats?.size, stats?.ctimeMs, steps, final_loss].join();
  if (!wanted && whole.has(state)) return undefined;
  const bytes = readBounded(file, MAX_CSV_MIB);
  if (!bytes) throw damage("it is missing");
  const curves = parseCurves(bytes.toString("latin1"), steps);
  const last = curves.train.values.at(-1) ?? Number.NaN;
  if (final_loss !== null && !(Math.abs(last - final_loss) <= 1e-6 * Math.abs(final_loss)))
    throw damage(`its last loss is not the run's ${final_loss}`);
  whole.add(state);
  return curves;
}

/** The trainer writes only unquoted numbers, and millions of them, so this walks the text once into typed arrays. */
export function parseCurves(text: string, rows: number): Curves {
  const header = HEADER.exec(text.slice(0, MAX_LINE_LENGTH))?.[0];
  if (!header) throw damage("it does not start with the columns step,elapsed_s,loss,lr");
  const cut = damage(`it is cut short of the run's ${rows} steps`);
  if (rows > text.length) throw cut;
  const columns = header.split(",").length;
  const [steps, losses, lrs] = [new Float64Array(rows), new Float64Array(rows), new Float64Array(rows)];
  let start = header.length;
  for (let row = 0; row < rows; row++) {
    const [line, end] = [row + 2, text.indexOf("\n", start)];
    if (end < 0) throw cut;
    if (end - start > MAX_LINE_LENGTH) throw damage(`line ${line} is over ${MAX_LINE_LENGTH} characters`);
    const cells = text.slice(start, end).split(",");
    if (cells.length !== columns) throw damage(`line ${line} does not have the header's ${columns} cells`);
    if (readNumber(cells[0] ?? "", line) !== row) throw damage(`line ${line} is not step ${row}`);
    steps[row] = row;
    losses[row] = readNumber(cells[2] ?? "", line);
    lrs[row] = readNumber(cells[3] ?? "", line);
    start = end + 1;
  }
  if (text.slice(start).trim() !== "") throw damage(`it has more rows than the run's ${rows} steps`);
  return { train: { steps, values: losses }, lr: { steps, values: lrs } };
}

function readNumber(cell: string, line: number): number {
  const value = Number(cell);
  // Number reads a blank as zero.
  if (!Number.isNaN(value) && (value !== 0 || cell.trim() !== "")) return value;
  if (/^\s*-?(nan|inf)\s*$/i.test(cell)) return Number(cell.replace(/inf/i, "Infinity"));
  throw damage(`line ${line} has ${JSON.stringify(cell.slice(0, 20))} for a number`);
}
