import type { CheckCode } from "../../core/checks";
import { newRun, type Run, type Series } from "../../core/results";
import type { Comparison, FinalLoss } from "../types";

export function finals(losses: number[]): FinalLoss[] {
  return losses.map((loss, index) => ({ label: `run ${index + 1}`, loss }));
}

/** `length` points, one each `every` steps from step 0. */
export function seriesOf(length: number, value: (step: number) => number, every = 1): Series {
  const steps = Float64Array.from({ length }, (_, index) => index * every);
  return { steps, values: steps.map((step) => value(step)) };
}

export function points(...pairs: [step: number, value: number][]): Series {
  return {
    steps: Float64Array.from(pairs, ([step]) => step),
    values: Float64Array.from(pairs, ([, value]) => value),
  };
}

/** An imported run; a label such as `ref_s0` gives its arm and its seed. */
export function runOf(label: string, fields: Partial<Run> = {}): Run {
  const [arm = label, pairKey = null] = label.split("_s");
  return newRun({ label, arm, pairKey, ...fields });
}

/** One run for each seed from 0, with these validation losses at step 100. */
export function armOf(arm: string, losses: number[]): Run[] {
  return losses.map((loss, seed) => runOf(`${arm}_s${seed}`, { val: points([100, loss]) }));
}

export function codes({ warnings }: Pick<Comparison, "warnings">): string[] {
  return warnings.map(({ code }) => code);
}

export function warning({ warnings }: Pick<Comparison, "warnings">, code: CheckCode): string | undefined {
  const messages = warnings.flatMap((found) => (found.code === code ? found.message : []));
  return messages.join(" ") || undefined;
}
