/** What a candidate saves: each cost's name and unit, and its change in a few words. */

import { describeRatio } from "../stats/speedup";
import type { Change, Comparison, Savings, Tradeoff } from "../stats/types";
import { figure } from "../stats/words/numbers";

export interface Cost {
  /** `55% less`. */
  value: string;
  /** What that is of, and its caveats. */
  note: string;
}

export type CostKey = Exclude<keyof Savings, keyof Comparison | "memory" | "speed">;

const MIB = 2 ** 20;

/** Each cost in words, the title of its axis or column, and how many of its values make that unit. */
export const COSTS: Record<CostKey, { name: string; title: string; per?: number; digits?: number }> = {
  bytesPerParameter: { name: "memory", title: "bytes per parameter", digits: 4 },
  stepMs: { name: "optimizer step time", title: "optimizer step (ms)", digits: 3 },
  tokensPerSecond: { name: "training speed", title: "tokens/s" },
  peakBytes: { name: "peak memory", title: "peak memory (MiB)", per: MIB },
  peakGpuBytes: { name: "peak GPU memory", title: "peak GPU memory (MiB)", per: MIB },
  peakHostBytes: { name: "peak CPU memory", title: "peak CPU memory (MiB)", per: MIB },
  wallSeconds: { name: "wall time", title: "wall time (s)", digits: 3 },
};

/** A step that is timed once, in a probe, must be this many times slower to be worth a caveat. */
const SLOW_STEP = 1.5;

const inPercent = (share: number, decimals = 0): number => Number((100 * share).toFixed(decimals));

export const isSame = ({ change }: Change): boolean => inPercent(change) === 0;

function inWords(percent: number, down: string, up: string): string {
  return percent === 0 ? "the same" : `${Math.abs(percent)}% ${percent < 0 ? down : up}`;
}

/** It leads with a figure that changed: a smaller model has the same bytes per parameter, and a lower peak. */
export function memoryCost(savings: Savings | undefined): Cost | null {
  const names = {
    bytesPerParameter: "per parameter",
    peakBytes: savings?.peakBytes?.device === "cpu" ? "at the peak on a CPU" : "at the peak",
    peakGpuBytes: "peak GPU memory",
    peakHostBytes: "peak CPU memory",
  };
  const measured = Object.entries(names).flatMap(([key, of]) => {
    const cost = savings?.[key as CostKey];
    return cost ? { cost, of, value: inWords(inPercent(cost.change), "less", "more") } : [];
  });
  // A run on a GPU is limited by the GPU's memory, even where only the CPU's changed.
  const lead = (!savings?.peakGpuBytes && measured.find(({ cost }) => !isSame(cost))) || measured[0];
  if (!lead) return null;
  const others = measured.filter((other) => other !== lead).map(({ value, of }) => `${value} ${of}`);
  return { value: lead.value, note: [lead.of, ...others].join("; ") };
}

/** It claims a change only where the interval over runs supports one. A lone run has its figure, marked so. */
export function speedCost(savings: Savings | undefined): Cost | null {
  const { tokensPerSecond: throughput, wallSeconds, stepMs } = savings ?? {};
  const timing = throughput ?? wallSeconds;
  if (!timing) return null;
  const { ci95, differs, device, change } = timing;
  const ends = ci95?.map((end) => `${end < 0 ? "-" : "+"}${(100 * Math.abs(end)).toFixed(1)}%`);
  const what = `${throughput ? "tokens/s" : "wall clock"}${throughput && device === "cpu" ? " on a CPU" : ""}`;
  const slowStep = stepMs && stepMs.device !== "cpu" && stepMs.change + 1 >= SLOW_STEP;
  const notes = [
    `${what} (${ends ? `95%: ${ends.join(" to ")}` : "no interval"})`,
    // Past a tenth, a share of the speed is a poor guide to the time: 80% lower takes five times as long.
    throughput && differs && change <= -0.1 && `a token takes ${figure(1 / (1 + change), 2)} times as long`,
    slowStep && `the optimizer's step alone is ${figure(stepMs.change + 1, 2)} times slower`,
  ];
  const [down, up] = throughput ? ["lower", "higher"] : ["less time", "more time"];
  // A whole percentage may lie outside a narrow interval.
  const [low = -Infinity, high = Infinity] = ci95?.map((end) => inPercent(end, 1)) ?? [];
  const decimals = inPercent(change) < low || inPercent(change) > high ? 1 : 0;
  const size = inWords(inPercent(change, decimals), down, up);
  const value = !ci95 ? `${size}, in one run` : differs ? size : "no clear change";
  return { value, note: notes.filter(Boolean).join("; ") };
}

/** What the candidate takes to reach its result, against the reference. */
export function speedupCost({ speedup }: Comparison): Cost | null {
  if (!speedup) return null;
  const work = describeRatio(speedup.tokens, speedup.bound);
  const time = speedup.time && describeRatio(speedup.time, speedup.bound);
  const notes = [work.range, time && `${time.size}× time${time.range ? ` (${time.range})` : ""}`];
  return { value: `${work.size}× ${speedup.unit}`, note: notes.filter(Boolean).join("; ") };
}

export function cpuTimesNote(devices: (string | undefined)[]): string | false {
  return devices.includes("cpu") && "Times on a CPU say nothing about those on a GPU.";
}

/** A cost as tables and cards give it, and what they say where it is not known. */
export type Column = { name: string; of(entry: Tradeoff): Cost | null; lack?: string };

/** Two speeds may have been measured, but on different devices or days. */
export const SAVED: Required<Column>[] = [
  { name: "Memory", of: ({ savings }) => memoryCost(savings), lack: "not measured" },
  { name: "Speed", of: ({ savings }) => speedCost(savings), lack: "not compared" },
];
