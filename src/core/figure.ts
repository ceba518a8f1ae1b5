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
  /** Columns to draw first. In `table`, released columns keep their places and later ones follow. */
  leading?: string[];
  table: Table;
}

/** The table with its columns in the order that it is drawn in. */
export function asDrawn({ table: { columns, rows }, leading = [] }: TextTable): Table {
  const order = [...new Set([...leading.map((name) => columns.indexOf(name)), ...columns.keys()])].filter(
    (at) => at >= 0,
  );
  return {
    columns: order.map((at) => columns[at] ?? ""),
    rows: rows.map((row) => order.map((at) => row[at] ?? null)),
  };
}
