import type { Figure } from "../core/figure";
import type { Results } from "../core/results";
import { figure, list } from "../stats/words/numbers";
import { armStyle, GREY } from "./colours";
import { axis, compact, emptyFigure, layout, rowAxis } from "./layout";
import {
  devices,
  deviceWarnings,
  implementationNote,
  modelProbes,
  NO_PROBES,
  type ProbeOptions,
  probedModel,
  probeName,
} from "./probes";
import { cpuTimesNote, sentences } from "./text";

/** The median time of `optimizer.step()` for each probed variant of one model. */
export function plotStepTime(results: Results, options: ProbeOptions = {}): Figure {
  const title = "The optimizer's step time";
  const { probes, warnings } = modelProbes(results, options);
  const timed = probes.flatMap((probe) => (probe.step_ms === null ? [] : [{ ...probe, ms: probe.step_ms }]));
  if (!timed[0]) return emptyFigure(title, probes.length ? "No probe has a step time." : NO_PROBES, warnings);

  const untimed = probes.filter((probe) => probe.step_ms === null).map((probe) => probe.variant);
  return {
    kind: "figure",
    title,
    caption: sentences(
      `The median time of optimizer.step() alone, for ${probedModel(timed[0])} on ${list(devices(timed))}.`,
      cpuTimesNote(devices(timed)),
      timed.some(({ implementation }) => implementation === "flashoptim") &&
        "flashoptim launches a kernel for each tensor, so its time is largely the CPU's, which a training loop can hide.",
      untimed.length > 0 && `With gradient release there is no separate step to time: ${list(untimed)}.`,
      implementationNote(timed),
    ),
    warnings: [...warnings, ...deviceWarnings(timed)],
    data: [
      {
        type: "bar",
        orientation: "h",
        x: timed.map(({ ms }) => compact(ms)),
        y: timed.map((_, row) => row),
        marker: { color: timed.map(({ variant }) => barColour(results, variant)) },
        width: 0.6,
        text: timed.map(({ ms }) => figure(ms)),
        textposition: "outside",
        cliponaxis: false,
        hoverinfo: "skip",
      },
    ],
    layout: layout({
      height: 90 + 30 * timed.length,
      showlegend: false,
      xaxis: axis("optimizer step (ms)", { range: [0, 1.18 * Math.max(...timed.map(({ ms }) => ms))] }),
      yaxis: rowAxis(timed.map(probeName)),
    }),
    table: {
      columns: ["variant", "implementation", "device", "step_ms"],
      rows: timed.map((probe) => [
        probeName(probe),
        probe.implementation,
        probe.environment.device,
        probe.ms,
      ]),
    },
  };
}

/** Where the colours have run out a line is dashed, but a bar would pass for another arm's. */
function barColour(results: Results, variant: string): string {
  const { colour, dash } = armStyle(results, variant);
  return dash === "solid" ? colour : GREY;
}
