import highlighter from "highlight.js/lib/core";
import typescript from "highlight.js/lib/languages/typescript";
import MarkdownIt from "markdown-it";
import { isBlank, renderBlock } from "../html/blocks";
import { type Content, Html, html } from "../html/template";
import type { MimeBundle } from "../notebook/display";
import type { ExecutedCell, Output } from "../notebook/execute";
import { whole } from "../stats/words/numbers";

highlighter.registerLanguage("typescript", typescript);

/** Characters of one stream that the report keeps: half from its start, half from its end. */
const STREAM_LIMIT = 20_000;

function shorten(text: string): string {
  if (text.length <= STREAM_LIMIT) return text.trimEnd();
  const cut = `\n… ${whole(text.length - STREAM_LIMIT)} characters left out …\n`;
  return text.slice(0, STREAM_LIMIT / 2) + cut + text.slice(-STREAM_LIMIT / 2).trimEnd();
}

/** What a cell gave to tslab's own `display`. HTML that the notebook's author wrote stays HTML. */
function renderBundle(data: MimeBundle): Content {
  const [type, value] = Object.entries(data)[0] ?? [];
  if (type === undefined || typeof value !== "string") return null;
  if (type === "text/html") return html`<div>${new Html(value)}</div>`;
  if (type === "text/markdown") return new Html(new MarkdownIt().render(value));
  if (type.startsWith("image/")) {
    const base64 = type === "image/svg+xml" ? Buffer.from(value).toString("base64") : value;
    return html`<img alt="An image made by the notebook" src="data:${type};base64,${base64}">`;
  }
  return html`<pre>${type.startsWith("text/") ? shorten(value) : `(${type})`}</pre>`;
}

function renderOutput(output: Output, failed: boolean): Content {
  if (output.kind === "shown") return output.blocks.filter((block) => !isBlank(block)).map(renderBlock);
  if (output.kind === "display") return renderBundle(output.data);
  const style = failed && output.kind === "stderr" ? "trouble" : output.kind;
  return html`<pre class="${style}">${shorten(output.text)}</pre>`;
}

/** The outputs, then the code folded. A failed cell shows its code. */
export function renderCodeCell({ source, outputs, failed }: ExecutedCell): Content {
  const code = html`<pre><code>${new Html(highlighter.highlight(source, { language: "typescript" }).value)}</code></pre>`;
  const rendered = outputs.map((output) => renderOutput(output, failed));
  if (!failed) return html`${rendered}<details class="code"><summary>Code</summary>${code}</details>`;
  return html`<p class="trouble"><b>This cell failed</b>, and the rest of the notebook was not run.</p>${code}${rendered}`;
}
