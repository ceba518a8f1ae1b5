import { readFileSync } from "node:fs";
import type { ModelName } from "../core/models";
import { packagePath } from "../core/paths";
import type { Algorithm, OptimizerSpec } from "../core/plan";

/** The rows of the paper's profile tables. */
export type ProfileRow = "reference" | "flash" | "splitOnly" | "quantisedOnly";

/**
 * `splitBf16` is weight splitting as the library has it, with bf16 states; the paper has no such row.
 * `allOff` is the library's kernel on fp32 weights and states, the nearest to the paper's timed reference.
 */
export type Variant = ProfileRow | "gradientRelease" | "splitBf16" | "allOff";

export interface Profile {
  where: string;
  model: ModelName;
  algorithm: Algorithm;
  rows: Record<ProfileRow, { parametersGiB: number; optimizerGiB: number; totalGiB: number; stepMs: number }>;
}

type Components = Record<"weights" | "gradients" | "optimizer", number>;
type Losses = Record<"reference" | "flash", { mean: number; sd: number }>;

interface Published {
  source: { title: string; authors: string; arxiv: string };
  bytesPerParameter: Record<Algorithm, { where: string; rows: Partial<Record<Variant, Components>> }>;
  checkpointBytesPerParameter: { reference: number; flash: number };
  profiles: Profile[];
  finetuningPeakGiB: { where: string; model: string; reference: number; flash: number };
  resnetSavingsPercent: { where: string; parameters: number; optimizer: number };
  weightSplitting: {
    where: string;
    int16ErrorBelow: number;
    int16ExactPercent: number;
    bf16ErrorAbove: number;
  };
  quality: { where: string; model: ModelName; steps: number; tokens: number; adamw: Losses; lion: Losses };
}

/** The figures that the FlashOptim paper prints. */
export const PUBLISHED: Published = JSON.parse(readFileSync(packagePath("data", "paper.json"), "utf8"));

export const ALGORITHM_NAMES: Record<Algorithm, string> = { adamw: "AdamW", sgd: "SGD", lion: "Lion" };

export const VARIANT_NAMES: Record<Variant, string> = {
  reference: "reference",
  flash: "flash",
  gradientRelease: "flash with gradient release",
  splitOnly: "weight split only, fp32 states",
  splitBf16: "weight split only, bf16 states",
  quantisedOnly: "quantised states only",
  allOff: "flash with every part off",
};

/** Which of the paper's set-ups an optimizer is, by its settings: a name can be anything. */
export function identify(spec: OptimizerSpec): { algorithm: Algorithm; variant: Variant } | null {
  if (spec.kind === "reference") return { algorithm: spec.algorithm, variant: "reference" };
  if (spec.kind !== "flash") return null;
  if (spec.algorithm === "adamw" && spec.momentum !== spec.variance) return null;
  if (spec.momentum === "companded" && spec.scales !== "fp16") return null;
  const variants: Record<string, Variant> = spec.gradientRelease
    ? { "split24 companded": "gradientRelease" }
    : {
        "split24 companded": "flash",
        "split24 fp32": "splitOnly",
        "split24 bf16": "splitBf16",
        "fp32 companded": "quantisedOnly",
        "fp32 fp32": "allOff",
      };
  const variant = variants[`${spec.weights} ${spec.momentum}`];
  return variant ? { algorithm: spec.algorithm, variant } : null;
}

export function isVariant(spec: OptimizerSpec | undefined, algorithm: Algorithm, variant: Variant): boolean {
  const found = spec && identify(spec);
  return found?.algorithm === algorithm && found.variant === variant;
}
