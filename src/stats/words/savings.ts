import type { Change, Savings } from "../types";
import { figure, percent, whole } from "./numbers";

type Figures = Omit<Savings, "memory" | "speed" | "warnings">;

export function describeMemory({ candidate, reference, bytesPerParameter, peakBytes }: Figures): string {
  if (!bytesPerParameter) return `There is no record of the bytes that ${candidate} and ${reference} store.`;
  const perParameter =
    `${candidate} takes ${compare(bytesPerParameter, "less", "more", "the same")} memory per parameter ` +
    `${isSame(bytesPerParameter) ? "as" : "than"} ${reference} ` +
    `(${against(bytesPerParameter, (bytes) => figure(bytes, 4))} bytes)`;
  if (!peakBytes) return `${perParameter}. No pair of probes gives the peak.`;
  const { model, batch, context, device } = peakBytes;
  const joint = bytesPerParameter.change * peakBytes.change < 0 ? "but" : "and";
  const caveat =
    device === "cpu"
      ? " That peak is a CPU's, which holds fp32 working copies: it does not predict a GPU's."
      : "";
  const shape = model === "resnet50" ? `${batch}` : `${batch} × ${whole(context)}`;
  return (
    `${perParameter}, ${joint} ${compare(peakBytes, "less", "more", "the same")} at the peak, activations included ` +
    `(${against(peakBytes, size)} for ${model} at batch ${shape}).${caveat}`
  );
}

export function describeSpeed({ candidate, reference, tokensPerSecond, stepMs }: Figures): string {
  const training =
    tokensPerSecond &&
    `${candidate} trains on ${compare(tokensPerSecond, "fewer", "more", "as many")} tokens per second ` +
      `${isSame(tokensPerSecond) ? "as" : "than"} ${reference} ` +
      `(${against(tokensPerSecond, (rate) => figure(rate))} on ${place(tokensPerSecond.device)}).`;
  const step =
    stepMs &&
    `An optimizer step of ${candidate} takes ${figure(stepMs.candidate)} ms against ` +
      `${figure(stepMs.reference)} ms (${stepMs.model} on ${place(stepMs.device)}).`;
  if (!training && !step)
    return `There are no timings of ${candidate} and ${reference} from healthy runs on one device.`;
  const onCpu = [tokensPerSecond, stepMs].some((timing) => timing?.device === "cpu");
  const caveat = onCpu
    ? "Speed on a CPU does not predict speed on a GPU."
    : training &&
      step &&
      "That step is timed alone, launches included. Training hides launches behind the backward pass; a loop that waits for each step does not.";
  return [training, step, caveat].filter(Boolean).join(" ");
}

function isSame({ change }: Change): boolean {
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
