/** Plotly's own `{ data, layout }` as a figure. */

import type { Cell, Figure } from "../core/figure";
import { isObject, type JsonObject } from "../files/read";
import { LAYOUT } from "./marks";

/** Traces and a layout, as plotly.js documents them. A typed array or a frame's column may stand for an array. */
export interface PlotlyFigure {
  data: readonly object[];
  layout?: object;
}

export function isPlotly(value: unknown): value is PlotlyFigure {
  return isObject(value) && Array.isArray(value.data) && value.data.every(isObject);
}

/** JSON has no typed arrays, and plotly drops a title that is a bare string. */
function toPlain(value: unknown, key?: string | number): unknown {
  if (key === "title" && typeof value === "string") return { text: value };
  if (Array.isArray(value)) return value.map(toPlain);
  if (ArrayBuffer.isView(value)) return Array.from(value as Float64Array, Number);
  if (!isObject(value) || value instanceof Date) return value;
  if ("dtypes" in value) return value.values;
  return Object.fromEntries(Object.entries(value).map(([name, part]) => [name, toPlain(part, name)]));
}

function pointsOf({ name, x, y }: JsonObject, place: number): Cell[][] {
  const [xs, ys] = [x, y].map((values): Cell[] => (Array.isArray(values) ? values : [])) as [Cell[], Cell[]];
  const trace = String(name ?? `trace ${place}`);
  return (xs.length > ys.length ? xs : ys).map((_, at) => [trace, xs[at] ?? null, ys[at] ?? null]);
}

export function fromPlotly(given: PlotlyFigure): Figure {
  const plain = JSON.parse(JSON.stringify(toPlain([given.data, given.layout ?? {}])));
  const [data, { title, width, ...rest }] = plain;
  const [xaxis, yaxis] = [rest.xaxis, rest.yaxis].map((axis) => ({ automargin: true, ...axis }));
  return {
    kind: "figure",
    title: String(title?.text ?? ""),
    caption: "",
    warnings: [],
    data,
    layout: { ...LAYOUT, margin: { l: 50, r: 16, t: 30, b: 40 }, ...rest, xaxis, yaxis },
    table: { columns: ["trace", "x", "y"], rows: data.flatMap(pointsOf) },
  };
}
