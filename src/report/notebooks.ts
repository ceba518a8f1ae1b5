/** Executed notebooks as sections of the report. */

import { packagePath } from "../core/paths";
import { type Block, isBlank } from "../html/blocks";
import { type Content, html } from "../html/template";
import type { ExecutedCell, ExecutedNotebook, Output } from "../notebook/execute";
import { listNotebooks, readNotebook } from "../notebook/files";
import { count } from "../stats/words/numbers";
import { renderCodeCell } from "./cells";
import type { Heading, Section } from "./page";
import { renderProse } from "./prose";

const isShown = ({ tags, failed }: ExecutedCell): boolean => failed || !tags.includes("remove-cell");

function saysSomething(output: Output): boolean {
  return output.kind === "shown" ? !output.blocks.every(isBlank) : output.kind !== "stderr";
}

/** True when cells called `show`, and had nothing for it. Prose alone, or a set-up cell, is not that. */
function cameUpEmpty(cells: ExecutedCell[]): boolean {
  const hasContent = cells.some((cell) => cell.failed || (isShown(cell) && cell.outputs.some(saysSomething)));
  return !hasContent && cells.some(({ outputs }) => outputs.some(({ kind }) => kind === "shown"));
}

/** The study did not set out to answer the notebook's question. */
function hasNoAnswer(cells: ExecutedCell[]): boolean {
  const answers = cells.filter(({ tags, failed }) => failed || tags.includes("answer"));
  return cameUpEmpty(answers) || cameUpEmpty(cells);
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

/** The cell without the warnings that the page has `given`, to which it adds its own. A ranking puts its arms before one. */
function withNewWarnings(cell: ExecutedCell, given: Set<string>): ExecutedCell {
  const isNew = (warning: string) =>
    !given.has(warning) && ![...given].some((old) => warning.endsWith(`: ${old}`));
  const trim = (block: Block): Block => {
    if (!("warnings" in block)) return block;
    const warnings = block.warnings.filter(isNew);
    for (const warning of warnings) given.add(warning);
    return { ...block, warnings };
  };
  const outputs = cell.outputs.map((output) =>
    output.kind === "shown" ? { ...output, blocks: output.blocks.map(trim) } : output,
  );
  return isShown(cell) ? { ...cell, outputs } : cell;
}

function notebookSection(notebook: ExecutedNotebook, id: string, folder: string, shipped: Set<string>) {
  const { name, cells } = notebook;
  const macros = {};
  const children: Heading[] = [];
  let title: string | undefined;
  let headings = 0;
  const nameHeading = (level: number, text: string): string => {
    const headingId = `${id}-${++headings}`;
    if (level === 1 && title === undefined) title = text;
    else if (level <= 2) children.push({ id: headingId, title: text });
    return headingId;
  };
  const prose = (source: string, { attachments }: ExecutedCell) =>
    renderProse(source, { folder, attachments, macros, name: nameHeading });
  const renderCell = (cell: ExecutedCell) =>
    cell.kind === "markdown" ? prose(cell.source, cell) : renderCodeCell(cell, folder);
  // A user's cells stay when they stand among the package's, or show something.
  const ownCells = (part: ExecutedCell[], what: string): Content => {
    const own = part.filter((cell) => isShown(cell) && !shipped.has(cell.source));
    const isAmongOurs = part.some(({ kind, source }) => kind === "markdown" && shipped.has(source));
    const stay = own.some(({ outputs }) => isAmongOurs || outputs.some(saysSomething));
    const summary = `This ${what} has no answer for this study, and is left out but for your ${count(own.length, "cell")}`;
    return stay && html`<details><summary>${summary}</summary>${own.map(renderCell)}</details>`;
  };
  const renderPart = (part: ExecutedCell[], place: number): Content => {
    const [first, ...rest] = part.filter(isShown);
    if (!first || (place > 0 && cameUpEmpty(part))) return ownCells(part, "part");
    const mayFold = place > 0 && first.kind === "markdown" && first.tags.includes("hide-cell");
    if (!mayFold || part.some(({ failed }) => failed)) return [first, ...rest].map(renderCell);
    const [heading = "", ...lines] = first.source.trim().split("\n");
    const warnings = rest
      .flatMap(({ outputs }) => outputs)
      .flatMap((output) => (output.kind === "shown" ? output.blocks : []))
      .flatMap((block) => ("warnings" in block ? block.warnings : []));
    return html`<details class="part"><summary>${prose(heading, first)}${warnings.length > 0 && html` <span class="ys-note">with a warning</span>`}</summary>
      ${prose(lines.join("\n"), first)}${rest.map(renderCell)}</details>`;
  };
  const parts = hasNoAnswer(cells) ? ownCells(cells, "notebook") : splitAtHeadings(cells).map(renderPart);
  if (!parts) return [];
  const body = html`<section id="${id}">${title === undefined && html`<h2>${name}</h2>`}${parts}</section>`;
  return [{ id, title: title ?? name, children, body }];
}

/** The notebooks that have something to say about this study. `warnings` are those that the page has given above them. */
export function notebookSections(all: ExecutedNotebook[], folder: string, warnings: string[]): Section[] {
  const given = new Set(warnings);
  const packaged = listNotebooks(packagePath("notebooks")).flatMap((file) => readNotebook(file).cells);
  const shipped = new Set(packaged.map(({ source }) => source));
  const leads = ({ cells }: ExecutedNotebook) => Number(cells.some(({ tags }) => tags.includes("first")));
  return all
    .toSorted((a, b) => leads(b) - leads(a))
    .flatMap((notebook) => {
      const told = hasNoAnswer(notebook.cells) ? new Set(given) : given;
      const cells = notebook.cells.map((cell) => withNewWarnings(cell, told));
      const id = `notebook-${all.indexOf(notebook) + 1}`;
      return notebookSection({ ...notebook, cells }, id, folder, shipped);
    });
}
