import { InputError } from "../../core/errors";
import { quote } from "../messages";
import { isEpochName, stepRank } from "../names";
import { type DecimalMark, decimalMark, isMissing, parseNumber, parseSteps } from "../numbers";
import type { Source } from "../types";
import { type Column, denseCells, locate, type Table } from "./table";

export interface StepColumn {
  column: Column;
  axis: "step" | "epoch";
}

/** The best step column, else the epoch. */
export function findStepColumn(table: Table): StepColumn | null {
  const filled = table.columns.filter((column) => column.cells.some((cell) => !isMissing(cell)));
  const [best, ...others] = filled
    .flatMap((column) => {
      const rank = stepRank(column.name);
      return rank === null ? [] : [{ column, rank }];
    })
    .sort((a, b) => a.rank - b.rank || b.column.rows.length - a.column.rows.length);
  if (best) return { column: others.map(({ column }) => column).reduce(fillGaps, best.column), axis: "step" };
  const epoch = filled.find((column) => isEpochName(column.name));
  return epoch ? { column: epoch, axis: "epoch" } : null;
}

/** Training rows may say `step` where evaluation rows say `global_step`. Columns that share a row are different counts. */
function fillGaps(column: Column, other: Column): Column {
  const taken = new Set(column.rows);
  if (other.rows.some((row) => taken.has(row))) return column;
  return { name: column.name, rows: column.rows.concat(other.rows), cells: column.cells.concat(other.cells) };
}

/** Each row's step, or null. Rows without one may stand only before and after the data, like a row of means. */
export function readSteps(
  source: Source,
  table: Table,
  step: StepColumn,
  mark: DecimalMark,
): (number | null)[] {
  const cells = denseCells(table, step.column);
  const steps = step.axis === "step" ? parseSteps(cells, mark) : readEpochs(cells);
  const first = steps.findIndex((value) => value !== null);
  const last = steps.findLastIndex((value) => value !== null);
  steps.forEach((value, row) => {
    const cell = cells[row] as string;
    const inside = first < 0 || (row > first && row < last);
    if (value === null ? inside && !isMissing(cell) : !Number.isFinite(value)) {
      throw new InputError(
        `${source.file}: ${locate(table, row)} has ${quote(cell)} for ${quote(step.column.name)}, which is not a number. Mend or remove it.`,
      );
    }
  });
  return steps;
}

function readEpochs(cells: string[]): (number | null)[] {
  const mark = decimalMark(cells);
  return cells.map((cell) => parseNumber(cell, mark));
}

/**
 * Steps that start again with each epoch are not a resume: count them on, run by run, in place.
 * Returns whether there were any.
 */
export function countAcrossEpochs(table: Table, steps: (number | null)[], runOf: string[]): boolean {
  const column = table.columns.find(({ name }) => isEpochName(name));
  if (!column) return false;
  const epochs = readEpochs(denseCells(table, column));
  const runs = new Map<string, { epoch: number; top: number; offsets: Map<number, number> }>();
  const counted = [...steps];
  let restarts = false;
  for (const [row, step] of steps.entries()) {
    const [epoch, name] = [epochs[row] ?? null, runOf[row] ?? ""];
    if (step === null || epoch === null) continue;
    if (!Number.isInteger(epoch)) return false;
    const run = runs.get(name) ?? { epoch, top: step, offsets: new Map([[epoch, 0]]) };
    runs.set(name, run);
    if (!run.offsets.has(epoch)) {
      // One epoch that carries on from the last shows that the steps are global.
      if (epoch < run.epoch || step > run.top / 2) return false;
      run.offsets.set(epoch, (run.offsets.get(run.epoch) as number) + run.top + (step === 0 ? 1 : 0));
      restarts = true;
    }
    run.top = epoch === run.epoch ? Math.max(run.top, step) : step;
    run.epoch = epoch;
    counted[row] = step + (run.offsets.get(epoch) as number);
  }
  if (!restarts) return false;
  counted.forEach((step, row) => {
    steps[row] = step;
  });
  return true;
}
