/** Holds each distance against what rounding alone would cause. All thresholds are here. */

import type { Baseline, Gaps, Precision, Recording, Sides, Tensor } from "./recording";
import { distance, elements, pairUp, sketches, ZERO } from "./recording";

/** The size of one rounding error. Python's `precision.py` has the same. */
export const ROUNDING = { fp32: 2 ** -23, tf32: 2 ** -11, fp16: 2 ** -11, bf16: 2 ** -8, fp8: 2 ** -4 };

/** How many times rounding a distance may be. In fp32 there is room to be generous. */
const LIMITS = {
  fp32: { weights: 16, gradient: 16, norm: Number.POSITIVE_INFINITY, update: 4 },
  lower: { weights: 2, gradient: 3, norm: 6, update: 2 },
};
/** A fused Adam corrects its bias in fp32, which costs an update this share. */
const OPTIMIZER_ROUNDING = 2 ** -15;
/** Whatever sits on a kink, such as a ReLU's input at 0, crosses it under this nudge in one direction or the other. */
export const WIDE_NUDGE = 2 ** -17;
const WIDE_LIMIT = 2;

export type Part = "weights" | "gradient" | "update";

/** One tensor's distance at one step. The initial weights are at step 0. */
export interface Reading {
  tensor: string;
  part: Part;
  step: number;
  /** The distance as a share of the reference's size. */
  share: number;
  /** The distance as a multiple of rounding. */
  times: number;
  /** The distance as a share of the most that passes: over 1, the tensor departs. */
  level: number;
  /** The share of the reference's size that would have passed. */
  hidden: number;
}

const limitsOf = (precision: Precision) => LIMITS[precision === "fp32" ? "fp32" : "lower"];
const ratio = (a: number, b: number): number => (a === 0 ? 0 : a / b);

function quantile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * (values.length - 1))] ?? 0;
}

function reading(gap: number, size: number, rounding: number, limit: number) {
  const [share, times, level] = [ratio(gap, size), ratio(gap, rounding), ratio(gap, limit)];
  return { share, times, level, hidden: ratio(limit, size) };
}

interface Pair {
  tensor: Tensor;
  gaps: Gaps;
  nudged: Gaps;
  wide: number[];
}

/**
 * Two optimizers that round differently leave the weights apart, and the gradients follow. So at each step,
 * the yardstick grows by as much as that drift exceeds the nudge.
 */
function widening(pairs: Pair[], steps: number, from: number, to: number, unit: number): number[] {
  const widths = Array<number>(to - from).fill(1);
  for (const { tensor, gaps, nudged } of pairs) {
    const updates = sketches(tensor.updates);
    for (let done = 1; done < widths.length; done++) {
      const drift = ({ update }: Gaps) =>
        Math.hypot(...(from === 0 ? update.slice(0, done) : update.slice(Math.max(0, steps - done))));
      const nudge = unit * (updates[Math.min(done, steps) - 1]?.norm ?? 0) + drift(nudged);
      if (nudge > 0) widths[done] = Math.max(widths[done] ?? 1, drift(gaps) / nudge);
    }
  }
  return widths;
}

/** Of the steps in one precision: those as written, or those that follow in fp32. */
function readGradients(pairs: Pair[], steps: number, from: number, to: number, precision: Precision) {
  const [limits, unit] = [limitsOf(precision), ROUNDING[precision]];
  const inPass = <T>(values: T[]) => values.slice(from, to);
  const norms = pairs.map(({ tensor }) => inPass(sketches(tensor.gradients)).map(({ norm }) => norm));
  const perElement = pairs.map(
    ({ tensor }, at) => quantile(norms[at] ?? [], 0.5) / Math.sqrt(elements(tensor)),
  );
  const widths = widening(pairs, steps, from, to, unit);
  const usualElement = quantile(perElement.filter(Number.isFinite), 0.75);
  return pairs.flatMap(({ tensor, gaps, nudged, wide }, place) => {
    const usual = quantile(inPass(nudged.gradient), 0.75);
    const usualNorm = quantile(inPass(nudged.norm), 0.75);
    const usualSize = quantile(norms[place] ?? [], 0.75);
    // The distances of a tensor of a few elements scatter more.
    const scatter = 1 + 2 / Math.min(elements(tensor), 1000);
    return (norms[place] ?? []).map((size, done) => {
      const [at, width] = [from + done, scatter * (widths[done] ?? 1)];
      // A gradient may grow from zero, as LoRA's does, and its rounding with it. A few elements are small by chance.
      const shrunk = elements(tensor) < 16 ? 1 : Math.min(1, ratio(size, usualSize));
      const measured = Math.max(shrunk * usual, nudged.gradient[at] ?? 0);
      // Where the true gradient is zero, each kernel leaves noise of its own size.
      const floor = measured >= size / 2 ? Math.max(size, usualElement * Math.sqrt(elements(tensor))) : size;
      const rounding = width * Math.max(measured, unit * floor);
      const limit = Math.max(limits.gradient * rounding, WIDE_LIMIT * (wide[at] ?? 0));
      const byDistance = reading(gaps.gradient[at] ?? 0, size, rounding, limit);
      // A norm averages rounding out, so in a low precision it shows a change of scale sooner.
      const normRounding = Math.max(
        width * Math.max(shrunk * usualNorm, nudged.norm[at] ?? 0, unit * floor),
        rounding / 8,
      );
      const byNorm = reading(gaps.norm[at] ?? 0, size, normRounding, limits.norm * normRounding);
      const { times, level } = byNorm.level > Math.max(1, byDistance.level) ? byNorm : byDistance;
      return { tensor: tensor.name, part: "gradient" as const, step: at + 1, ...byDistance, times, level };
    });
  });
}

