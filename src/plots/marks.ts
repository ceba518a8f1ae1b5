/**
 * A figure is rows of data, a few marks that draw them, and two axes. Only this file knows plotly's traces.
 * Names, texts and titles are plain text, and are escaped here; only a `tip` is plotly's own template.
 */

import type { Data, Layout, Shape } from "plotly.js-dist";
import { type Cell, type Figure, type Row, type Table, type TextTable, tableOf } from "../core/figure";
import { type Sentence, sentences } from "../stats/words/numbers";
import { INK, type Look } from "./colours";

/** What a row gives a mark: one of its fields, a function of it and its place, or a constant. */
type Channel<T> = (keyof T & string) | ((row: T, place: number) => Cell | undefined) | number;

export interface MarkOptions<T> extends Partial<Look> {
  x: Channel<T>;
  /** Default: the row's place, which puts it on its own row of a `rowAxis`. */
  y?: Channel<T>;
  /** A dot's or a letter's size, a line's width, or a bar's thickness. */
  size?: number;
  /** The size of the dots on a line. Default: none, unless it has so few points that it might not show. */
  dots?: number;
  /** For `%{text}` in the tip, and what `bar` and `text` write. */
  text?: Channel<T>;
  /** Plotly's `hovertemplate`. Without one, the mark is silent under the pointer. */
  tip?: string;
  /** Marks of one name hide together, and the first that does not say false here stands for them in the legend. */
  legend?: boolean;
  /** More of plotly's attributes. */
  plotly?: object;
}

export type Mark = (Data | Partial<Shape>) & { legendgroup?: string; showlegend?: boolean };

const LONGEST_LABEL = 30;

