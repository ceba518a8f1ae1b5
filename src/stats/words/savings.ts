import type { Ranks } from "../../core/plan";
import { describeRanks } from "../../core/tasks";
import type { Change, ProbeShape, Savings, Sides, Timing } from "../types";
import { figure, list, percent, whole } from "./numbers";

type Figures = Omit<Savings, "memory" | "speed" | "warnings">;

export function describeMemory(figures: Figures): string {
  const { candidate, reference, bytesPerParameter, peakBytes } = figures;
  if (!bytesPerParameter) return describeSampledMemory(figures);
  const perParameter =
    `${candidate} takes ${compare(bytesPerParameter, "less", "more", "the same")} memory per parameter ` +
    `${isSame(bytesPerParameter) ? "as" : "than"} ${reference} ` +
    `(${against(bytesPerParameter, (bytes) => figure(bytes, 4))} bytes)`;
  if (!peakBytes) return `${perParameter}. No pair of probes gives the peak.`;
  const { device, candidateShape } = peakBytes;
  const joint =
    bytesPerParameter.change * peakBytes.change < 0 || isSame(bytesPerParameter) !== isSame(peakBytes)
      ? "but"
      : "and";
  const caveat =
    device === "cpu"
      ? " That peak is a CPU's, which holds fp32 working copies: it does not predict a GPU's."
      : "";
  const own = candidateShape ? ` for ${shape(candidateShape)}` : "";
  return (
    `${perParameter}, ${joint} ${compare(peakBytes, "less", "more", "the same")} at the peak, activations included ` +
    `(${size(peakBytes.candidate)}${own} against ${size(peakBytes.reference)} for ${shape(peakBytes)}).${caveat}`
  );
}

function describeSampledMemory({ candidate, reference, peakGpuBytes, peakHostBytes }: Figures): string {
  const peaks = Object.entries({ GPU: peakGpuBytes, CPU: peakHostBytes }).flatMap(([kind, peak]) =>
    peak ? `${compare(peak, "less", "more", "the same")} ${kind} memory (${against(peak, size)})` : [],
  );
  if (peaks.length === 0)
    return `There is no measure of the memory of ${candidate} and ${reference} from healthy runs on one device.`;
  const gpu = peakGpuBytes ? " GPU memory includes the CUDA context and what the framework caches." : "";
  return (
    `Against ${reference}, ${candidate} peaks at ${list(peaks)}. These are medians over runs, sampled from outside ` +
    `over the whole process tree, so they include the interpreter, libraries and data loaders, and can miss a brief peak.${gpu}`
  );
}

export function describeSpeed(figures: Figures): string {
  const { candidate, reference, tokensPerSecond, wallSeconds, stepMs } = figures;
  const training =
    tokensPerSecond &&
    describeTiming(
      tokensPerSecond,
      figures,
      `trains on ${compare(tokensPerSecond, "fewer", "more", "as many")}`,
      "tokens per second",
      figure,
    );
  const wall =
    wallSeconds &&
    `${describeTiming(wallSeconds, figures, `takes ${compare(wallSeconds, "less", "more", "as much")}`, "wall time", (seconds) => `${figure(seconds)} s`)} ` +
      "That runs from the command's start to its exit, so it includes start-up, data loading and evaluation.";
  const step =
    stepMs &&
    `In one probe each, an optimizer step of ${candidate} takes ${figure(stepMs.candidate)} ms against ` +
      `${figure(stepMs.reference)} ms (${stepMs.model} on ${place(stepMs.device)}).`;
  if (!training && !wall && !step)
    return `There are no timings of ${candidate} and ${reference} from healthy runs on one device.`;
  const onCpu = [tokensPerSecond, stepMs].some((timing) => timing?.device === "cpu");
  const caveat = onCpu
    ? "Speed on a CPU does not predict speed on a GPU."
    : training &&
      step &&
      "That step is timed alone, launches included. Training hides launches behind the backward pass; a loop that waits for each step does not.";
  return [training, wall, step, caveat].filter(Boolean).join(" ");
}

/** How many GPUs each side trains on; empty where both are plain runs on one. */
export function describeSpread(names: Sides<string>, ranks: Sides<Ranks & { device?: string }>): string {
  if (!ranks.candidate.parallel && !ranks.reference.parallel) return "";
  const [ours, theirs] = [ranks.candidate, ranks.reference].map((side) => describeRanks(side, side.device));
  return ours === theirs
    ? `both train on ${ours}`
    : `${names.candidate} trains on ${ours}, and ${names.reference} on ${theirs}`;
}

/** Makes the `claim` only if the interval supports it. */
function describeTiming(
  timing: Timing,
  { candidate, reference }: Figures,
  claim: string,
  what: string,
  format: (value: number) => string,
): string {
  const { ci95, differs, device } = timing;
  const range = ci95?.map((end) => `${end > 0 ? "+" : ""}${percent(end)}`).join(" to ");
  const facts = `${against(timing, format)} on ${place(device)}; ${range ? `95% interval ${range}` : "too few runs for an interval"}`;
  if (!ci95 && !isSame(timing))
    return `In one run, ${candidate} ${claim} ${what} than ${reference} (${facts}).`;
  return differs
    ? `${candidate} ${claim} ${what} than ${reference} (${facts}).`
    : `The runs show no clear difference in ${what} between ${candidate} and ${reference} (${facts}).`;
}

function shape({ model, batch, context }: ProbeShape): string {
  return `${model} at batch ${model === "resnet50" ? batch : `${batch} × ${whole(context)}`}`;
}

/** Within what the sentences can show. */
export function isSame({ change }: Change): boolean {
  return Math.abs(change) < 0.0005;
}

function compare(cost: Change, lower: string, higher: string, same: string): string {
  return isSame(cost) ? same : `${percent(Math.abs(cost.change))} ${cost.change < 0 ? lower : higher}`;
}

function against({ candidate, reference }: Change, format: (value: number) => string): string {
  return `${format(candidate)} against ${format(reference)}`;
}

function size(bytes: number): string {
  return bytes >= 2 ** 30 ? `${figure(bytes / 2 ** 30)} GiB` : `${figure(bytes / 2 ** 20)} MiB`;
}

function place(device: string): string {
  return device === "cpu" ? "the CPU" : device;
}
