/** What the figures of memory probes share. */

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
export function modelProbes(
  results: Results,
  options: ProbeOptions,
): { probes: ProbeRecord[]; warnings: string[] } {
  const model = options.model ?? defaultModel(results);
  const planned = results.plan.tasks.flatMap((task) =>
    task.kind === "probe" ? [modelName(task.model)] : [],
  );
  checkName("probed model", options.model, [...planned, ...results.probes.map(probedModel)]);
  return {
    probes: results.probes.filter((probe) => probedModel(probe) === model),
    warnings: missingWarnings(
      results,
      (task) => task.kind === "probe" && (model === undefined || modelName(task.model) === model),
    ),
  };
}

export function probedModel(probe: ProbeRecord): string {
  return modelName(probe.task.model);
}

/** A variant may be probed twice: over several GPUs, or on ResNet-50 with its last layer in fp32. */
export function probeName({ variant, task }: ProbeRecord): string {
  if (task.parallel) return `${variant}, ${task.parallel.toUpperCase()} × ${task.gpus}`;
  return task.fullPrecisionHead ? `${variant}, fp32 head` : variant;
}

function defaultModel(results: Results): string | undefined {
  const probed = results.probes.map(probedModel);
  const trained = results.plan.tasks.flatMap((task) => (task.kind === "run" ? [modelName(task.model)] : []));
  // The paper's model wins a tie.
  const probesOf = (model: string) =>
    probed.filter((other) => other === model).length + (model === "gpt-124m" ? 0.5 : 0);
  return (
    trained.find((model) => probed.includes(model)) ?? probed.toSorted((a, b) => probesOf(b) - probesOf(a))[0]
  );
}

/** "Implementations: torch (ref), flashoptim (flash and flash_gr)." */
export function implementationNote(probes: ProbeRecord[]): string {
  const groups = [...new Set(probes.map((probe) => probe.implementation))].map((implementation) => {
    const own = probes.filter((probe) => probe.implementation === implementation);
    return `${implementation} (${list(distinct(own.map((probe) => probe.variant)))})`;
  });
  return `Implementations: ${groups.join("; ")}.`;
}

export function devices(probes: ProbeRecord[]): string[] {
  return [...new Set(probes.map((probe) => probe.environment.device))];
}

/** Times and peaks depend on the device, as bytes per parameter do not. */
export function deviceWarnings(probes: ProbeRecord[]): string[] {
  const used = devices(probes);
  return used.length > 1
    ? [`These probes ran on different devices, so they do not compare: ${list(used)}.`]
    : [];
}
