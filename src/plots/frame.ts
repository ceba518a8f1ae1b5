/** Any data frame as a figure. */

import { group, groups } from "d3-array";
import { InputError } from "../core/errors";
import type { Cell, Figure, Table } from "../core/figure";
import { list, whole } from "../stats/words/numbers";
import { axis, logAxis } from "./axes";
import { styleAt } from "./colours";
import { compact, dot, emptyFigure, line, plot } from "./marks";
import { thinRows } from "./thin";

export interface FrameOptions {
  /** Default: `step`, else `arm`, else the first column. */
  x?: string;
  /** One column or several. Default: `val_loss`, else the first other column of fractions, else of numbers. */
  y?: string | string[];
  /** The column that sets the colour. Default: `arm`, unless that is `x`; `null` for none. */
  by?: string | null;
  /** Default: lines if `x` is a number that rises within each line, else points. */
  kind?: "line" | "scatter" | "bar" | "box";
  logX?: boolean;
  logY?: boolean;
  title?: string;
}

/** A danfojs frame, or one of its columns. */
type Frame = { columns: string[]; index: (string | number)[]; values: unknown[] };

const POINTS = 50_000;
const MOST_COLOURS = 100;

/**
 * Each row's arm, named apart for each scale and for the runs that no verdict counts: `ref at 30M`, `ref (repeat)`.
 * Null if that changes nothing. Columns in `known` tell them apart already.
 */
export function armGroups({ columns, rows }: Table, known: string[] = []): Cell[] | null {
  const [arm, scale, role, past] = ["arm", "scale", "role", "past_stop"].map((name) =>
    name !== "arm" && known.includes(name) ? -1 : columns.indexOf(name),
  ) as [number, number, number, number];
  const isScaled = new Set(rows.map((row) => row[scale])).size > 1;
  const noteOn = (row: Cell[]): Cell | undefined =>
    row[past] === true ? "past the stop" : (row[role] === "repeat" || row[role] === "weights") && row[role];
  if (arm < 0 || !(isScaled || rows.some(noteOn))) return null;
  return rows.map(
    (row) => `${row[arm]}${isScaled ? ` at ${row[scale]}` : ""}${noteOn(row) ? ` (${noteOn(row)})` : ""}`,
  );
}

function refuse(cause: string): never {
  throw new InputError(`plotFrame: ${cause}`);
}

/** A column alone is drawn against its index. */
function tableOf(frame: Frame | Table): Table {
  if ("rows" in frame && Array.isArray(frame.rows)) return frame;
  const { columns, index, values } = frame as Frame;
  if (!Array.isArray(columns) || !Array.isArray(values))
    throw new InputError("plotFrame takes a data frame, one of its columns, or { columns, rows }.");
  if (columns.length > 1) return { columns, rows: values as Cell[][] };
  const rows = values.map((value, at) => [index[at], value].flat() as Cell[]);
  return { columns: ["index", ...columns], rows };
}

function chooseColumns({ columns, rows }: Table, options: FrameOptions) {
  const { x = ["step", "arm"].find((name) => columns.includes(name)) ?? columns[0] ?? "" } = options;
  const { by = columns.includes("arm") && x !== "arm" ? "arm" : null } = options;
  const holds = (test: (value: number) => boolean) => (name: string) => {
    const place = columns.indexOf(name);
    return rows.some((row) => typeof row[place] === "number" && test(row[place]));
  };
  const others = columns.filter((name) => name !== x && name !== by);
  const fractions = others.filter(holds((value) => value % 1 > 0 || value % 1 < 0));
  const guess =
    fractions.find((name) => name !== "train_loss") ?? fractions[0] ?? others.find(holds(Number.isFinite));
  const ys = [options.y ?? (others.includes("val_loss") ? "val_loss" : guess) ?? []].flat();
  const unknown = [x, ...ys, by].find((name) => name !== null && !columns.includes(name));
  if (unknown !== undefined || ys.length === 0) {
    const cause = unknown === undefined ? "no column of numbers to take for y" : `no column "${unknown}"`;
    refuse(`the frame has ${cause}. It has ${columns.join(", ")}.`);
  }
  return { x, ys, by };
}

type Point = { series: string; run: string; x: Cell; y: Cell };

const rises = (line: Point[]): boolean =>
  line.every(({ x }, at) => typeof x === "number" && (at === 0 || x > Number(line[at - 1]?.x)));

/** What makes dots of each kind but lines. */
const DOTS = {
  scatter: { plotly: { opacity: 0.75 } },
  bar: { plotly: { type: "bar", textposition: "none" } },
  box: { size: 6, plotly: { type: "box", boxpoints: "all", pointpos: 0 } },
};

