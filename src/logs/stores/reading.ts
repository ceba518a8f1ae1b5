/** What the readers of all stores share: runs in the making, notes and limits. */

import { basename, relative } from "node:path";
import { InputError } from "../../core/errors";
import { whole } from "../../stats/words/numbers";
import { quote } from "../messages";
import { Table } from "../tables/table";

const MAX_POINTS = 20_000_000;
const MOST_NAMED = 8;
const NOT_FINITE: unknown[] = ["NaN", "Infinity", "-Infinity"];

export type Setting = string | number | boolean;

export interface Draft {
  name: string;
  /** What tells it from a run of the same name. */
  id?: string;
  /** Its experiment, project or group, which joins its name where a store has several. */
  group?: string;
  settings: Map<string, Setting>;
  /** In written order, with the tracker's own step as `_step`. */
  table: Table;
}

export const draft = (name: string): Draft => ({
  name,
  settings: new Map(),
  table: new Table({ format: "store", isLogged: true }),
});

export const metricsOf = ({ table }: Draft) => table.filled().filter(({ name }) => !name.startsWith("_"));

export class Reading {
  private points = 0;
  private readonly subjects = new Map<string, Set<string>>();

  constructor(private readonly path: string) {}

  /** A remark is given once, with all that it was made of. */
  note(remark: string, subject: string): void {
    this.subjects.set(remark, (this.subjects.get(remark) ?? new Set()).add(subject));
  }

  /** Notes reach reports, so they hold no more of a path than lies under the one that was named. */
  noteFile(remark: string, file: string): void {
    this.note(remark, relative(this.path, file) || basename(file));
  }

  get notes(): string[] {
    return [...this.subjects].map(([remark, subjects]) => {
      const more = subjects.size > MOST_NAMED ? ` and ${subjects.size - MOST_NAMED} more` : "";
      return `${remark}: ${[...subjects].slice(0, MOST_NAMED).map(quote).join(", ")}${more}.`;
    });
  }

  /** Values of one step share a row. `time` orders the rows, which by default are in order. */
  add({ table }: Draft, step: number, name: string, value: unknown, time = table.length): void {
    if (name.startsWith("_")) return;
    if (++this.points > MAX_POINTS) {
      throw new InputError(
        `${this.path}: over the limit of ${whole(MAX_POINTS)} values. Name fewer runs, or export the metric as CSV.`,
      );
    }
    const [row, rows] = [table.length - 1, table.columns.get(name)?.rows];
    if (row < 0 || table.column("_step").values.at(row) !== step || rows?.at(rows.length - 1) === row) {
      table.addRow(time);
      table.set("_step", step);
    }
    if (typeof value === "number" || NOT_FINITE.includes(value)) table.set(name, Number(value));
    else if (value === null) table.set(name, "");
    else this.note("Left out, as they are not single numbers", name);
  }
}
