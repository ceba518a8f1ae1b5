/** A notebook's Markdown as HTML that needs no network: its formulas are typeset, and its images are in the page. */

import { readFileSync } from "node:fs";
import { dirname, extname, join, resolve } from "node:path";
import mathPlugin from "@vscode/markdown-it-katex";
import katex from "katex";
import MarkdownIt from "markdown-it";
import { readIfPresent } from "../files/read";
import { Html, html } from "../html/template";
import type { Attachments } from "../notebook/files";

export interface ProseOptions {
  /** Where relative paths start. */
  folder: string;
  attachments?: Attachments;
  /** What the notebook's formulas have defined so far. They add to it. */
  macros?: Record<string, string>;
  /** Gives a heading its id. */
  name?(level: number, title: string): string;
}

const IMAGE_TYPES: Record<string, string> = {
  ...{ ".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif" },
  ...{ ".svg": "image/svg+xml", ".webp": "image/webp", ".avif": "image/avif" },
};

/** The image as a `data:` URL, or why it cannot be one. */
function embed(address: string, { folder, attachments = {} }: ProseOptions): { url?: string; lack?: string } {
  if (address.startsWith("data:image/")) return { url: address };
  const path = markdown.normalizeLinkText(address);
  if (path.startsWith("attachment:")) {
    const [type, data] = Object.entries(attachments[path.slice("attachment:".length)] ?? {})[0] ?? [];
    if (!type) return { lack: "the cell has no such attachment" };
    return { url: `data:${type};base64,${[data].flat().join("")}` };
  }
  if (/^(\w+:)?\/\//.test(path)) return { lack: "the report fetches nothing; save it beside the notebook" };
  const type = IMAGE_TYPES[extname(path).toLowerCase()];
  if (!type) return { lack: `it is none of ${Object.keys(IMAGE_TYPES).join(", ")}` };
  const bytes = readIfPresent(resolve(folder, path));
  if (!bytes) return { lack: "there is no such file to read" };
  return { url: `data:${type};base64,${bytes.toString("base64")}` };
}

const markdown = new MarkdownIt().use(mathPlugin as never, { enableBareBlocks: true });

/** Jupyter's MathJax knows these, and KaTeX does not. A reference shows its label's name. */
const MACROS = {
  "\\label": "\\@firstoftwo{}{#1}",
  "\\ref": "\\mathrm{#1}",
  "\\eqref": "(\\ref{#1})",
  "\\DeclareMathOperator": "\\gdef#1{\\operatorname{#2}}",
};

const AS_MATHJAX = { globalGroup: true, strict: false, throwOnError: false };

for (const rule of ["math_inline", "math_inline_block", "math_inline_bare_block", "math_block"]) {
  markdown.renderer.rules[rule] = (tokens, index, _options, env) => {
    // As in MathJax, a definition may replace a command, and lasts beyond its formula.
    const tex = String(tokens[index]?.content).replace(
      /\\(?:re)?newcommand\*?\s*(\{\\\w+\}|\\\w+)/g,
      "\\providecommand$1{}\\renewcommand$1",
    );
    const { macros } = env as unknown as ProseOptions;
    const displayMode = rule !== "math_inline" || /\\begin\{(align|equation|gather|CD)/.test(tex);
    return katex.renderToString(tex, { ...AS_MATHJAX, displayMode, macros });
  };
}

/** Code, which stays as it is, or an HTML comment. */
const CODE_OR_COMMENT = /(`+|~{3,})[\s\S]*?\1|<!--[\s\S]*?-->/g;
const ATTRIBUTE = /\s(src|alt|width)\s*=\s*(?:(["'])(.*?)\2|([^\s>]+))/gi;

// Markdown cannot size an image, so notebooks do that with a tag. All other HTML stays text.
markdown.inline.ruler.before("autolink", "img_tag", (state, silent) => {
  const [tag] = (state.src[state.pos] === "<" && /^<img\s[^<>]*>/i.exec(state.src.slice(state.pos))) || [];
  if (!tag) return false;
  if (!silent) {
    const token = state.push("image", "img", 0);
    for (const [, name = "", , quoted, bare] of tag.matchAll(ATTRIBUTE))
      token.attrSet(name.toLowerCase(), markdown.utils.unescapeAll(quoted ?? bare ?? ""));
  }
  state.pos += tag.length;
  return true;
});

markdown.renderer.rules.image = (tokens, index, _options, env) => {
  const token = tokens[index];
  const [address, width] = [String(token?.attrGet("src") ?? ""), token?.attrGet("width")];
  const { url, lack } = embed(address, env as unknown as ProseOptions);
  if (!url) return html`<span class="ys-note">(The image ${address} is left out: ${lack})</span>`.markup;
  const alt = token?.content || token?.attrGet("alt");
  return html`<img src="${url}" alt="${alt}"${width && html` width="${width}"`}>`.markup;
};

/** The page has the one `h1`, so each heading moves down a level. */
export function renderProse(source: string, options: ProseOptions): Html {
  const uncommented = source.replace(CODE_OR_COMMENT, (found, fence) => (fence ? found : ""));
  const tokens = markdown.parse(uncommented, {});
  for (const [i, token] of tokens.entries()) {
    if (!token.type.startsWith("heading_")) continue;
    const level = Number(token.tag.slice(1));
    token.tag = `h${Math.min(level + 1, 6)}`;
    const title = (tokens[i + 1]?.children ?? []).map(({ content }) => content).join("");
    if (token.nesting === 1 && options.name) token.attrSet("id", options.name(level, title));
  }
  const macros = Object.assign(options.macros ?? {}, MACROS);
  return new Html(markdown.renderer.render(tokens, markdown.options, { ...options, macros }));
}

/** KaTeX's style sheet with its fonts inside, if `body` has a formula. */
export function mathStyle(body: Html): Html | false {
  if (!body.markup.includes('class="katex')) return false;
  const sheet = require.resolve("katex/dist/katex.min.css");
  const font = (_: string, file: string) =>
    `src:url(data:font/woff2;base64,${readFileSync(join(dirname(sheet), file), "base64")})`;
  return new Html(readFileSync(sheet, "utf8").replace(/src:url\((fonts\/[\w-]+\.woff2)\)[^;}]*/g, font));
}