/** A user's text for plotly, which reads tags, entities, `%{templates}` and `$TeX$`: their marks become entities. */
export function escapeLabel(text: string): string {
  return text.replace(/[&<>$]|%(?=\{)/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** A user's name as a plotly label. A long one loses its middle, to fit a phone. */
export function label(name: string): string {
  const letters = [...name];
  const half = LONGEST_LABEL / 2;
  const short =
    letters.length > LONGEST_LABEL ? [...letters.slice(0, half - 1), "…", ...letters.slice(-half)] : letters;
  return escapeLabel(short.join(""));
}

/** Fractions keep seven significant digits, which is all that fp32 holds. JSON has no non-finite number. */
export function compact<T>(value: T): Exclude<T, undefined> | null {
  if (typeof value !== "number" || Number.isInteger(value)) return (value ?? null) as null;
  return (Number.isFinite(value) ? Number(value.toPrecision(7)) : null) as null;
}

function named(name: string | undefined, legend = true) {
  return { showlegend: legend && Boolean(name), ...(name && { name: label(name), legendgroup: name }) };
}

function mark<T>(rows: readonly T[], options: MarkOptions<T>, attributes: object): Mark {
  const { x, y = (_, place) => place, text, tip, name, legend, plotly } = options;
  const read = (channel: Channel<T>) =>
    rows.map((row, place) => {
      const field: unknown = typeof channel === "string" ? row[channel] : channel;
      const value = typeof field === "function" ? field(row, place) : field;
      return typeof value === "string" ? escapeLabel(value) : compact(value);
    });
  return {
    x: read(x),
    y: read(y),
    ...(text !== undefined && { text: read(text) }),
    ...(tip ? { hovertemplate: tip } : { hoverinfo: "skip" }),
    ...named(name, legend),
    ...attributes,
    ...plotly,
  };
}

/** A missing value breaks the line. */
export function line<T>(rows: readonly T[], options: MarkOptions<T>): Mark {
  const { colour: color = INK, size: width = 2, dash, symbol, dots } = options;
  const drawn = mark(rows, options, {}) as { y: Cell[] };
  const size = dots ?? (drawn.y.filter((value) => value !== null).length < 8 ? 6 : 0);
  const mode = size > 0 ? "lines+markers" : "lines";
  return { mode, line: { color, width, dash }, marker: { color, symbol, size }, ...drawn } as Mark;
}

export function dot<T>(rows: readonly T[], options: MarkOptions<T>): Mark {
  const { colour: color = INK, size = 9, symbol } = options;
  const rim = symbol?.endsWith("-open") ? { width: 2 } : { color: "#ffffff", width: size > 10 ? 1 : 0 };
  return mark(rows, options, { mode: "markers", marker: { color, symbol, size, line: rim } });
}

/** Dots on the plot's upper edge, where no scale can hide them. */
export function edgeDot<T>(rows: readonly T[], options: MarkOptions<T>): Mark {
  return dot(rows, { y: 1, ...options, plotly: { yaxis: "y2", cliponaxis: false, ...options.plotly } });
}

type Edges = { step: number; low: number; high: number };

/** The area from each step's `low` up to its `high`, translucent. */
export function band(rows: Edges[], options: Partial<MarkOptions<Edges>>): Mark {
  const y = (row: Edges, place: number) => (place < rows.length ? row.high : row.low);
  const look = {
    mode: "lines",
    line: { width: 0 },
    fill: "toself",
    fillcolor: `${options.colour}3d`,
    hoveron: "points",
  };
  return mark([...rows, ...rows.toReversed()], { ...options, x: "step", y }, look);
}

/** Bars to the right, each `x` long. Those at one `y` are stacked. */
export function bar<T>(rows: readonly T[], options: MarkOptions<T>): Mark {
  const { colour: color = INK, size: width } = options;
  return mark(rows, options, { type: "bar", orientation: "h", width, marker: { color } });
}

/** Words to the right of a point. */
export function text<T>(rows: readonly T[], options: MarkOptions<T>): Mark {
  const { colour: color = INK, size = 12 } = options;
  const look = { mode: "text", textposition: "middle right", texttemplate: " %{text}", cliponaxis: false };
  return mark(rows, options, { ...look, textfont: { color, size } });
}

/** A dashed line across the whole plot, at a value of one axis. */
export function rule(axis: "x" | "y", at: number, { name, dash = "dash" }: Partial<Look> = {}): Mark {
  const place =
    axis === "x"
      ? { x0: at, x1: at, yref: "paper", y0: 0, y1: 1 }
      : { y0: at, y1: at, xref: "paper", x0: 0, x1: 1 };
  return { type: "line", ...place, ...named(name), line: { color: INK, width: 1.3, dash } } as Mark;
}

/** The legend lies above the plot, where it wraps on a phone and hides no data. */
export const LAYOUT: Partial<Layout> = {
  height: 400,
  margin: { l: 10, r: 16, t: 30, b: 10 },
  font: { family: "system-ui, sans-serif", size: 12, color: INK },
  paper_bgcolor: "#ffffff",
  plot_bgcolor: "#ffffff",
  legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
  hovermode: "closest",
  hoverlabel: { namelength: -1 },
};

export interface Plot extends Partial<Omit<Layout, "title">> {
  title: string;
  caption: Sentence[];
  warnings?: string[];
  /** From back to front. */
  marks: (Mark | Mark[])[];
  /** The numbers drawn, for the download. */
  rows: Row[];
}

export function plot({ title, caption, warnings = [], marks, rows, ...settings }: Plot): Figure {
  const listed = new Set<string | undefined>();
  const all = marks.flat().map((one) => {
    const showlegend = Boolean(one.showlegend) && !listed.has(one.legendgroup);
    if (showlegend) listed.add(one.legendgroup);
    return { ...one, showlegend };
  });
  const layout: Partial<Layout> = {
    ...LAYOUT,
    showlegend: listed.size > 0,
    barmode: "stack",
    shapes: all.filter(({ type }) => type === "line") as Shape[],
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    ...settings,
  };
  const data = all.filter(({ type }) => type !== "line") as Data[];
  const table = tableOf(rows, compact);
  return { kind: "figure", title, caption: sentences(...caption), warnings, data, layout, table };
}

/** A figure with nothing to draw, whose caption says what the study lacks. */
export function emptyFigure(title: string, caption: string, warnings: string[] = []): Figure {
  return { kind: "figure", title, caption, warnings, data: [], layout: {}, table: tableOf([]) };
}

export function textTable(title: string, caption: Sentence[], rows: Row[] | Table, warnings: string[] = []) {
  const table = Array.isArray(rows) ? tableOf(rows) : rows;
  return { kind: "table", title, caption: sentences(...caption), warnings, table } satisfies TextTable;
}
