/** The figures that the FlashOptim paper prints, and which of a study's optimizers and probes are its set-ups. */

import { sort, sum } from "d3-array";
import PUBLISHED from "../../data/paper.json";
import type { OptimizerSpec } from "../core/plan";
import type { ProbeRecord } from "../core/records";
import type { Results } from "../core/results";

export { PUBLISHED };

export const ALGORITHM_NAMES: Record<string, string> = { adamw: "AdamW", sgd: "SGD", lion: "Lion" };

/** By the storage of weights and states. */
const VARIANTS = {
  "split24 companded": "flash",
  "split24 companded, released": "gradientRelease",
  "split24 fp32": "splitOnly",
  "fp32 companded": "quantisedOnly",
  // Weight splitting as the library has it; the paper has no such row.
  "split24 bf16": "splitBf16",
  // The library's kernel with every part off, the nearest to the paper's timed reference.
  "fp32 fp32": "allOff",
} as const;

export type Variant = "reference" | (typeof VARIANTS)[keyof typeof VARIANTS];

/** By an optimizer's settings: a name can be anything. */
function variantOf(spec: OptimizerSpec): Variant | undefined {
  if (spec.kind !== "flash") return spec.kind === "reference" ? "reference" : undefined;
  if (spec.algorithm === "adamw" && spec.momentum !== spec.variance) return undefined;
  if (spec.momentum === "companded" && spec.scales !== "fp16") return undefined;
  const storage = `${spec.weights} ${spec.momentum}${spec.gradientRelease ? ", released" : ""}`;
  return VARIANTS[storage as keyof typeof VARIANTS];
}

export function isVariant(spec: OptimizerSpec | undefined, algorithm: string, variant: Variant): boolean {
  return !!spec && "algorithm" in spec && spec.algorithm === algorithm && variantOf(spec) === variant;
}

/** The paper trains every weight, so none of its figures holds for such a probe. */
const hasAdapters = ({ model }: ProbeRecord["task"]): boolean =>
  typeof model === "object" && "lora" in model && model.lora !== undefined;

/** The probes of one of the paper's set-ups, the flashoptim library's before the portable implementation's. */
export function findProbes({ probes }: Results, algorithm: string, variant: Variant, fp32Head = false) {
  const fitting = probes
    .filter(({ task }) => !task.parallel && !hasAdapters(task) && task.fullPrecisionHead === fp32Head)
    .filter(({ task }) => isVariant(task.optimizer, algorithm, variant));
  return sort(fitting, ({ implementation }) => implementation === "portable");
}

type Bytes = Record<"weights" | "gradients" | "optimizer", number>;

/** The paper's bytes per parameter for a probe's set-up, if it has them. */
export function paperBytes({ task }: ProbeRecord): (Bytes & { total: number }) | undefined {
  const { optimizer, parallel, fullPrecisionHead } = task;
  if (parallel === "fsdp2" || fullPrecisionHead || hasAdapters(task) || !("algorithm" in optimizer)) return;
  const rows: Record<string, Bytes> = PUBLISHED.bytesPerParameter[optimizer.algorithm].rows;
  const bytes = rows[variantOf(optimizer) ?? ""];
  return bytes && { ...bytes, total: sum(Object.values(bytes)) };
}
