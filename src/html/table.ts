import { unparse } from "papaparse";
import type { Cell, Table } from "../core/figure";
import { type Html, html } from "./template";

/** Text that a spreadsheet would run as a formula. A signed number written as text is left alone. */
const FORMULA = /^(?![+-]\d+(\.\d+)?%?$)[=+\-@\t\r]/;

export function toCsv({ columns, rows }: Table): string {
  return `${unparse([columns, ...rows], { escapeFormulae: FORMULA, newline: "\n" })}\n`;
}

/** A title as a file's name, without an extension. */
export function fileName(title: string): string {
  const words = title.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["data"];
  return words.join("-").slice(0, 80);
}

/** The byte-order mark makes spreadsheets read names as UTF-8. */
export function csvLink(title: string, table: Table): Html {
  const csv = toCsv(table);
  const marked = /\P{ASCII}/u.test(csv) ? `\uFEFF${csv}` : csv;
  return downloadLink(`${fileName(title)}.csv`, "text/csv", marked, "Data (CSV)");
}

/** A download that needs no script. */
export function downloadLink(name: string, type: string, content: string, label: string): Html {
  const text = Buffer.from(content).toString(); // Replaces lone surrogates, which no URL can hold.
  const url = `data:${type};charset=utf-8,${encodeURI(text).replaceAll("#", "%23")}`;
  return html`<a class="ys-csv" download="${name}" href="${url}">${label}</a>`;
}

export function formatCell(cell: Cell): string {
  if (cell === null) return "–";
  if (typeof cell === "boolean") return cell ? "yes" : "no";
  if (typeof cell === "string") return cell;
  if (cell !== 0 && Math.abs(cell) < 1e-4) return cell.toExponential(2);
  if (Number.isInteger(cell) && Math.abs(cell) < 1e4) return String(cell);
  const digits = Math.abs(cell) < 1e4 ? { maximumSignificantDigits: 5 } : { maximumFractionDigits: 0 };
  return cell.toLocaleString("en-US", digits);
}

/** Gives a column's numbers the same separators and decimals, where they are near enough in size for that. */
function columnFormat(cells: Cell[]): (cell: Cell) => string {
  const sizes = cells.flatMap((cell) => (typeof cell === "number" && cell ? Math.abs(cell) : []));
  const largest = sizes.reduce((a, b) => Math.max(a, b), 0);
  const isWide = largest < 0.01 || sizes.some((size) => size < largest / 1000);
  if (sizes.every(Number.isInteger) ? largest < 1e4 : isWide) return formatCell;
  const decimals = Math.max(0, 4 - Math.floor(Math.log10(largest)));
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return (cell) => (typeof cell === "number" ? cell.toLocaleString("en-US", digits) : formatCell(cell));
}

function columnClass(cells: Cell[]): string {
  if (cells.every((cell) => cell === null || typeof cell === "number")) return "ys-number";
  return cells.some((cell) => String(cell).length > 28) ? "ys-prose" : "ys-name";
}

export function renderTable(table: Table): Html {
  const columns = table.columns.map((_, column) => table.rows.map((row) => row[column] ?? null));
  const [classes, formats] = [columns.map(columnClass), columns.map(columnFormat)];
  const wrappable = (name: string): Html[] => name.split(/(?<=_)/).map((part) => html`${part}<wbr>`);
  const heads = table.columns.map(
    (name, i) => html`<th scope="col" class="${classes[i]}">${wrappable(name)}</th>`,
  );
  // On a phone, a table with sentences becomes a list in which each cell carries its column's name.
  const wordy = classes.includes("ys-prose");
  const renderCell = (cell: Cell, i: number): Html =>
    html`<td class="${classes[i]}"${wordy && html` data-column="${table.columns[i]}"`}>${formats[i]?.(cell)}</td>`;
  const rows = table.rows.map((row) => html`<tr>${row.map(renderCell)}</tr>`);
  return html`<div class="ys-scroll" tabindex="0"><table class="ys-table${wordy && " ys-wordy"}">
    <thead><tr>${heads}</tr></thead><tbody>${rows}</tbody></table></div>`;
}
