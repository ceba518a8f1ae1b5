/** The one shape that every format is parsed into, before its columns are given a meaning. */

/** Sparse: only the rows that have a cell. */
export interface Column {
  name: string;
  rows: number[];
  cells: string[];
}

export interface Table {
  columns: Column[];
  /** Each row's place in the file, for messages. */
  places: number[];
  placeName: "line" | "entry";
}

export function locate(table: Table, row: number): string {
  return `${table.placeName} ${table.places[row]}`;
}

/** A cell for every row, empty where the column has none. */
export function denseCells(table: Table, column: Column): string[] {
  const cells = new Array<string>(table.places.length).fill("");
  column.rows.forEach((row, at) => {
    cells[row] = column.cells[at] ?? "";
  });
  return cells;
}

/** Builds a table from rows that each name their own fields. */
export class TableBuilder {
  private readonly columns = new Map<string, Column>();
  private readonly places: number[] = [];

  constructor(private readonly placeName: Table["placeName"]) {}

  add(place: number, fields: Iterable<readonly [name: string, cell: string]>): void {
    const row = this.places.push(place) - 1;
    for (const [name, cell] of fields) {
      const column = this.columns.get(name) ?? { name, rows: [], cells: [] };
      this.columns.set(name, column);
      column.rows.push(row);
      column.cells.push(cell);
    }
  }

  build(): Table {
    return { columns: [...this.columns.values()], places: this.places, placeName: this.placeName };
  }
}
