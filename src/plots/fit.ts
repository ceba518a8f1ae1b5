/** What `yardstick fit` estimates, as a table and as a figure. */

import type { Figure } from "../core/figure";
import { distinct, figure, percent, whole } from "../stats/words/numbers";
import { axis, rowAxis } from "./axes";
import { bar, plot, rule, text } from "./marks";

/** Sizes are those on each GPU. */
export interface FitRow {
  arm: string;
  lora: boolean;
  checkpointing: boolean;
  gpuGb: number;
  /** Rows in one pass on each GPU; 0 if not even one fits. */
  maxBatch: number;
  /** Weights, gradients and optimizer state together. */
  stateBytes: number;
  weightBytes: number;
  gradientBytes: number;
  optimizerBytes: number;
  /** The allocator's peak at batch 1. */
  peakBytes: number;
  /** That peak with the allowance. */
  neededBytes: number;
}

export interface Fit {
  model: string;
  parameters: number;
  context: number;
  gpus: number;
  accumulate: boolean;
  /** For fragmentation: a share of the peak, and a multiple of the largest activation. */
  allowance: { contextBytes: number; fragmentation: number; splitBlocks: number };
  rows: FitRow[];
  /** Caveats, and what has been held against a real GPU. */
  notes: string[];
}

const PARTS: [name: string, fill: string, bytes: (row: FitRow) => number][] = [
  ["weights", "#3d4451", (row) => row.weightBytes],
  ["gradients", "#8d95a3", (row) => row.gradientBytes],
  ["optimizer", "#cfd4dc", (row) => row.optimizerBytes],
  ["rest of peak", "#5b8fc7", (row) => row.peakBytes - row.stateBytes],
  ["allowance", "#c5daf0", (row) => row.neededBytes - row.peakBytes],
];

const gb = (bytes: number) => Math.round(bytes / 1e7) / 100;

/** Each arm's memory at batch 1, by part, against the GPU sizes, with the largest batch that fits each. */
export function plotFit(fit: Fit): Figure {
  const { model, parameters, context, gpus, accumulate, allowance, rows, notes } = fit;
  const sizes = distinct(rows.map(({ gpuGb }) => gpuGb));
  const bars = rows.filter(({ gpuGb }) => gpuGb === sizes[0]);
  const batches = ({ arm, checkpointing }: FitRow) =>
    rows.filter((row) => row.arm === arm && row.checkpointing === checkpointing);
  const largest = (row: FitRow) => batches(row).map(({ maxBatch }) => maxBatch);
  const needed = (row: FitRow) => gb(row.neededBytes);
  const end = Math.max(1.05 * Math.max(...sizes), 1.35 * Math.max(...bars.map(needed)));
  return plot({
    title: "Estimated memory of a training step",
    caption: [
      `${model}: ${whole(parameters)} parameters, context ${whole(context)}${accumulate ? ", accumulating" : ""}.`,
      `Estimated GB (10^9 bytes) at batch 1${gpus > 1 ? `, on each of ${gpus} GPUs under FSDP2` : ""}.`,
      "The rest of the peak is what activations and temporaries add.",
      `The allowance is ${figure(gb(allowance.contextBytes))} GB for CUDA itself and, for fragmentation, ${percent(allowance.fragmentation)} of the peak and ${allowance.splitBlocks} times the largest activation.`,
      `Beside each bar is the largest batch that fits ${sizes.join(" / ")} GB; 0 does not fit.`,
    ],
    warnings: notes,
    marks: [
      PARTS.map(([name, colour, of]) => bar(bars, { x: (row) => gb(of(row)), name, colour, tip: "%{x} GB" })),
      text(bars, { x: needed, text: (row) => `batch ${largest(row).join(" / ")}`, size: 11 }),
      sizes.map((size) => rule("x", size, { dash: "dot" })),
    ],
    height: 140 + 24 * bars.length,
    xaxis: axis("GB at batch 1 (dotted: GPU sizes)", { range: [0, end] }),
    yaxis: rowAxis(bars.map(({ arm, checkpointing }) => (checkpointing ? `${arm}, checkpointed` : arm))),
    rows: bars.map((row) => ({
      arm: row.arm,
      checkpointing: row.checkpointing ? "yes" : "no",
      ...Object.fromEntries(PARTS.map(([name, , bytes]) => [name, gb(bytes(row))])),
      needed: needed(row),
      ...Object.fromEntries(batches(row).map(({ gpuGb, maxBatch }) => [`batch, ${gpuGb} GB`, maxBatch])),
    })),
  });
}
