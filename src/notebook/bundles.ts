/** Blocks as outputs for a Jupyter front end. None carries plotly itself, which is nearly 5 MB. */

import { randomUUID } from "node:crypto";
import type { Figure, Table } from "../core/figure";
import { type Block, plotConfig, renderBlock, renderCaption, renderPlot, renderTitle } from "../html/blocks";
import { formatCell } from "../html/table";
import { asset, type Html, html, scriptJson } from "../html/template";
import { formatComparison } from "../verdict/text";
import type { MimeBundle } from "./display";
import { PLOTLY_RESOURCE } from "./kernel/spec";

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
function styled(content: Html): string {
  return html`<style>${asset("blocks.css")}</style><div class="ys">${content}</div>`.markup;
}

/** VS Code and others draw plotly's MIME type; JupyterLab takes the HTML, and fetches plotly once. */
function plotOutput(figure: Figure): MimeBundle {
  const id = `ys-${randomUUID()}`;
  const call = html`drawInJupyter(${scriptJson(id)}, ${scriptJson(PLOTLY_RESOURCE)});`;
  const script = html`<script>{${asset("draw.js")}${asset("jupyter.js")}${call}}</script>`;
  const { data, layout } = figure;
  return {
    "application/vnd.plotly.v1+json": { data, layout, config: plotConfig(figure) },
    "text/html": html`<div id="${id}" style="max-width:900px">${renderPlot(figure)}</div>${script}`.markup,
    "text/plain": "(a plot)",
  };
}

/** A figure's words are outputs of their own, so that they show whichever way the plot is drawn. */
export function blockOutputs(block: Block): MimeBundle[] {
  if (block.kind !== "figure" || block.data.length === 0) {
    return [{ "text/html": styled(renderBlock(block)), "text/plain": plainText(block) }];
  }
  return [
    { "text/html": styled(renderTitle(block)), "text/plain": [block.title, ...block.warnings].join("\n") },
    plotOutput(block),
    { "text/html": styled(renderCaption(block)), "text/plain": block.caption },
  ];
}
