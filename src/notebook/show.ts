/** `show`: the library's objects as blocks, and blocks as a Jupyter front end's outputs or as plain text. */

import type { Cell, Figure, Table, TextTable } from "../core/figure";
import type { Diff } from "../diff/decision";
import { plotDiff } from "../diff/plot";
import { type Block, plotConfig, renderBlock, renderCaption, renderPlot, renderTitle } from "../html/blocks";
import { formatCell } from "../html/table";
import { asset, type Html, html } from "../html/template";
import { type Fit, plotFit } from "../plots/fit";
import { fromPlotly, isPlotly, type PlotlyFigure } from "../plots/frame-plotly";
import type { Comparison } from "../stats/types";
import { formatComparison } from "../verdict/text";
import { inKernel, inReport, type MimeBundle, publish, tellReport } from "./display";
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
  const takes = "figures, plotly's { data, layout }, tables, data frames, comparisons and strings";
  const cure = thing instanceof Promise ? "This is a promise: await it" : "Use console.log for other values";
  throw new TypeError(`show() takes ${takes}. ${cure}.`);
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

function tableText({ columns, rows }: Table): string {
  const lines = [columns, ...rows.map((row) => row.map(formatCell))];
  const widths = columns.map((_, i) => lines.reduce((most, line) => Math.max(most, line[i]?.length ?? 0), 0));
  const pad = (cell: string, i: number) => cell.padEnd(widths[i] ?? 0);
  return lines.map((line) => line.map(pad).join("  ").trimEnd()).join("\n");
}

export function plainText(block: Block): string {
  if (block.kind === "text") return block.text;
  if (block.kind === "comparison") return formatComparison(block.comparison);
  if (block.kind === "frame") return tableText(block.table);
  const table = block.kind === "table" && block.table.rows.length > 0 ? [tableText(block.table)] : [];
  return [block.title, ...block.warnings, ...table, block.caption].join("\n");
}

/** Each output has its own style sheet, as any other may be cleared. */
function styled(content: Html, text: string): MimeBundle {
  const { markup } = html`<style>${asset("blocks.css")}</style><div class="ys">${content}</div>`;
  return { "text/html": markup, "text/plain": text };
}

/** VS Code and others draw plotly's MIME type. JupyterLab takes the HTML, and fetches plotly's 5 MB once. */
function plotOutput(figure: Figure): MimeBundle {
  const script = html`<script>{${asset("draw.js")}${asset("jupyter.js")}}</script>`;
  const { data, layout } = figure;
  return {
    "application/vnd.plotly.v1+json": { data, layout, config: plotConfig(figure) },
    "text/html": html`<div class="ys-new" style="max-width:900px">${renderPlot(figure)}</div>${script}`
      .markup,
    "text/plain": "(a plot)",
  };
}

/** A figure's words are outputs of their own, so that they show whichever way the plot is drawn. */
function blockOutputs(block: Block): MimeBundle[] {
  if (block.kind !== "figure" || !block.data[0]) return [styled(renderBlock(block), plainText(block))];
  const title = styled(renderTitle(block), [block.title, ...block.warnings].join("\n"));
  return [title, plotOutput(block), styled(renderCaption(block), block.caption)];
}
