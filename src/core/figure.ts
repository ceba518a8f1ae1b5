import type { Data, Layout } from "plotly.js-dist";

/** One value of a table. A missing or non-finite number is `null`. */
export type Cell = string | number | boolean | null;

/** Rows of values under named columns. Its strings are plain text, never markup. */
export interface Table {
  columns: string[];
  rows: Cell[][];
}

/** The words around a figure or a table. All are plain text: whoever draws them escapes them. */
interface Captioned {
  title: string;
  /** What is shown and how it was measured. With nothing to show, what the study lacks. */
  caption: string;
  /** Reasons to distrust what is shown, drawn on it. */
  warnings: string[];
}

/** A chart as plain JSON. Pass it to `show`, after changing `data` or `layout` if you like. */
export interface Figure extends Captioned {
  kind: "figure";
  /** Plotly traces, with names already escaped for plotly. Empty when there is nothing to draw. */
  data: Data[];
  /** Plotly layout. It has a height and no width or title. */
  layout: Partial<Layout>;
  /** The numbers drawn, offered as a CSV download. */
  table: Table;
}

/** A table to be read in full, with wrapping text. Pass it to `show`. It may have no rows. */
export interface TextTable extends Captioned {
  kind: "table";
  table: Table;
}

/** A table's row by its columns' names. A value left undefined is missing. */
export type Row = Record<string, Cell | undefined>;

/** The first row names the columns. */
export function tableOf(rows: Row[], cell = (value: Cell | undefined): Cell => value ?? null): Table {
  const columns = Object.keys(rows[0] ?? {});
  return { columns, rows: rows.map((row) => columns.map((column) => cell(row[column]))) };
}
