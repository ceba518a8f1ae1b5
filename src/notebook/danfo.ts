/**
 * The bundled danfojs, mended in this one place where an everyday call gave wrong rows, a wrong number or an
 * internal error. The rule is pandas's: masks go by label, and missing values sort last and count in no statistic.
 */

import { createHash } from "node:crypto";
import * as d3 from "d3-array";
import { distance } from "fastest-levenshtein";
import type * as Danfo from "../../dist/vendor/danfo";
import { InputError } from "../core/errors";
import type { Cell } from "../core/figure";
import { armGroups } from "../plots/frame";

// biome-ignore lint/suspicious/noExplicitAny: the mends reach into danfojs's private fields, which have no types
type Loose = any;
type Mend = (self: Loose, original: (...args: Loose[]) => Loose, ...args: Loose[]) => unknown;

/** Replaces methods. Each mend gets the object, the method as it was, and the arguments. */
function mend(prototype: Loose, mends: Record<string, Mend>): void {
  for (const [name, mended] of Object.entries(mends)) {
    const original = prototype[name];
    prototype[name] = function (...args: unknown[]) {
      return mended(this, original.bind(this), ...args);
    };
  }
}

const each = (names: string[], mendOf: (name: string) => Mend): Record<string, Loose> =>
  Object.fromEntries(names.map((name) => [name, mendOf(name)]));

const isPresent = (value: unknown): boolean => value != null && !Number.isNaN(value);
const isMissing = (value: unknown): boolean => !isPresent(value);

const STATISTICS: Record<string, (values: number[]) => number | undefined> = {
  sum: d3.sum,
  mean: d3.mean,
  std: d3.deviation,
  var: d3.variance,
  min: d3.min,
  median: d3.median,
  max: d3.max,
};

function statistic(name: string, values: unknown[]): number {
  const present = values.filter(isPresent);
  return name === "count" ? present.length : (STATISTICS[name]?.(present.map(Number)) ?? Number.NaN);
}

/** A column's values in the order of `self`'s rows, if it has all their labels. Anything else goes by position. */
function aligned(self: Loose, other: Loose): Loose {
  if (!other?.$isSeries) return other;
  const byLabel = new Map(d3.zip(other.index, other.values) as [unknown, unknown][]);
  const hasAll = self.index.every((label: unknown) => byLabel.has(label));
  return hasAll ? self.index.map((label: unknown) => byLabel.get(label)) : other.values;
}

/** danfojs turns a mask into labels, and then takes those for positions. */
function positions(self: Loose, rows: Loose = [...self.index.keys()]): unknown[] {
  if (typeof (rows.$isSeries ? rows.values : rows)[0] !== "boolean") return rows;
  const mask: boolean[] = aligned(self, rows);
  if (mask.length === self.index.length) return [...mask.keys()].filter((at) => mask[at]);
  throw new InputError(
    `The mask has ${mask.length} values for ${self.index.length} rows. Make it from this frame.`,
  );
}

function take(self: Loose, rows: unknown[], inplace = false): unknown {
  const taken = self.iloc(self.$isSeries ? rows : { rows });
  if (!inplace) return taken;
  self.$setValues(taken.values, false, false);
  return self.$setIndex(taken.index);
}

function sorted(self: Loose, values: Cell[], { ascending = true, inplace = false } = {}): unknown {
  const order = ascending ? d3.ascending : d3.descending;
  const places = [...values.keys()];
  const present = places.filter((at) => isPresent(values[at]));
  present.sort((a, b) => order(values[a] as number, values[b] as number));
  return take(self, [...present, ...places.filter((at) => isMissing(values[at]))], inplace);
}

const SHARED: Record<string, Mend> = {
  loc: (self, loc, given) => {
    const rows = self.$isSeries ? given : given.rows;
    const mask = rows?.dtypes?.[0] === "boolean" ? aligned(self, rows) : rows;
    return loc(self.$isSeries ? mask : { ...given, rows: mask });
  },
  // danfojs draws from the first rows alone.
  async sample(self, _, size = 5, { seed = 1 } = {}) {
    if (!(size > 0 && size <= self.index.length))
      throw new InputError(`A sample needs 1 to ${self.index.length} rows, and not ${size}.`);
    const lot = (at: number) => createHash("md5").update(`${seed} ${at}`).digest("hex");
    return take(self, d3.sort<number>(self.index.keys(), lot).slice(0, size));
  },
};

