import { groups, sort } from "d3-array";
import type { Figure } from "../core/figure";
import type { ProbeRecord } from "../core/records";
import type { Results } from "../core/results";
import { bytesPerParameter } from "../stats/savings";
import { distinct, list } from "../stats/words/numbers";
import { axis } from "./axes";
import { armStyle } from "./colours";
import { emptyFigure, line, plot } from "./marks";
import { missingWarnings } from "./missing";
import { devices, deviceWarnings, GIB, NO_PROBES, probedModel } from "./probes";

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
    marks: lines.map(({ variant, probes }) =>
      line(probes, {
        ...armStyle(results, variant),
        x: (probe) => probe.n_params / 1e6,
        y: (probe) => bytes(probe) / size,
        text: probedModel,
        dots: 8,
        tip: `%{text}: %{y:.3~r} ${unit}`,
      }),
    ),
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
