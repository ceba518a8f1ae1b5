import { extent, range } from "d3-array";
import type { LayoutAxis } from "plotly.js-dist";
import { type Metric, metricWithValues } from "../core/metric";
import { metricLabel, valueTitle } from "../stats/words/metric";
import { distinct, figure } from "../stats/words/numbers";
import { escapeLabel, label } from "./marks";

export type Axis = Partial<LayoutAxis>;

export const ZERO_LINE = { zeroline: true, zerolinecolor: "#999999" };

/** An axis whose title names its unit. */
export function axis(title: string, settings: Axis = {}): Axis {
  return {
    title: { text: escapeLabel(title), standoff: 8 },
    automargin: true,
    gridcolor: "#ebebeb",
    linecolor: "#bbbbbb",
    zeroline: false,
    exponentformat: "none",
    ...settings,
  };
}

export function logAxis(title: string): Axis {
  return axis(title, { type: "log", exponentformat: "power", minorloglabels: "complete", nticks: 6 });
}

/** A log axis has no zero, so zeros go to `floor`, a level under all other `values` with the tick `zeroName`. */
export function logAxisWithZero(title: string, values: number[], zeroName: string) {
  const [low = 0, high = 0] = extent(values.filter((value) => value > 0).map(Math.log10));
  const [lowest, highest] = [Math.floor(low), Math.ceil(high)];
  const stride = highest - lowest > 6 ? 2 : 1;
  const ticks = range(highest, lowest - 1, -stride);
  const name = (power: number) => (lowest >= -4 ? figure(10 ** power) : `10<sup>${power}</sup>`);
  const floor = 10 ** (lowest - stride);
  const yaxis = axis(title, {
    type: "log",
    range: [lowest - 1.3 * stride, highest + 0.1],
    tickvals: [floor, ...ticks.map((power) => 10 ** power)],
    ticktext: [zeroName, ...ticks.map(name)],
  });
  return { yaxis, floor };
}

/** For a metric's values, which may show that it is in percent. */
export function valueAxis(metric: Metric, values: number[], settings?: Axis): Axis {
  return axis(valueTitle(metricLabel(metric.name), metricWithValues(metric, values)), settings);
}

/** Around very few steps, plotly would put ticks at fractions of one. */
export function stepAxis(lines: { points: { step: number }[] }[], logarithmic = false): Axis {
  const steps = distinct(lines.flatMap(({ points }) => points.map(({ step }) => step)));
  const [first, last] = paddedRange(steps, 0);
  const ticks = last - first < 10 && steps.length <= 10 ? { tickvals: steps } : {};
  return logarithmic
    ? axis("training step (log scale)", { type: "log", dtick: 1, ...ticks })
    : axis("training step", ticks);
}

/**
 * One row a name, top to bottom, at y = 0, 1, 2. Plotly's own category axis would take a name such as
 * "1e-3" for a number, and merge two long names that are cut alike.
 */
export function rowAxis(names: string[]): Axis {
  return {
    tickvals: [...names.keys()],
    ticktext: names.map((name) => `${label(name)} `),
    range: [names.length - 0.4, -0.6],
    automargin: true,
    showgrid: false,
    zeroline: false,
    fixedrange: true,
  };
}

/** A range around the finite `values`, with a share of their span to spare at each end. */
export function paddedRange(values: number[], spare = 0.06): [number, number] {
  const [low = 0, high = 1] = extent(values.filter(Number.isFinite));
  const pad = (high - low || Math.abs(high) || 1) * spare;
  return [low - pad, high + pad];
}
