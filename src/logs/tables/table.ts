/** Rows of named values: what every source becomes before anything is decided about it. */

import { isObject, type JsonObject } from "../../files/read";
import { where } from "../log";
import { MAX_RUNS } from "../messages";
import { about, isMetricName } from "../names";
import { DECIMAL, type DecimalMark, hasDecimalComma, isMissing, isNumber } from "../numbers";

const DEEPEST_FIELD = 4;
const WHOLE = /^(0|[1-9]\d{0,14})$/;

/** A growing list of numbers. It takes no memory while they are evenly spaced, as steps, lines and rows often are. */
class Numbers {
  length = 0;
  private first = 0;
  private stride = 0;
  private items: Float64Array | null = null;

  push(value: number): void {
    if (this.length === 0) this.first = value;
    if (this.length === 1 && Number.isInteger(value - this.first)) this.stride = value - this.first;
    if (this.items || !Object.is(value, this.at(this.length))) {
      if (!this.items || this.length === this.items.length) {
        const items = new Float64Array(Math.max(16, 2 * this.length));
        items.set(this.toArray());
        this.items = items;
      }
      this.items[this.length] = value;
    }
    this.length++;
  }

  at(index: number): number {
    return this.items ? (this.items[index] as number) : this.first + index * this.stride;
  }

  toArray(): Float64Array {
    return this.items?.subarray(0, this.length) ?? new Float64Array(this.length).map((_, at) => this.at(at));
  }
}

/** The cells of one name, each with its row. */
export class Column {
  readonly rows = new Numbers();
  readonly values = new Numbers();
  /** The cells that are no plain numbers, or whose spelling may matter: `1.000` as a step, `1e-4` in a run's name. */
  readonly texts: (string | undefined)[] = [];
  isNumeric = false;
  /** Some row says that it has no value, where others may merely not name it. */
  hasBlanks = false;
  mark: DecimalMark = ".";
  private readonly known = new Map<string, string | number>();
  private plain: RegExp;

  constructor(readonly name: string) {
    this.plain = isMetricName(name) ? DECIMAL : WHOLE;
  }

  get length(): number {
    return this.rows.length;
  }

  add(row: number, cell: string | number): void {
    const kept =
      typeof cell === "number" || this.plain.test(cell)
        ? Number(cell)
        : (this.known.get(cell) ?? this.learn(cell));
    if (typeof kept === "number") this.isNumeric = true;
    else this.texts[this.length] = kept;
    this.values.push(typeof kept === "number" ? kept : Number.NaN);
    this.rows.push(row);
  }

  private learn(text: string): string | number {
    const isStep = about(this.name).counter?.x === "step";
    const kept = !isStep && DECIMAL.test(text) && String(Number(text)) === text ? Number(text) : text;
    this.isNumeric ||= isNumber(text);
    this.hasBlanks ||= isMissing(text);
    if (this.mark === "." && hasDecimalComma(text)) this.mark = ",";
    if (this.known.size <= MAX_RUNS) this.known.set(text, kept);
    else if (!isStep) this.plain = DECIMAL;
    return kept;
  }

  cell(at: number): string | number {
    return this.texts[at] ?? this.values.at(at);
  }

  /** Its cell in this row, else the last one above. */
  latest(row: number): string {
    let [low, high] = [0, this.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      [low, high] = this.rows.at(middle) <= row ? [middle + 1, high] : [low, middle];
    }
    return low === 0 ? "" : String(this.cell(low - 1));
  }

  /** Its different cells. Past the most runs that a file may have, it stops looking. */
  labels(): string[] {
    const labels = new Set<string | number>();
    for (let at = 0; at < this.length && labels.size <= MAX_RUNS; at++) labels.add(this.cell(at));
    return [...labels].map(String);
  }
}

/** What a source knows of its own rows. */
export interface Traits {
  format: string;
  /** Its names are a program's, and may be anything: only `_run`, `_seed`, `_rank` and `_epoch` sort its rows. */
  isLogged?: boolean;
  /** The column that is known to be the step, and what it counts. */
  step?: { name: string; x: string };
  /** The column that one metric has as its own step. */
  stepOf?(metric: string): string | undefined;
  /** Series to read beside those that every format gives. */
  isListed?(metric: string): boolean;
  /** A row as messages show it. */
  show?(line: number): string;
  /** How to tell the values of one step apart, for a refusal that shows this line. */
  cure?(line: number): string;
  lossUnit?: string;
}

export class Table {
  /** Where each row stands in its source: its line, its place in a list, or its time. */
  readonly lines = new Numbers();
  readonly columns = new Map<string, Column>();

  private allRows: Uint32Array = new Uint32Array();

  constructor(readonly traits: Traits) {}

  get length(): number {
    return this.lines.length;
  }

  column(name: string): Column {
    return this.columns.get(name) ?? (this.columns.set(name, new Column(name)).get(name) as Column);
  }

  /** The columns that have a cell. */
  filled(): Column[] {
    return [...this.columns.values()].filter(({ length }) => length > 0);
  }

  /** A column's rows. Full columns share theirs. */
  rowsOf({ rows }: Column): Uint32Array {
    if (rows.length !== this.length) return new Uint32Array(rows.length).map((_, at) => rows.at(at));
    if (this.allRows.length !== this.length) this.allRows = where(this.length);
    return this.allRows;
  }

  addRow(line: number, values?: JsonObject): void {
    this.lines.push(line);
    if (values) this.setAll(values);
  }

  placeOf(row: number): string {
    return `${this.traits.show ? "line" : "entry"} ${this.lines.at(row)}`;
  }

  /** Puts a cell in the last row. An empty cell is none. */
  set(name: string, cell: string | number | undefined): void {
    if (cell === "" && this.columns.has(name)) this.column(name).hasBlanks = true;
    else if (cell !== undefined && cell !== "") this.column(name).add(this.length - 1, cell);
  }

  /** An object's plain values; nested ones are named like `train/loss`. */
  private setAll(object: JsonObject, path = "", depth = 0): void {
    for (const key in object) {
      const value = object[key];
      if (typeof value === "number") this.set(path + key, value);
      else if (typeof value !== "object" || value === null) this.set(path + key, String(value ?? "").trim());
      else if (isObject(value) && depth < DEEPEST_FIELD) this.setAll(value, `${path}${key}/`, depth + 1);
    }
  }

  /** A column's cell for each row, as text. With `carried`, a blank cell continues the one above. */
  cells(column: Column, carried = false): string[] {
    const cells = new Array<string>(this.length);
    for (let row = 0, at = 0; row < this.length; row++) {
      if (at < column.length && column.rows.at(at) === row) cells[row] = String(column.cell(at++));
      else cells[row] = (carried && cells[row - 1]) || "";
    }
    return cells;
  }

  /** Adds another's rows whose `_step` is below `end`. */
  append(other: Table, end = Number.POSITIVE_INFINITY, rename = (name: string) => name): void {
    const steps = other.column("_step").values;
    const rows = other.lines.toArray().map((line, row) => {
      if (steps.at(row) >= end) return -1;
      this.addRow(line);
      return this.length - 1;
    });
    for (const column of other.columns.values()) {
      const own = this.column(column.name.startsWith("_") ? column.name : rename(column.name));
      for (let at = 0; at < column.length; at++) {
        const row = rows[column.rows.at(at)] as number;
        if (row >= 0) own.add(row, column.cell(at));
      }
    }
  }
}
