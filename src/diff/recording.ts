/** What the hook records of a run, and the distances between two recordings. */

import { z } from "zod";

const SUMS = 32;
const FARTHEST = 1e38; // JSON has no Infinity

const precision = z.enum(["fp32", "tf32", "fp16", "bf16", "fp8"]);
const number = z.number().nullable();
const series = z.array(z.number());
/** Sketches in fp32, of 176 letters each. */
const encoded = z.base64().refine(({ length }) => length % 176 === 0);

const tensorSchema = z.object({
  name: z.string(),
  module: z.string(),
  shape: z.array(z.int()),
  precision,
  /** No optimizer steps the last two. One that is left out has a gradient all the same. */
  role: z.enum(["trained", "left out", "fixed"]),
  /** Its place among the reference's tensors. */
  partner: number,
  /** Equal digests mean equal bits. */
  digest: z.string(),
  weights: encoded,
  gradients: encoded,
  updates: encoded,
  /** At each step, a place in the recording's `settings`. */
  settings: z.array(number),
});

export const recordingSchema = z.object({
  steps: z.int().positive(),
  /** Further steps from the first weights, with autocast and TF32 off. They have gradients only. */
  fp32Steps: z.int(),
  precision,
  tensors: z.array(tensorSchema),
  settings: z.array(z.record(z.string(), z.union([z.string(), z.array(number)]))),
  dropout: series,
  /** The step, the limit, and the norm before clipping. */
  clips: z.array(z.tuple([z.int(), number, number])),
  /** For each batch that a gradient scaler skipped, the step that came next. */
  overflows: z.array(z.int()),
  /** Autograd functions from outside torch. */
  functions: z.array(z.string()),
  /** Whether an optimizer computed several gradients in a step, as L-BFGS does. */
  hasSearched: z.boolean(),
  ranksDiffer: z.boolean().default(false),
  /** The hosts to which uploads were dropped. */
  uploads: z.array(z.string()).default([]),
  /** Of a revision: its changed sources of compiled code that the run did not build. */
  unbuilt: z.array(z.string()).optional(),
});

/** For one of the reference's tensors, the distance to its partner's: at the start, and at each step. */
const gapsSchema = z.object({ weights: z.number(), gradient: series, norm: series, update: series });

export const baselineSchema = z.object({
  reference: recordingSchema,
  /** The distances of a run whose weights were nudged by one rounding error. */
  nudged: z.array(gapsSchema.nullable()),
  /** For each tensor and step, the larger distance of two runs under the wide nudge, if they were needed. */
  wide: z.array(series),
});

export type Precision = z.infer<typeof precision>;
export type Recording = z.infer<typeof recordingSchema>;
export type Tensor = z.infer<typeof tensorSchema>;
export type Gaps = z.infer<typeof gapsSchema>;
export type Baseline = z.infer<typeof baselineSchema>;
export type Sides = Record<"reference" | "candidate", Recording>;

/** A sketch is sums under fixed random signs. An update's `norm` is that of the weights after it. */
export const ZERO = { sums: Array<number>(SUMS).fill(0), norm: 0 };
type Sketch = typeof ZERO;

export function sketches(text: string): Sketch[] {
  const values = [...new Float32Array(Uint8Array.from(Buffer.from(text, "base64")).buffer)];
  return Array.from({ length: values.length / (SUMS + 1) }, (_, row) => {
    const sums = values.slice(row * (SUMS + 1), (row + 1) * (SUMS + 1));
    return { norm: sums.pop() ?? 0, sums };
  });
}

/** Estimates the distance between the tensors, or between the first and a multiple of the second. */
export function distance(a: Sketch, b: Sketch = ZERO, factor = 1): number {
  return Math.hypot(...a.sums.map((sum, at) => sum - factor * (b.sums[at] ?? 0))) / Math.sqrt(SUMS);
}

export const isTrained = ({ role }: Tensor): boolean => role === "trained";
export const elements = ({ shape }: Tensor): number => shape.reduce((product, size) => product * size, 1);

/** Each of the reference's tensors, with its partner in the candidate. */
export function pairUp({ reference, candidate }: Sides): [Tensor, Tensor | undefined][] {
  const byPlace = new Map(candidate.tensors.map((tensor) => [tensor.partner, tensor]));
  return reference.tensors.map((one, place) => [one, candidate === reference ? one : byPlace.get(place)]);
}

export function unmatched(sides: Sides): Record<keyof Sides, Tensor[]> {
  const pairs = pairUp(sides);
  return {
    reference: pairs.flatMap(([tensor, partner]) => (partner ? [] : tensor)),
    candidate: sides.candidate.tensors.filter((tensor) => !pairs.some(([, partner]) => partner === tensor)),
  };
}

export function measure(reference: Recording, candidate: Recording): (Gaps | null)[] {
  const steps = reference.steps + Math.min(reference.fp32Steps, candidate.fp32Steps);
  return pairUp({ reference, candidate }).map(([tensor, partner]) => {
    if (!partner) return null;
    const gaps = (part: "weights" | "gradients" | "updates", gap: (a: Sketch, b: Sketch) => number) => {
      const [ours, theirs] = [sketches(tensor[part]), sketches(partner[part])];
      return Array.from({ length: Math.min(steps, Math.max(ours.length, theirs.length)) }, (_, at) => {
        const size = gap(ours[at] ?? ZERO, theirs[at] ?? ZERO);
        return size < FARTHEST ? Number(size.toPrecision(3)) : FARTHEST;
      });
    };
    return {
      weights: gaps("weights", distance)[0] ?? 0,
      gradient: gaps("gradients", distance),
      norm: gaps("gradients", (a, b) => Math.abs(a.norm - b.norm)),
      update: gaps("updates", distance),
    };
  });
}
