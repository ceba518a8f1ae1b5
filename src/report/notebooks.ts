/** Executed notebooks as sections of the report. */

import MarkdownIt from "markdown-it";
import { isBlank } from "../html/blocks";
import { type Content, Html, html } from "../html/template";
import type { ExecutedCell, ExecutedNotebook, Output } from "../notebook/execute";
import { renderCodeCell } from "./cells";
import type { Heading, Section } from "./page";

const markdown = new MarkdownIt();

function saysSomething(output: Output): boolean {
  return output.kind === "shown" ? !output.blocks.every(isBlank) : output.kind !== "stderr";
}

function hasContent(cells: ExecutedCell[]): boolean {
  return cells.some(({ failed, hidden, outputs }) => failed || (!hidden && outputs.some(saysSomething)));
}

/** True when cells called `show`, and had nothing for it. Prose alone, or a set-up cell, is not that. */
function cameUpEmpty(cells: ExecutedCell[]): boolean {
  return !hasContent(cells) && cells.some(({ outputs }) => outputs.some(({ kind }) => kind === "shown"));
}

/** The cells before the first `##` heading, then those from each such heading on. */
function splitAtHeadings(cells: ExecutedCell[]): ExecutedCell[][] {
  const parts: ExecutedCell[][] = [[]];
  for (const cell of cells) {
    if (cell.kind === "markdown" && /^\s*## /.test(cell.source)) parts.push([]);
    parts.at(-1)?.push(cell);
  }
  return parts;
}

/** The page has the one `h1`, so each heading moves down a level. `name` gives a heading its id. */
function renderProse(source: string, name: (level: number, title: string) => string): Html {
  const tokens = markdown.parse(source, {});
  for (const [i, token] of tokens.entries()) {
    if (!token.type.startsWith("heading_")) continue;
    const level = Number(token.tag.slice(1));
    token.tag = `h${Math.min(level + 1, 6)}`;
    if (token.nesting !== 1) continue;
    const title = (tokens[i + 1]?.children ?? []).map(({ content }) => content).join("");
    token.attrSet("id", name(level, title));
  }
  return new Html(markdown.renderer.render(tokens, markdown.options, {}));
}

/** Null for a notebook that has nothing to say about this study. */
export function notebookSection(notebook: ExecutedNotebook, index: number): Section | null {
  if (cameUpEmpty(notebook.cells)) return null;
  const id = `notebook-${index + 1}`;
  const [opening = [], ...parts] = splitAtHeadings(notebook.cells);
  const children: Heading[] = [];
  let title: string | undefined;
  let headings = 0;
  const nameHeading = (level: number, text: string): string => {
    const headingId = `${id}-${++headings}`;
    if (level === 1 && title === undefined) title = text;
    else if (level <= 2) children.push({ id: headingId, title: text });
    return headingId;
  };
  const cells: Content = [opening, ...parts.filter((part) => !cameUpEmpty(part))]
    .flat()
    .filter(({ hidden, failed }) => failed || !hidden)
    .map((cell) => (cell.kind === "markdown" ? renderProse(cell.source, nameHeading) : renderCodeCell(cell)));
  const body = html`<section id="${id}">${title === undefined && html`<h2>${notebook.name}</h2>`}${cells}</section>`;
  return { id, title: title ?? notebook.name, children, body };
}
