import type { Change, ProbeShape, Savings, Timing } from "../types";
import { figure, list, percent, sentences, whole } from "./numbers";

type Figures = Omit<Savings, "memory" | "speed" | "warnings">;

/** Within what the sentences can show. */
export const isSame = ({ change }: Change): boolean => Math.abs(change) < 0.0005;

const place = (device: string): string => (device === "cpu" ? "the CPU" : device);

const shape = ({ model, batch, context }: ProbeShape): string =>
  `${model} at batch ${model === "resnet50" ? batch : `${batch} × ${whole(context)}`}`;

const size = (bytes: number): string =>
  bytes >= 2 ** 30 ? `${figure(bytes / 2 ** 30)} GiB` : `${figure(bytes / 2 ** 20)} MiB`;

const compare = (cost: Change, less = "less"): string =>
  isSame(cost) ? "the same" : `${percent(Math.abs(cost.change))} ${cost.change < 0 ? less : "more"}`;

const against = ({ candidate, reference }: Change, format: (value: number) => string): string =>
  `${format(candidate)} against ${format(reference)}`;

export function describeMemory(figures: Figures): string {
  const { candidate, reference, bytesPerParameter: stored, peakBytes: peak } = figures;
  if (!stored) return describeSampledMemory(figures);
  const perParameter =
    `${candidate} takes ${compare(stored)} memory per parameter ${isSame(stored) ? "as" : "than"} ${reference} ` +
    `(${against(stored, (bytes) => figure(bytes, 4))} bytes)`;
  if (!peak) return `${perParameter}. No pair of probes gives the peak.`;
  const joint = stored.change * peak.change < 0 || isSame(stored) !== isSame(peak) ? "but" : "and";
  const own = peak.candidateShape ? ` for ${shape(peak.candidateShape)}` : "";
  return sentences(
    `${perParameter}, ${joint} ${compare(peak)} at the peak, activations included`,
    `(${size(peak.candidate)}${own} against ${size(peak.reference)} for ${shape(peak)}).`,
    peak.packed && "These are the runs' own peaks, on the packed engine. An eager step holds more.",
    peak.device === "cpu" &&
      "That peak is a CPU's, which holds fp32 working copies: it does not predict a GPU's.",
  );
}

function describeSampledMemory({ candidate, reference, peakGpuBytes, peakHostBytes }: Figures): string {
  const peaks = Object.entries({ GPU: peakGpuBytes, CPU: peakHostBytes }).flatMap(([kind, peak]) =>
    peak ? `${compare(peak)} ${kind} memory (${against(peak, size)})` : [],
  );
  if (peaks.length === 0)
    return `There is no measure of the memory of ${candidate} and ${reference} from healthy runs on one device.`;
  return sentences(
    `Against ${reference}, ${candidate} peaks at ${list(peaks)}. These are medians over runs, sampled from outside`,
    "over the whole process tree, so they include the interpreter, libraries and data loaders, and can miss a brief peak.",
    peakGpuBytes && "GPU memory includes the CUDA context and what the framework caches.",
  );
}

export function describeSpeed(figures: Figures): string {
  const { candidate, reference, tokensPerSecond: rate, wallSeconds: wall, stepMs: step } = figures;
  if (!rate && !wall && !step)
    return `There are no timings of ${candidate} and ${reference} from healthy runs on one device.`;
  /** Makes the `claim` only if the interval supports it. */
  const describe = (timing: Timing, claim: string, what: string, unit = ""): string => {
    const { ci95, differs, device } = timing;
    const range = ci95?.map((end) => `${end > 0 ? "+" : ""}${percent(end)}`).join(" to ");
    const facts = `${against(timing, (value) => figure(value) + unit)} on ${place(device)}; ${range ? `95% interval ${range}` : "too few runs for an interval"}`;
    return differs || (!ci95 && !isSame(timing))
      ? `${ci95 ? "" : "In one run, "}${candidate} ${claim} ${what} than ${reference} (${facts}).`
      : `The runs show no clear difference in ${what} between ${candidate} and ${reference} (${facts}).`;
  };
  const alone =
    "That step is timed alone, launches included. Training hides launches behind the backward pass; a loop that waits for each step does not.";
  const onCpu = [rate?.device, step?.device].includes("cpu");
  return sentences(
    rate && describe(rate, `trains on ${compare(rate, "fewer")}`, "tokens per second"),
    wall && describe(wall, `takes ${compare(wall)}`, "wall time", " s"),
    wall &&
      "That runs from the command's start to its exit, so it includes start-up, data loading and evaluation.",
    step &&
      `In one probe each, an optimizer step of ${candidate} takes ${against(step, (ms) => `${figure(ms)} ms`)} (${step.model} on ${place(step.device)}).`,
    onCpu ? "Speed on a CPU does not predict speed on a GPU." : rate && step && alone,
  );
}