/**
 * Draws any data frame. Each `run` is a line of its own, and each `arm` has a colour.
 * @example plotFrame(curvesFrame(results), { logY: true })
 * @example plotFrame(runsFrame(results), { x: "arm", y: "val_loss", kind: "box" })
 */
export function plotFrame(frame: Frame | Table, options: FrameOptions = {}): Figure {
  const table = tableOf(frame);
  const { columns, rows } = table;
  if (rows.length === 0) return emptyFigure(options.title ?? "An empty frame", "The frame has no rows.");
  const { x, ys, by } = chooseColumns(table, options);
  const arms = armGroups(table);
  const read = (name: string): Cell[] => {
    const place = columns.indexOf(name);
    return (name === "arm" && arms) || rows.map((row) => row[place] ?? null);
  };
  const [xs, runs, colours] = [read(x), read("run"), by === null ? [] : read(by).map(String)];
  const { size } = new Set(colours);
  if (size > MOST_COLOURS) refuse(`"${by}" has ${whole(size)} values, and \`by\` takes ${MOST_COLOURS}.`);

  const points = ys.flatMap((name) =>
    read(name).map((y, at): Point => {
      const series = [colours[at], (ys.length > 1 || by === null) && name].filter(Boolean).join(": ");
      return { series, run: `${runs[at] ?? ""}`, x: xs[at] ?? null, y };
    }),
  );
  const series = groups(points, (point) => point.series);
  const linesOf = (own: Point[]) => [...group(own, ({ run }) => run).values()];
  const lines = series.flatMap(([, own]) => linesOf(own));
  const kind =
    options.kind ?? (lines.some(({ length }) => length > 1) && lines.every(rises) ? "line" : "scatter");
  const most = kind === "line" ? Math.max(12, Math.floor(POINTS / lines.length)) : Infinity;
  if (kind !== "line" && points.length > POINTS)
    refuse(`it draws ${whole(POINTS)} points, unless as lines. Filter, group or sample the frame.`);
  const overlaps = series.some(([, own]) => group(own, ({ x }) => x).size < own.length);
  const cure = 'Group the frame first, or use kind: "box".';
  if (kind === "bar" && overlaps)
    refuse(`several rows have the same "${x}", and their bars would hide each other. ${cure}`);
  const thinned = (own: Point[]) => thinRows(own, ({ y }) => Number(y ?? Number.NaN), most);
  const kept = series.map(([name, own]) => ({ name, lines: linesOf(own).map(thinned) }));

  const hasRuns = columns.includes("run");
  const gap: Point[] = kind === "line" ? [{ series: "", run: "", x: null, y: null }] : [];
  const axisOf = (title: string, log: boolean | undefined, values: Cell[]) =>
    values.some((value) => typeof value === "string")
      ? axis(title, { type: "category" })
      : (log ? logAxis : axis)(title);
  const value = ys.length > 1 ? "value" : `${ys[0]}`;
  const missing = points.filter(({ y }) => compact(y) === null || (options.logY && Number(y) <= 0));
  return plot({
    title: options.title ?? `${list(ys)} against ${x}`,
    caption: [
      missing.length > 0 &&
        `Missing, or with no place on the axis: ${whole(missing.length)} of ${whole(points.length)} values.`,
      lines.some(({ length }) => length > most) &&
        "Long lines are thinned to the lowest and highest value of each stretch.",
    ],
    marks: kept.map(({ name, lines }, place) => {
      const points = lines.flatMap((own, at) => (at > 0 ? [...gap, ...own] : own));
      const dots = lines.some(({ length }) => length < 8) ? 6 : 0;
      const tip = hasRuns ? "%{x}: %{y}<extra>%{text}</extra>" : "%{x}: %{y}";
      const look = { ...styleAt(place, name), x: "x", y: "y", text: "run", tip, dots } as const;
      return kind === "line" ? line(points, { ...look, size: 1.5 }) : dot(points, { ...look, ...DOTS[kind] });
    }),
    showlegend: kept.length > 1,
    barmode: "group",
    boxmode: kept.length > 1 ? "group" : "overlay",
    xaxis: axisOf(x, options.logX, xs),
    yaxis: axisOf(ys.join(", "), options.logY, ys.flatMap(read)),
    rows: kept
      .flatMap(({ lines }) => lines.flat())
      .map(({ series, run, ...at }) => ({ series, ...(hasRuns && { run }), [x]: at.x, [value]: at.y })),
  });
}
