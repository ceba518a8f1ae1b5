import type { Layout, LayoutAxis } from "plotly.js-dist";
import type { Figure } from "../core/figure";
import { figure } from "../stats/words/numbers";
import { INK } from "./colours";
import { label } from "./text";

export type Axis = Partial<LayoutAxis>;

/** An axis whose title names its unit. */
export function axis(title: string, settings: Axis = {}): Axis {
  return {
    title: { text: title, standoff: 8 },
    automargin: true,
    gridcolor: "#ebebeb",
    linecolor: "#bbbbbb",
    zeroline: false,
    exponentformat: "none",
    ...settings,
  };
}

export function logAxis(title: string, settings: Axis = {}): Axis {
  return axis(title, {
    type: "log",
    exponentformat: "power",
    minorloglabels: "complete",
    nticks: 6,
    ...settings,
  });
}

/**
 * A log axis has no zero, so zeros are drawn at `floor`, a level of their own under all other `values`,
 * with the tick `zeroName`.
 */
export function logAxisWithZero(
  title: string,
  values: number[],
  zeroName: string,
): { axis: Axis; floor: number } {
  const powers = values.filter((value) => value > 0).map(Math.log10);
  const [low, high] = powers.length > 0 ? paddedRange(powers, 0) : [0, 0];
  const [lowest, highest] = [Math.floor(low), Math.ceil(high)];
  const stride = highest - lowest > 6 ? 2 : 1;
  const ticks = Array.from(
    { length: Math.floor((highest - lowest) / stride) + 1 },
    (_, at) => highest - at * stride,
  );
  const name = (power: number) => (lowest >= -4 ? figure(10 ** power) : `10<sup>${power}</sup>`);
  const floor = 10 ** (lowest - stride);
  const settings: Axis = {
    range: [lowest - 1.3 * stride, highest + 0.1],
    tickvals: [floor, ...ticks.map((power) => 10 ** power)],
    ticktext: [zeroName, ...ticks.map(name)],
  };
  return { axis: axis(title, { type: "log", ...settings }), floor };
}

export function stepAxis(logarithmic = false): Axis {
  return logarithmic ? axis("training step (log scale)", { type: "log", dtick: 1 }) : axis("training step");
}

/**
 * One row a name, top to bottom, at y = 0, 1, 2. Plotly's own category axis would take a name such as
 * "1e-3" for a number, and merge two long names that are cut alike.
 */
export function rowAxis(names: string[]): Axis {
  return {
    tickvals: names.map((_, row) => row),
    ticktext: names.map((name) => `${label(name)} `),
    range: [names.length - 0.4, -0.6],
    automargin: true,
    showgrid: false,
    zeroline: false,
    fixedrange: true,
  };
}

/** The legend lies above the plot, where it wraps on a phone and hides no data. */
export function layout(settings: Partial<Layout>): Partial<Layout> {
  return {
    height: 400,
    margin: { l: 10, r: 16, t: 30, b: 10 },
    font: { family: "system-ui, sans-serif", size: 12, color: INK },
    paper_bgcolor: "#ffffff",
    plot_bgcolor: "#ffffff",
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
    hovermode: "closest",
    hoverlabel: { namelength: -1 },
    ...settings,
  };
}

/** A range around the finite `values`, with a share of their span to spare at each end. */
export function paddedRange(values: number[], spare = 0.06): [number, number] {
  const finite = values.filter(Number.isFinite);
  if (finite.length === 0) return [0, 1];
  const low = finite.reduce((a, b) => Math.min(a, b));
  const high = finite.reduce((a, b) => Math.max(a, b));
  const pad = (high - low || Math.abs(high) || 1) * spare;
  return [low - pad, high + pad];
}

/** Seven significant digits, which is all that fp32 holds; JSON has no place for a non-finite number. */
export function compact(value: number | null | undefined): number | null {
  return typeof value === "number" && Number.isFinite(value) ? Number(value.toPrecision(7)) : null;
}

/** A figure with nothing to draw, whose caption says what the study lacks. */
export function emptyFigure(title: string, caption: string, warnings: string[] = []): Figure {
  return { kind: "figure", title, caption, warnings, data: [], layout: {}, table: { columns: [], rows: [] } };
}
