import type { Data } from "plotly.js-dist";
import type { Comparison, GapPoint, YardstickCurve } from "../stats/types";
import { GREY, translucent } from "./colours";
import { intervalTraces } from "./comparison";
import { compact } from "./layout";

/** The mean gap with a band for its 90% interval, and bars for both intervals at the step that decides. */
export function gapTraces(comparison: Comparison, points: GapPoint[], colour: string): Data[] {
  const mean: Data = {
    type: "scatter",
    mode: points.length <= 40 ? "lines+markers" : "lines",
    name: comparison.paired ? "mean paired gap" : "gap between the means",
    legendrank: 1,
    x: points.map((point) => point.step),
    y: points.map((point) => compact(point.gap)),
    line: { color: colour, width: 2.5 },
    marker: { color: colour, size: points.length === 1 ? 12 : 5 },
    hovertemplate: "step %{x:,}: %{y:+.3~g}<extra></extra>",
  };
  const edges = points.flatMap(({ step, ci90 }) => (ci90 ? [{ step, low: ci90[0], high: ci90[1] }] : []));
  const interval = { ...band(edges, translucent(colour, 0.28)), name: "90% interval", legendrank: 2 };
  const bars = points.slice(-1).flatMap((last) => intervalTraces(last, colour, "y", last.step));
  return [...(edges.length > 1 ? [interval] : []), ...bars, mean];
}

/** Seed noise is a grey band, and the two smaller yardsticks are grey lines. */
export function yardstickTrace({ kind, label, points }: YardstickCurve, span: [number, number]): Data {
  const spread =
    points.length === 1 ? span.flatMap((step) => points.map(({ sd }) => ({ step, sd }))) : points;
  const name = `±1 SD, ${label}`;
  if (kind === "seed") {
    const edges = spread.map(({ step, sd }) => ({ step, low: -sd, high: sd }));
    return { ...band(edges, translucent(GREY, 0.2)), name, legendrank: 5 };
  }
  const steps = spread.map(({ step }) => step);
  return {
    type: "scatter",
    mode: "lines",
    name,
    x: [...steps, null, ...steps],
    y: [...spread.map(({ sd }) => compact(sd)), null, ...spread.map(({ sd }) => compact(-sd))],
    line: { color: GREY, width: kind === "repeat" ? 1.6 : 1, dash: kind === "repeat" ? "dot" : "solid" },
    hovertemplate: `step %{x:,}: %{y:.3~g}<extra>${label}</extra>`,
  };
}

function band(edges: { step: number; low: number; high: number }[], fillcolor: string) {
  const back = edges.toReversed();
  return {
    type: "scatter",
    mode: "none",
    x: [...edges, ...back].map(({ step }) => step),
    y: [...edges.map(({ high }) => compact(high)), ...back.map(({ low }) => compact(low))],
    fill: "toself",
    fillcolor,
    hoverinfo: "skip",
  } satisfies Data;
}
