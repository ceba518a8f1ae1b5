import type { Figure, Table, TextTable } from "../core/figure";
import { escapeLabel } from "../plots/marks";
import type { Comparison } from "../stats/types";
import { count } from "../stats/words/numbers";
import { csvLink, fileName, renderTable } from "./table";
import { type Html, html, scriptJson } from "./template";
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
  return {
    displaylogo: false,
    showSendToCloud: false,
    modeBarButtonsToRemove: ["lasso2d", "select2d"],
    toImageButtonOptions: { filename: fileName(title), scale: 3 },
  };
}

/** The place for a plot and its data; `assets/draw.js` fills it. Plotly does not wrap the title of a download. */
export function renderPlot(figure: Figure): Html {
  const { data, layout } = figure;
  const title = (figure.title.match(/.{1,80}(\s|$)|.{80}/gu) ?? []).map(escapeLabel).join("<br>");
  const config = plotConfig(figure);
  config.modeBarButtonsToRemove.push("toImage");
  return html`<div class="ys-plot" role="group" aria-label="${figure.title}" style="min-height:${layout.height ?? 400}px"><script type="application/json">${scriptJson({ data, layout, config, title })}</script></div>`;
}

export function renderTitle({ title, warnings }: Figure | TextTable): Html {
  return html`${title && html`<p class="ys-title">${title}</p>`}${renderWarnings(warnings)}`;
}

export function renderCaption({ title, caption, table }: Figure | TextTable): Html {
  return html`<figcaption>${caption} ${table.rows.length > 0 && csvLink(title, table)}</figcaption>`;
}

export function renderBlock(block: Block): Html {
  if (block.kind === "text") return html`<p>${block.text}</p>`;
  if (block.kind === "comparison") return renderVerdict(block.comparison);
  const { rows } = block.table;
  if (block.kind === "frame") {
    const cut = block.rows > rows.length && `The first ${rows.length} of `;
    return html`<figure>${renderTable(block.table)}<figcaption>${cut}${count(block.rows, "row")}.</figcaption></figure>`;
  }
  const body =
    block.kind === "figure"
      ? block.data.length > 0 && renderPlot(block)
      : rows.length > 0 && renderTable(block.table);
  return html`<figure class="ys-${block.kind}-block">${renderTitle(block)}${body}${renderCaption(block)}</figure>`;
}
