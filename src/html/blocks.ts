import type { Figure, Table, TextTable } from "../core/figure";
import { escapeLabel } from "../plots/text";
import type { Comparison } from "../stats/types";
import { count } from "../stats/words/numbers";
import { csvLink, fileName, renderTable } from "./table";
import { type Content, type Html, html, scriptJson } from "./template";
import { renderVerdict, renderWarnings } from "./verdict";

/** One thing shown, as plain JSON: it travels from the kernel to the report in this form. */
export type Block =
  | Figure
  | TextTable
  | { kind: "comparison"; comparison: Comparison }
  | { kind: "text"; text: string }
  /** `table` holds a data frame's first rows, of `rows` in all. */
  | { kind: "frame"; table: Table; rows: number };

/** True for a figure or table that only says what the study lacks. */
export function isBlank(block: Block): boolean {
  if (block.kind === "figure") return block.data.length === 0 && block.warnings.length === 0;
  if (block.kind === "table") return block.table.rows.length === 0 && block.warnings.length === 0;
  return block.kind === "frame" && block.rows === 0;
}

/** Plotly's settings for a figure. Its button that uploads a chart is on by default. */
export function plotConfig({ title }: Figure) {
  const toImageButtonOptions = { filename: fileName(title), scale: 3 };
  return {
    displaylogo: false,
    showSendToCloud: false,
    modeBarButtonsToRemove: ["lasso2d", "select2d"],
    toImageButtonOptions,
  };
}

/** The place for a plot and its data; `assets/draw.js` fills it. Plotly does not wrap the title of a download. */
export function renderPlot(figure: Figure): Html {
  const { data, layout } = figure;
  const title = (figure.title.match(/.{1,80}(\s|$)|.{80}/gu) ?? []).map(escapeLabel).join("<br>");
  const config = plotConfig(figure);
  config.modeBarButtonsToRemove.push("toImage");
  return html`<div class="ys-plot" role="group" aria-label="${figure.title}" data-name="${fileName(figure.title)}" style="min-height:${layout.height ?? 400}px"><script type="application/json">${scriptJson({ data, layout, config, title })}</script></div>`;
}

export function renderTitle({ title, warnings }: Figure | TextTable): Html {
  return html`${title && html`<p class="ys-title">${title}</p>`}${renderWarnings(warnings)}`;
}

export function renderCaption({ title, caption, table }: Figure | TextTable): Html {
  return html`<figcaption class="ys-caption">${caption} ${table.rows.length > 0 && csvLink(title, table)}</figcaption>`;
}

function captioned(block: Figure | TextTable, body: Content): Html {
  return html`<figure class="ys-${block.kind}-block">${renderTitle(block)}${body}${renderCaption(block)}</figure>`;
}

function renderFrame(table: Table, rows: number): Html {
  const cut = rows > table.rows.length && `The first ${table.rows.length} of `;
  return html`<figure class="ys-table-block">${renderTable(table)}<figcaption class="ys-caption">${cut}${count(rows, "row")}.</figcaption></figure>`;
}

export function renderBlock(block: Block): Html {
  switch (block.kind) {
    case "figure":
      return captioned(block, block.data.length > 0 && renderPlot(block));
    case "table":
      return captioned(block, block.table.rows.length > 0 && renderTable(block.table));
    case "frame":
      return renderFrame(block.table, block.rows);
    case "comparison":
      return renderVerdict(block.comparison);
    case "text":
      return html`<p>${block.text}</p>`;
  }
}
