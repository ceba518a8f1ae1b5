import { POINTS } from "../../core/metric";
import { TRAIN_WINDOW } from "../series";
import type { Comparison, Figures } from "../types";
import { count, figure, signed } from "./numbers";

type Unit = Pick<Comparison, "unit">;

/** The names that a loss has in a comparison, by where it was read. */
export const LOSS_NAMES = new Map([
  ["val_loss", "validation loss"],
  ["train_loss", "training loss"],
  ["final_loss", "final loss"],
]);

/** `validation loss` for `val_loss`. A user's metric keeps its own name. */
export function metricLabel(name: string): string {
  return LOSS_NAMES.get(name) ?? name;
}

/** A number, or its text, with the unit of a comparison or a metric: `0.01 nats`, `0.2`. */
export function withUnit(value: number | string, { unit }: Unit): string {
  const text = typeof value === "string" ? value : figure(value);
  if (unit === null) return text;
  return `${text} ${/^[+-]?1$/.test(text) ? unit.replace(/\b(nat|bit|point|step)s\b/, "$1") : unit}`;
}

/** `+0.0123 nats`, `-0.2`. */
export function gapWithUnit(gap: number, unit: Unit): string {
  return withUnit(signed(gap), unit);
}

/** What a comparison's values are: `validation loss at step 1,500`, `steps to reach val_acc 0.9`. */
export function describeMeasure({ metric, averaged, steps, target }: Figures): string {
  const name = `${metricLabel(metric)}${averaged ? ` (the mean of ${TRAIN_WINDOW} steps)` : ""}`;
  if (target) return `steps for ${name} to reach ${target.value}`;
  if (!steps) return name;
  const [ours, theirs] = [steps.candidate, steps.reference].map((step) => step.toLocaleString("en-US"));
  return ours === theirs
    ? `${name} at step ${ours}`
    : `${name} at each arm's last step (${ours} against ${theirs})`;
}

/** Whether each comparison must name its metric to be told from the others. */
export function hasSeveralMetrics(comparisons: Pick<Comparison, "metric">[]): boolean {
  return comparisons.some(({ metric }) => metric !== comparisons[0]?.metric);
}

/** The runs that the gap is taken from: `4 pairs`, `5 runs against 3`. */
export function runsUsed({ paired, nUsed: { candidate, reference } }: Figures): string {
  return paired ? count(candidate, "pair") : `${count(candidate, "run")} against ${reference}`;
}

/** What a comparison's values are, with no step: "validation loss", "time to val_acc 0.9". */
export function valueName({ metric, target }: Comparison): string {
  return target ? `time to ${metricLabel(metric)} ${target.value}` : metricLabel(metric);
}

export function describeDirection({ better, assumed }: Pick<Comparison, "better" | "assumed">): string {
  return assumed ? "nobody said which way is better" : `${better} is better`;
}

/** An axis's or a column's title: "gap (nats)". */
export function titled(name: string, { unit }: Unit): string {
  return unit === null ? name : `${name} (${unit})`;
}

/** The same for values, which are in percent where their gaps are in percentage points. */
export function valueTitle(name: string, { unit }: Unit): string {
  return titled(name, { unit: unit === POINTS ? "%" : unit });
}
