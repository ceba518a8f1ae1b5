import type { Change, Savings } from "../types";
import { figure, percent, whole } from "./numbers";

type Figures = Omit<Savings, "memory" | "speed" | "warnings">;

export function describeMemory({ candidate, reference, bytesPerParameter, peakBytes }: Figures): string {
  if (!bytesPerParameter) return `The memory of ${candidate} and ${reference} has not been measured.`;
  const perParameter =
    `${candidate} takes ${compare(bytesPerParameter, "less", "more", "the same")} memory per parameter ` +
    `${isSame(bytesPerParameter) ? "as" : "than"} ${reference} ` +
    `(${against(bytesPerParameter, (bytes) => figure(bytes, 4))} bytes)`;
  if (!peakBytes) return `${perParameter}. No pair of probes gives the peak.`;
  const { model, batch, context } = peakBytes;
  const shape = model === "resnet50" ? `${batch}` : `${batch} × ${whole(context)}`;
  return (
    `${perParameter}, and ${compare(peakBytes, "less", "more", "the same")} at the peak, activations included ` +
    `(${against(peakBytes, size)} for ${model} at batch ${shape}).`
  );
}

export function describeSpeed({ candidate, reference, tokensPerSecond, stepMs }: Figures): string {
  const training =
    tokensPerSecond &&
    `${candidate} trains ${compare(tokensPerSecond, "slower than", "faster than", "as fast as")} ${reference} ` +
      `(${against(tokensPerSecond, (rate) => figure(rate))} tokens/s on ${place(tokensPerSecond.device)}).`;
  const step =
    stepMs &&
    `An optimizer step of ${candidate} takes ${figure(stepMs.candidate)} ms against ` +
      `${figure(stepMs.reference)} ms (${stepMs.model} on ${place(stepMs.device)}).`;
  return (
    [training, step].filter(Boolean).join(" ") ||
    `${candidate} and ${reference} were not timed on one device.`
  );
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
