import type { Figure } from "../core/figure";
import type { Results } from "../core/results";
import { figure, list } from "../stats/words/numbers";
import { axis, inOrder, rowAxis } from "./axes";
import { armStyle, GREY } from "./colours";
import { bar, emptyFigure, plot, text } from "./marks";
import {
  devices,
  deviceWarnings,
  implementationNote,
  modelProbes,
  NO_PROBES,
  type ProbeOptions,
  probeName,
} from "./probes";
import { cpuTimesNote } from "./text";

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
    marks: [bars, text(timed, { x: "ms", y: inOrder, text: ({ ms }) => figure(ms) })],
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