const COMBINING = ["and", "or", "add", "sub", "mul", "div", "lt", "le", "gt", "ge"];

const SERIES: Record<string, Mend> = {
  ...each(
    Object.keys(STATISTICS),
    (of) => (self) => statistic(of, self.$checkAndCleanValues(self.values, of)),
  ),
  ...each(COMBINING, () => (self, combine, other, options) => combine(aligned(self, other), options)),
  // `true` equals 1 and `false` 0. danfojs refuses a boolean, and finds no 0 among booleans.
  ...each(["eq", "ne"], () => (self, compare, other) => {
    if (typeof other !== "boolean" && other !== 0 && other !== 1) return compare(aligned(self, other));
    return compare(self.values.map((value: Cell) => (typeof value === "boolean" ? Boolean : Number)(other)));
  }),
  iloc: (self, iloc, rows) => iloc(positions(self, rows)),
  isNa: (self) => new self.constructor(self.values.map(isMissing), { index: self.index }),
  sortValues: (self, _, options) => sorted(self, self.values, options),
  argMax: (self) => d3.maxIndex(self.values),
  argMin: (self) => d3.minIndex(self.values),
  valueCounts(self) {
    const same = d3.group<Cell, [Cell]>(self.values.filter(isPresent), (value) => value);
    const counts = [...same.values()].map(({ length }) => length);
    return new self.constructor(counts, { index: [...same.keys()] });
  },
};

const FRAME: Record<string, Mend> = {
  iloc: (self, iloc, { rows, columns }) => iloc({ rows: positions(self, rows), columns }),
  query: (self, _, mask, options) => take(self, positions(self, mask), options?.inplace),
  sortValues: (self, _, column, options) => sorted(self, self.column(column).values, options),
  addColumn: (self, add, name, values, options) => add(name, aligned(self, values), options),
  // A column that is added to a frame of no rows has no type.
  $setDtypes: (_, set, dtypes) => set(dtypes?.map((dtype?: string) => dtype ?? "undefined")),
  // Grouping by `arm` gives the runs that no verdict counts groups of their own. The frame keeps its values.
  groupby(self, groupby, keys) {
    const groups = groupby(keys);
    const arms = keys.includes("arm") && armGroups({ columns: self.columns, rows: self.values }, keys);
    if (!arms) return groups;
    const place = self.columns.indexOf("arm");
    const data = self.values.map((row: Cell[], at: number) => row.with(place, arms[at]));
    return Object.assign(groups, { data, colDict: {}, keyToValue: {} }).group();
  },
  // These write into the rows, which other frames share.
  ...each(["fillNa", "asType"], () => (self, change, ...args) => {
    const rows = self.$data;
    self.$data = rows.map((row: Cell[]) => [...row]);
    const changed = change(...args);
    if (changed) self.$data = rows;
    return changed;
  }),
  describe(self) {
    const names = self.columns.filter((_: string, at: number) => self.dtypes[at] !== "string");
    const columns = names.map((name: string) => self.column(name).describe());
    const rows = d3.transpose(columns.map((column: Loose) => column.values));
    return new self.constructor(rows, { columns: names, index: columns[0]?.index });
  },
};

/** The columns that a frame's method is given. */
const COLUMNS_NAMED: Record<string, (...args: Loose[]) => unknown> = {
  ...each(["column", "sortValues", "groupby", "asType"], () => (first: unknown) => first),
  at: (_, column) => column,
  loc: ({ columns }) => (columns?.length === 1 && columns[0].includes(":") ? [] : columns),
  drop: (options) => options?.columns,
  setIndex: (options) => options?.column,
  fillNa: (_, options) => options?.columns,
  rename: (names, options) => (options?.axis === 0 ? [] : Object.keys(names)),
};

