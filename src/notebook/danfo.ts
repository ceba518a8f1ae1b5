/** The bundled danfojs, mended where the obvious call gave an error or a wrong number. */

import type * as Danfo from "../../dist/vendor/danfo";
import type { Cell } from "../core/figure";
import { armGroups } from "../plots/frame";

/** As in pandas, `true` equals 1 and `false` 0. danfojs refuses a boolean, and finds no 0 among booleans. */
function compareBooleans({ prototype }: typeof Danfo.Series): void {
  for (const name of ["eq", "ne"] as const) {
    const compare = prototype[name];
    prototype[name] = function (this: Danfo.Series, other: unknown) {
      const isFlag = typeof other === "boolean" || other === 0 || other === 1;
      if (!isFlag) return compare.call(this, other as number);
      const alike = this.values.map((value) => (typeof value === "boolean" ? Boolean(other) : Number(other)));
      return compare.call(this, alike as number[]);
    };
  }
}

/** Grouping by `arm` gives the runs that no verdict counts groups of their own. The frame keeps its values. */
function groupArmsApart(DataFrame: typeof Danfo.DataFrame): void {
  const { groupby } = DataFrame.prototype;
  DataFrame.prototype.groupby = function (this: Danfo.DataFrame, keys) {
    const { columns, dtypes } = this;
    const rows = this.values as Cell[][];
    const groups = keys.includes("arm") && armGroups({ columns, rows }, keys);
    if (!groups) return groupby.call(this, keys);
    const arm = columns.indexOf("arm");
    const values = rows.map((row, place) => row.with(arm, groups[place] ?? null));
    return groupby.call(new DataFrame(values, { columns, dtypes }), keys);
  };
}

let loaded: typeof Danfo | undefined;

/** The danfojs module, loaded on first use. This build reads no Excel files or URLs; plot with `plotFrame`. */
export function danfo(): typeof Danfo {
  if (!loaded) {
    loaded = require("../../dist/vendor/danfo") as typeof Danfo;
    // The exported classes are subclasses. Methods return instances of the classes beneath them.
    compareBooleans(Object.getPrototypeOf(loaded.Series));
    groupArmsApart(Object.getPrototypeOf(loaded.DataFrame));
  }
  return loaded;
}
