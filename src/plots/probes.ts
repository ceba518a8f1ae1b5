/** What the figures of memory probes share. */

import { greatest, groups } from "d3-array";
import type { Task } from "../core/plan";
import type { ProbeRecord } from "../core/records";
import type { Results } from "../core/results";
import { modelName } from "../core/tasks";
import { distinct, list } from "../stats/words/numbers";
import { checkName, missingWarnings } from "./missing";

export const GIB = 2 ** 30;

export const NO_PROBES = "The study has no memory probes that can be drawn.";

export interface ProbeOptions {
  /** The probed model to draw. Default: the one that the study trains, else the one with the most probes. */
  model?: string;
}

/** One model's probes, in the plan's order, and warnings for those that are missing. */
export function modelProbes(results: Results, options: ProbeOptions) {
  const modelsOf = (kind: "probe" | "run") =>
    results.plan.tasks.flatMap((task) => (task.kind === kind ? modelName(task.model) : []));
  const probed = results.probes.map(probedModel);
  checkName("probed model", options.model, [...modelsOf("probe"), ...probed]);
  // The paper's model wins a tie.
  const count = (name: string) =>
    probed.filter((one) => one === name).length + Number(name === "gpt-124m") / 2;
  const model =
    options.model ?? modelsOf("run").find((one) => probed.includes(one)) ?? greatest(probed, count);
  const concerns = (task: Task) => task.kind === "probe" && (!model || modelName(task.model) === model);
  const probes = results.probes.filter((probe) => probedModel(probe) === model);
  return { model, probes, warnings: missingWarnings(results, concerns) };
}

export function probedModel(probe: ProbeRecord): string {
  return modelName(probe.task.model);
}

/** A variant may be probed twice: over several GPUs, or on ResNet-50 with its last layer in fp32. */
export function probeName({ variant, task }: ProbeRecord): string {
  if (task.parallel) return `${variant}, ${task.parallel.toUpperCase()} × ${task.gpus}`;
  return task.fullPrecisionHead ? `${variant}, fp32 head` : variant;
}

/** "Implementations: torch (ref), flashoptim (flash and flash_gr)." */
export function implementationNote(probes: ProbeRecord[]): string {
  const each = groups(probes, (probe) => probe.implementation).map(
    ([name, own]) => `${name} (${list(distinct(own.map((probe) => probe.variant)))})`,
  );
  return `Implementations: ${each.join("; ")}.`;
}

export function devices(probes: ProbeRecord[]): string[] {
  return distinct(probes.map((probe) => probe.environment.device));
}

/** Times and peaks depend on the device, as bytes per parameter do not. */
export function deviceWarnings(probes: ProbeRecord[]): string[] {
  const warning = `These probes ran on different devices, so they do not compare: ${list(devices(probes))}.`;
  return devices(probes).length > 1 ? [warning] : [];
}
