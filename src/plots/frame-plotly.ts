/** Plotly's own `{ data, layout }` as a figure. */

import type { Cell, Figure } from "../core/figure";
import { isObject, type JsonObject } from "../files/read";
import { emptyFigure, LAYOUT } from "./marks";

/** Traces and a layout, as plotly.js documents them. A typed array or a frame's column may stand for an array. */
export interface PlotlyFigure {
  data: readonly object[];
  layout?: object;
}

export function isPlotly(value: unknown): value is PlotlyFigure {
  return isObject(value) && Array.isArray(value.data) && value.data.every(isObject);
}

/** JSON has no typed arrays, and plotly drops a title that is a bare string. */
function toPlain(this: JsonObject, key: string, value: unknown): unknown {
  if (key === "title" && typeof value === "string") return { text: value };
  if (ArrayBuffer.isView(value)) return Array.from(value as Float64Array, Number);
  return "dtypes" in Object(this[key]) ? Object(this[key]).values : value;
}

function pointsOf({ name, x, y }: JsonObject, place: number): Cell[][] {
  const [xs, ys] = [x, y].map((values): Cell[] => (Array.isArray(values) ? values : [])) as [Cell[], Cell[]];
  const trace = String(name ?? `trace ${place}`);
  return (xs.length > ys.length ? xs : ys).map((_, at) => [trace, xs[at] ?? null, ys[at] ?? null]);
}

export function fromPlotly(given: PlotlyFigure): Figure {
  const plain = JSON.parse(JSON.stringify([given.data, given.layout ?? {}], toPlain));
  const [data, { title, width, ...rest }] = plain;
  const [xaxis, yaxis] = [rest.xaxis, rest.yaxis].map((axis) => ({ automargin: true, ...axis }));
  const layout = { ...LAYOUT, margin: { l: 50, r: 16, t: 30, b: 40 }, ...rest, xaxis, yaxis };
  const table = { columns: ["trace", "x", "y"], rows: data.flatMap(pointsOf) };
  return { ...emptyFigure(String(title?.text ?? ""), ""), data, layout, table };
}