function checkColumns(named: unknown, columns: string[]): void {
  const unknown = [named ?? []].flat().find((name) => !columns.includes(name as string));
  if (unknown !== undefined)
    throw new InputError(`The frame has no column "${unknown}". It has ${columns.join(", ")}.`);
}

const CHECKS = each(Object.keys(COLUMNS_NAMED), (method) => (self, original, ...args) => {
  checkColumns(COLUMNS_NAMED[method]?.(...args), self.columns);
  return original(...args);
});

/** Other code asks any object for these, to learn what it is. */
const PROBED = /^(then|data|kind|type|name|rows|length|size|answer|plan|href)$|[A-Z$]/;

/** Stands beneath all frames, so that `runs.amr` is refused. A name unlike any column stays undefined. */
const NEAR_MISSES: ProxyHandler<object> = {
  get(target, key, self) {
    if (typeof key !== "string" || key in target || PROBED.test(key)) return Reflect.get(target, key, self);
    const isNear = (column: string) => distance(key, column) <= 2 || column.toLowerCase().includes(key);
    return self.$columns?.some(isNear) ? checkColumns(key, self.columns) : undefined;
  },
};

/** danfojs joins a group's keys with "-", so that ("a-b", "c") was ("a", "b-c"). */
const keyOf = (values: Cell[]): string[] => values.map((value) => String(value).replace(/[-\\]/g, "\\$&"));

const GROUPS: Record<string, Mend> = {
  group(self) {
    const keysOf = (row: Cell[]) => self.colIndex.map((at: number) => row[at]);
    for (const [key, rows] of d3.group<Cell[], [string]>(self.data, (row) => keyOf(keysOf(row)).join("-"))) {
      self.keyToValue[key] = keysOf(rows[0] ?? []);
      self.colDict[key] = Object.fromEntries(d3.zip(self.columnName, d3.transpose(rows)));
    }
    return self;
  },
  getGroup(self, getGroup, keys) {
    if (keyOf(keys).join("-") in self.colDict) return getGroup(keyOf(keys));
    const known = Object.values(self.keyToValue).join("; ");
    throw new InputError(`There is no group ${keys.join(", ")}. There are ${known}.`);
  },
  col(self, col, names) {
    checkColumns(names, self.columnName);
    return col(names);
  },
  // Unless columns were chosen, those of text are left out of all but a count.
  operations(self, operate, name) {
    if (self.groupColNames || name === "count") return operate(name);
    const numeric = self.columnName.filter((_: string, at: number) => self.colDtype[at] !== "string");
    return self.col(numeric.filter((column: string) => !self.keyCol.includes(column))).operations(name);
  },
  groupMathLog(_, compute, values: Cell[], name) {
    if (name === "count" || name in STATISTICS) return [statistic(name, values)];
    const results = values.some(isPresent) ? compute(values.filter(isPresent), name) : [Number.NaN];
    if (name === "mode") return results;
    return values.map((value) => (isPresent(value) ? results.shift() : Number.NaN));
  },
  toDataFrame: (self, toFrame, groups) =>
    Object.keys(groups).length > 0 ? toFrame(groups) : new (danfo().DataFrame)([], { columns: self.keyCol }),
};

let loaded: typeof Danfo | undefined;

/** The danfojs module, loaded on first use. This build reads no Excel files or URLs; plot with `plotFrame`. */
export function danfo(): typeof Danfo {
  if (loaded) return loaded;
  loaded = require("../../dist/vendor/danfo") as typeof Danfo;
  // The exported classes are subclasses. Methods return instances of the classes beneath them.
  const [series, frame] = [loaded.Series, loaded.DataFrame].map((exported) => {
    const { toCSV, toJSON } = exported.prototype;
    return Object.assign(Object.getPrototypeOf(exported).prototype, { toCSV, toJSON });
  });
  mend(Object.getPrototypeOf(new loaded.DataFrame([[0]]).groupby(["0"])), GROUPS);
  mend(series, { ...SHARED, ...SERIES });
  mend(frame, { ...SHARED, ...FRAME });
  mend(frame, CHECKS);
  Object.setPrototypeOf(frame, new Proxy(Object.getPrototypeOf(frame), NEAR_MISSES));
  return loaded;
}