function readWeights({ tensor, gaps, nudged }: Pair, reference: Recording): Reading[] {
  const [limits, unit] = [limitsOf(tensor.precision), ROUNDING[tensor.precision]];
  const [start = ZERO] = sketches(tensor.weights);
  const first = reading(gaps.weights, start.norm, unit * start.norm, limits.weights * unit * start.norm);
  const ours = sketches(tensor.updates);
  const updates = gaps.update.map((gap, at) => {
    const { norm } = ours[at] ?? start;
    const size = distance(ours[at] ?? ZERO);
    // An update is rounded to the weight's own last place, which one nudged run can miss.
    const rounding = (nudged.update[at] ?? 0) + unit * norm + OPTIMIZER_ROUNDING * size;
    const isTrained = tensor.role === "trained";
    const limit = rounding * (isTrained ? limits.update : 2 * limitsOf(reference.precision).gradient);
    const step = isTrained ? at + 1 : reference.steps;
    return { tensor: tensor.name, part: "update" as const, step, ...reading(gap, size, rounding, limit) };
  });
  return [{ tensor: tensor.name, part: "weights", step: 0, ...first }, ...updates];
}

export function read({ reference, nudged, wide }: Baseline, all: (Gaps | null)[]): Reading[] {
  const pairs = reference.tensors.flatMap((tensor, at) => {
    const [gaps, noise] = [all[at], nudged[at]];
    return gaps && noise ? { tensor, gaps, nudged: noise, wide: wide[at] ?? [] } : [];
  });
  const trained = pairs.filter(({ tensor }) => tensor.role === "trained");
  const { steps, precision } = reference;
  const [first] = trained;
  const last = first ? Math.min(first.gaps.gradient.length, first.nudged.gradient.length) : steps;
  return [
    ...pairs.flatMap((pair) => readWeights(pair, reference)),
    ...readGradients(trained, steps, 0, steps, precision),
    ...readGradients(trained, steps, steps, last, "fp32"),
  ];
}

/** The factor by which every gradient is scaled at a step, if that is nearly all that differs. */
export function commonFactor(sides: Sides, step: number): number | null {
  const at = (tensor?: Tensor) => sketches(tensor?.gradients ?? "")[step - 1] ?? ZERO;
  const pairs = pairUp(sides).map(([ours, theirs]) => [at(theirs), at(ours)] as const);
  const factor = quantile(pairs.map(([a, b]) => a.norm / b.norm).filter(Number.isFinite), 0.5);
  const left = (by: number) => Math.hypot(...pairs.map(([a, b]) => distance(a, b, by)));
  return left(factor) < left(1) / 10 ? factor : null;
}

/** A kink is crossed now and then, and moves a gradient a little. A bug that does the same takes two more runs to tell. */
export function mayBeKinks(departures: Reading[], { steps, fp32Steps }: Recording): boolean {
  const counts = new Map<string, number>();
  for (const { tensor, part, step, share } of departures) {
    if (part !== "gradient" || share > 0.5) return false;
    const key = `${step > steps} ${tensor}`;
    counts.set(key, (counts.get(key) ?? 0) + 1);
    if ((counts.get(key) ?? 0) > Math.max(3, 0.8 * (step > steps ? fp32Steps : steps))) return false;
  }
  return departures.length > 0;
}
