import highlighter from "highlight.js/lib/core";
import typescript from "highlight.js/lib/languages/typescript";
import { type Block, isBlank, renderBlock } from "../html/blocks";
import { type Content, Html, html } from "../html/template";
import type { MimeBundle } from "../notebook/display";
import type { ExecutedCell, Output } from "../notebook/execute";
import { count, whole } from "../stats/words/numbers";
import { renderProse } from "./prose";

highlighter.registerLanguage("typescript", typescript);

/** Characters of one stream that the report keeps: half from its start, half from its end. */
const STREAM_LIMIT = 20_000;

function shorten(text: string): string {
  if (text.length <= STREAM_LIMIT) return text.trimEnd();
  const cut = `\n… ${whole(text.length - STREAM_LIMIT)} characters left out …\n`;
  return text.slice(0, STREAM_LIMIT / 2) + cut + text.slice(-STREAM_LIMIT / 2).trimEnd();
}

/** What a cell gave to tslab's own `display`. HTML that the notebook's author wrote stays HTML. */
function renderBundle(data: MimeBundle, folder: string): Content {
  const [type, value] = Object.entries(data)[0] ?? [];
  if (type === undefined || typeof value !== "string") return null;
  if (type === "text/html") return html`<div>${new Html(value)}</div>`;
  if (type === "text/markdown") return renderProse(value, { folder });
  if (type.startsWith("image/")) {
    const base64 = type === "image/svg+xml" ? Buffer.from(value).toString("base64") : value;
    return html`<img alt="An image made by the notebook" src="data:${type};base64,${base64}">`;
  }
  return html`<pre>${type.startsWith("text/") ? shorten(value) : `(${type})`}</pre>`;
}

function fold(summary: string, content: Content): Html {
  return html`<details><summary>${summary}</summary>${content}</details>`;
}

function renderShown(block: Block): Html {
  const rendered = renderBlock(block);
  if (block.kind !== "frame") return rendered;
  const { columns } = block.table;
  const names = `${columns.slice(0, 3).join(", ")}${columns.length > 3 ? ", …" : ""}`;
  return fold(`Table of ${count(block.rows, "row")}: ${names}`, rendered);
}

/** A cell's outputs, then its code folded. A failed cell shows its code. */
export function renderCodeCell({ source, outputs, failed, tags }: ExecutedCell, folder: string): Content {
  const code = html`<pre><code>${new Html(highlighter.highlight(source, { language: "typescript" }).value)}</code></pre>`;
  const items = outputs.flatMap((output): (Block | Exclude<Output, { kind: "shown" }>)[] =>
    output.kind === "shown" ? output.blocks.filter((block) => !isBlank(block)) : [output],
  );
  const rendered = items.map((item) => {
    if (item.kind === "display") return renderBundle(item.data, folder);
    if (item.kind === "text" && tags.includes("answer")) return html`<p class="finding">${item.text}</p>`;
    if (item.kind !== "stdout" && item.kind !== "stderr") return renderShown(item as Block);
    return html`<pre class="${failed && item.kind === "stderr" ? "trouble" : item.kind}">${shorten(item.text)}</pre>`;
  });
  if (failed)
    return html`<p class="trouble"><b>This cell failed</b>, and the rest of the notebook was not run.</p>${code}${rendered}`;
  const figures = items.flatMap(({ kind }, place) => (kind === "figure" ? place : []));
  const rest = tags.includes("hide-rest") && figures[1] ? rendered.splice(figures[1]) : [];
  return html`${rendered}${rest.length > 0 && fold(count(figures.length - 1, "more figure"), rest)}
    <details class="code"><summary>Code</summary>${code}</details>`;
}
