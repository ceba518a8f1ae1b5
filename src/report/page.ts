import { packageVersion } from "../core/paths";
import { asset, type Content, Html, html, plotlySource } from "../html/template";
import { mathStyle } from "./prose";

/** An entry of the table of contents. */
export interface Heading {
  id: string;
  title: string;
  children?: Heading[];
}

export interface Section extends Heading {
  body: Html;
}

/** The page can fetch nothing, whatever a notebook put in it: opening it tells nobody. */
const OFFLINE_POLICY =
  "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; img-src data: blob:; font-src data:";

export function renderContents(headings: Heading[]): Html {
  const list = (entries: Heading[]): Content =>
    entries.length > 0 &&
    html`<ul>${entries.map(({ id, title, children = [] }) => html`<li><a href="#${id}">${title}</a>${list(children)}</li>`)}</ul>`;
  return html`<nav aria-label="Contents"><p>Contents</p>${list(headings)}</nav>`;
}

/** One file that needs nothing else. Scripts come last, so that the answer shows first; esbuild has escaped `</script`. */
export function renderPage(title: string, subtitle: string, body: Html): string {
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${OFFLINE_POLICY}">
<title>${title} · Yardstick</title>
<link rel="icon" href="data:,">
<style>${asset("blocks.css")}${asset("page.css")}${asset("highlight.js/styles/github.min.css")}${mathStyle(body)}</style>
</head>
<body><div class="ys">
<header id="answer"><h1>${title}</h1><p>${subtitle}</p></header>
<noscript><p class="trouble">The plots need JavaScript: open this file in a browser. All text and data are here.</p></noscript>
<main>${body}</main>
<footer class="ys-note">Written by Yardstick ${packageVersion()} on ${new Date().toISOString().slice(0, 10)}.</footer>
</div>
<script>${new Html(plotlySource())}</script><script>${asset("draw.js")}${asset("page.js")}</script>
</body>
</html>
`.markup;
}
