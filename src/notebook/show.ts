import type { Cell, Figure, TextTable } from "../core/figure";
import type { Diff } from "../diff/decision";
import { plotDiff } from "../diff/plot";
import { isObject } from "../files/read";
import type { Block } from "../html/blocks";
import { type Fit, plotFit } from "../plots/fit";
import { fromPlotly, isPlotly, type PlotlyFigure } from "../plots/frame-plotly";
import type { Comparison } from "../stats/types";
import { blockOutputs, plainText } from "./bundles";
import { inKernel, inReport, publish, tellReport } from "./display";
import type { DataFrame, FrameColumn } from "./frames";

export type Showable =
  | Figure
  | PlotlyFigure
  | TextTable
  | DataFrame
  | FrameColumn
  | Comparison
  | Fit
  | Diff
  | string
  | null
  | undefined
  | Showable[];

const FRAME_ROWS = 100;

function toCell(value: unknown): Cell {
  if (typeof value === "number")
    return Number.isFinite(value) ? value : Number.isNaN(value) ? null : `${value}`;
  if (typeof value === "boolean") return value;
  return value === null || value === undefined ? null : String(value);
}

/** The index is shown when it holds names, as after `describe()`. A series is a frame of one column. */
function frameBlock({ columns, index, values }: DataFrame | FrameColumn): Block {
  const named = index.some((label) => typeof label === "string");
  const rows = values.slice(0, FRAME_ROWS).map((row, i) => [named ? [index[i]] : [], row].flat().map(toCell));
  return { kind: "frame", table: { columns: named ? ["", ...columns] : columns, rows }, rows: values.length };
}

function toBlocks(thing: Showable): Block[] {
  if (thing === null || thing === undefined || thing === "") return [];
  if (Array.isArray(thing)) return thing.flatMap(toBlocks);
  if (typeof thing !== "object") return [{ kind: "text", text: String(thing) }];
  if ("dtypes" in thing) return [frameBlock(thing)];
  if ("headline" in thing) return [{ kind: "comparison", comparison: thing }];
  if ("allowance" in thing) return [plotFit(thing)];
  if ("readings" in thing) return toBlocks([thing.summary, ...thing.notes, plotDiff(thing)]);
  if ("kind" in thing && (thing.kind === "figure" || thing.kind === "table")) return [thing];
  if (isPlotly(thing)) return [fromPlotly(thing)];
  const other: unknown = thing;
  const cure =
    other instanceof Promise ? "This is a promise: await it." : "Use console.log for other values.";
  throw new TypeError(
    `show() takes figures, plotly's { data, layout }, tables, data frames, comparisons and strings. ${cure}`,
  );
}

/** Whether a cell's last expression is for `show`. Any value may come here, so this asks more than `show` does. */
export function isDrawable(value: unknown): value is Showable {
  if (Array.isArray(value)) return value.length > 0 && value.every(isDrawable);
  if (!isObject(value)) return false;
  const has = (...keys: string[]) => keys.every((key) => key in value);
  return (
    has("dtypes", "index", "iloc") ||
    has("allowance", "parameters", "rows") ||
    has("answer", "summary", "readings") ||
    has("headline", "verdict", "pairs") ||
    ((value.kind === "figure" || value.kind === "table") && has("caption", "warnings", "table")) ||
    (isPlotly(value) && (has("layout") || value.data.some((trace) => Array.isArray(Object(trace).y))))
  );
}

/**
 * Shows figures, plotly's `{ data, layout }`, tables, data frames (their first 100 rows), comparisons and
 * sentences under the cell. Strings are plain text. Outside a notebook it prints them as text.
 *
 * The report leaves out a section, or a whole notebook, whose cells show only `null`, `[]` or empty figures.
 */
export function show(...things: Showable[]): void {
  const blocks = toBlocks(things);
  if (inReport()) tellReport({ blocks });
  else if (!inKernel()) for (const block of blocks) console.log(plainText(block));
  else if (blocks.length === 0) publish({ "text/plain": "Nothing to show for this study." });
  else for (const output of blocks.flatMap(blockOutputs)) publish(output);
}
