/** The figures of memory probes. That of bytes per parameter, which has the paper's beside ours, is in `flashoptim/`. */

import { greatest, groups, sort } from "d3-array";
import type { Figure } from "../core/figure";
import type { Task } from "../core/plan";
import type { ProbeRecord } from "../core/records";
import type { Results } from "../core/results";
import { modelName } from "../core/tasks";
import { bytesPerParameter } from "../stats/savings";
import { distinct, figure, list } from "../stats/words/numbers";
import { axis, rowAxis } from "./axes";
import { armStyle, GREY } from "./colours";
import { cpuTimesNote } from "./costs";
import { bar, emptyFigure, line, plot, text } from "./marks";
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

const probedModel = (probe: ProbeRecord): string => modelName(probe.task.model);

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

/** The median time of `optimizer.step()` for each probed variant of one model. */
export function plotStepTime(results: Results, options: ProbeOptions = {}): Figure {
  const title = "The optimizer's step time";
  const { model, probes, warnings } = modelProbes(results, options);
  const timed = probes.flatMap((probe) => (probe.step_ms === null ? [] : [{ ...probe, ms: probe.step_ms }]));
  if (!timed[0]) return emptyFigure(title, probes.length ? "No probe has a step time." : NO_PROBES, warnings);

  const untimed = probes.filter((probe) => probe.step_ms === null).map((probe) => probe.variant);
  const bars = timed.map((probe, y) => {
    const { colour, dash } = armStyle(results, probe.variant);
    // Where the colours have run out a line is dashed, but a bar would pass for another arm's.
    return bar([probe], { x: "ms", y, size: 0.6, colour: dash === "solid" ? colour : GREY });
  });
  return plot({
    title: `${title} on ${model}`,
    caption: [
      `The median time of optimizer.step() alone, on ${list(devices(timed))}.`,
      cpuTimesNote(devices(timed)),
      timed.some(({ implementation }) => implementation === "flashoptim") &&
        "flashoptim launches a kernel for each tensor, so its time is largely the CPU's, which a training loop can hide.",
      untimed.length > 0 && `With gradient release there is no separate step to time: ${list(untimed)}.`,
      implementationNote(timed),
    ],
    warnings: [...warnings, ...deviceWarnings(timed)],
    marks: [bars, text(timed, { x: "ms", text: ({ ms }) => figure(ms) })],
    height: 90 + 30 * timed.length,
    xaxis: axis("optimizer step (ms)", { range: [0, 1.18 * Math.max(...timed.map(({ ms }) => ms))] }),
    yaxis: rowAxis(timed.map(probeName)),
    rows: timed.map((probe) => ({
      variant: probeName(probe),
      implementation: probe.implementation,
      device: probe.environment.device,
      step_ms: probe.ms,
    })),
  });
}

export interface ScalingOptions {
  /** `"state"`: weights, gradients and optimizer state. `"peak"`: activations too. Default: `"state"`. */
  memory?: "state" | "peak";
}

/** Memory against model size, a line for each variant that was probed at two or more GPT-2 sizes. */
export function plotScaling(results: Results, { memory = "state" }: ScalingOptions = {}): Figure {
  const peak = memory === "peak";
  const title = peak ? "Peak memory against model size" : "Training state against model size";
  const isGpt = (model: unknown) => typeof model === "string" && model.startsWith("gpt-");
  const warnings = missingWarnings(results, (task) => task.kind === "probe" && isGpt(task.model));
  const isDrawn = ({ task }: ProbeRecord) => isGpt(task.model) && !task.parallel;
  const lines = groups(results.probes, (probe) => probe.variant)
    .map(([variant, own]) => ({ variant, probes: sort(own.filter(isDrawn), (probe) => probe.n_params) }))
    .filter(({ probes }) => probes.length > 1);
  const drawn = lines.flatMap(({ probes }) => probes);
  const lack = results.probes.length ? "No variant was probed at two GPT-2 sizes." : NO_PROBES;
  if (drawn.length === 0) return emptyFigure(title, lack, warnings);

  const bytes = (probe: ProbeRecord) =>
    peak ? probe.peak_bytes : bytesPerParameter(probe).total * probe.n_params;
  const [unit, size] = drawn.some((probe) => bytes(probe) >= GIB) ? ["GiB", GIB] : ["MiB", GIB / 1024];
  const shape = ({ task }: ProbeRecord) => `${task.batch} × ${task.context}`;
  const batches = distinct(drawn.map(shape));
  if (peak) warnings.push(...deviceWarnings(drawn));
  if (peak && batches.length > 1) {
    const shapes = distinct(drawn.map((probe) => `${probedModel(probe)} at ${shape(probe)}`));
    warnings.push(`The batches differ, so a line shows more than model size: ${list(shapes)}.`);
  }
  // A later line covers one that is within 1% of it at every size.
  const coincide = (a: ProbeRecord, b: ProbeRecord) =>
    a.n_params === b.n_params && Math.abs(bytes(a) / bytes(b) - 1) < 0.01;
  const hidden = lines.map(({ variant, probes }, index) => {
    const cover = lines
      .slice(index + 1)
      .findLast((later) => probes.every((probe) => later.probes.some((other) => coincide(probe, other))));
    return cover && `The line of ${variant} is hidden behind that of ${cover.variant}.`;
  });
  const x = (probe: ProbeRecord) => probe.n_params / 1e6;
  const y = (probe: ProbeRecord) => bytes(probe) / size;
  const dots = { dots: 8, text: probedModel, tip: `%{text}: %{y:.3~r} ${unit}` };
  return plot({
    title,
    caption: [
      peak
        ? `The most memory in use during whole training steps of ${list(batches)} tokens on ${list(devices(drawn))}. Activations count too, and grow with the batch whatever the optimizer.`
        : "Weights, gradients and optimizer state together; a line's slope is its bytes per parameter.",
      peak &&
        devices(drawn).includes("cpu") &&
        "A CPU widens bf16 to fp32 to compute, so its peak does not predict a GPU's.",
      ...hidden,
      `Models: ${list(distinct(drawn.map(probedModel)))}.`,
    ],
    warnings,
    marks: lines.map(({ variant, probes }) => line(probes, { ...armStyle(results, variant), x, y, ...dots })),
    xaxis: axis("parameters (millions)", { rangemode: "tozero" }),
    yaxis: axis(`${peak ? "peak memory" : "training state"} (${unit})`, { rangemode: "tozero" }),
    rows: drawn.map((probe) => ({
      variant: probe.variant,
      model: probedModel(probe),
      parameters: probe.n_params,
      [`${memory}_bytes`]: Math.round(bytes(probe)),
    })),
  });
}
