import type { Cell, Figure, TextTable } from "../core/figure";
import type { Diff } from "../diff/decision";
import { plotDiff } from "../diff/plot";
import type { Block } from "../html/blocks";
import { type Fit, plotFit } from "../plots/fit";
import { fromPlotly, isPlotly, type PlotlyFigure } from "../plots/frame-plotly";
import type { Comparison } from "../stats/types";
import { blockOutputs, plainText } from "./bundles";
import { inKernel, inReport, publish, tellReport } from "./display";
import type { DataFrame, FrameColumn } from "./frames";

type Drawable = Figure | PlotlyFigure | TextTable | DataFrame | FrameColumn | Comparison | Fit | Diff;
export type Showable = Drawable | string | null | undefined | Showable[];

const FRAME_ROWS = 100;

function toCell(value: unknown): Cell {
  if (value === null || value === undefined || Number.isNaN(value)) return null;
  return typeof value === "boolean" || Number.isFinite(value) ? (value as Cell) : String(value);
}

/** The index is shown when it holds names, as after `describe()`. A series is a frame of one column. */
function frameBlock({ columns, index, values }: DataFrame | FrameColumn): Block {
  const named = index.some((label) => typeof label === "string");
  const rows = values.slice(0, FRAME_ROWS).map((row, i) => [named ? [index[i]] : [], row].flat().map(toCell));
  return { kind: "frame", table: { columns: named ? ["", ...columns] : columns, rows }, rows: values.length };
}

/** The block, or a diff's blocks, for one of the library's own objects. Any value may come here. */
function ownBlocks(value: unknown): Block[] | undefined {
  const is = <T>(thing: unknown, ...keys: (keyof T)[]): thing is T =>
    keys.every((key) => key in Object(thing));
  if (is<DataFrame>(value, "dtypes", "index", "iloc")) return [frameBlock(value)];
  if (is<Comparison>(value, "headline", "verdict", "pairs"))
    return [{ kind: "comparison", comparison: value }];
  if (is<Fit>(value, "allowance", "parameters", "rows")) return [plotFit(value)];
  if (is<Diff>(value, "answer", "summary", "readings"))
    return toBlocks([value.summary, value.notes, plotDiff(value)]);
  if (is<Figure | TextTable>(value, "kind", "caption", "warnings", "table")) return [value];
}

function toBlocks(thing: Showable): Block[] {
  if (thing === null || thing === undefined || thing === "") return [];
  if (Array.isArray(thing)) return thing.flatMap(toBlocks);
  if (typeof thing !== "object") return [{ kind: "text", text: String(thing) }];
  const blocks = ownBlocks(thing) ?? (isPlotly(thing) && [fromPlotly(thing)]);
  if (blocks) return blocks;
  const cure =
    thing instanceof Promise ? "This is a promise: await it." : "Use console.log for other values.";
  throw new TypeError(
    `show() takes figures, plotly's { data, layout }, tables, data frames, comparisons and strings. ${cure}`,
  );
}

/** Whether a cell's last expression is for `show`. It takes more than a list called `data` to be plotly's. */
export function isDrawable(value: unknown): value is Showable {
  if (Array.isArray(value)) return value.length > 0 && value.every(isDrawable);
  if (ownBlocks(value)) return true;
  return isPlotly(value) && ("layout" in value || value.data.some((trace) => Array.isArray(Object(trace).y)));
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
