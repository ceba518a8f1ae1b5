/** What `yardstick curves` prints. */

import { max, transpose } from "d3-array";
import type { Log, LogSeries } from "./log";

const KINDS = { train: "training", val: "validation", unknown: "not said" };
const JSON_KINDS = { train: "train", val: "validation", unknown: null };

const pointAt = ({ steps, values }: LogSeries, at: number) =>
  [steps.at(at), values.at(at)] as [number, number];

/** As JSON, a non-finite value becomes null. Runs that the log only numbers are left out of their series' names. */
export function listLog({ format, series, runs }: Log) {
  const runOf = new Map(runs.flatMap((run) => run.series.map((one) => [one, run.name])));
  const areNumbered = runs[0]?.name === "1" && runs[1]?.name === "2";
  const listed = series.map((one) => ({
    name: areNumbered && /^\d+$/.test(runOf.get(one) ?? "") ? one.metric : one.name,
    points: one.steps.length,
    first: pointAt(one, 0),
    last: pointAt(one, -1),
    kind: JSON_KINDS[one.kind],
    run: runOf.get(one) ?? null,
  }));
  return { format, series: listed };
}

export function formatLog({ file, format, axis, series, runs }: Log): string {
  const unit = axis === "final" ? "run" : (runs[0]?.x ?? axis);
  const show = ([step, value]: [number, number]) => `${Number(value.toPrecision(6))} at ${unit} ${step}`;
  const rows = series.map((one) => {
    const broken = one.values.filter((value) => !Number.isFinite(value)).length;
    const points = `${one.steps.length}${broken > 0 ? ` (${broken} not finite)` : ""}`;
    const name = one.name.replace(/\p{Cc}/gu, " ");
    return [name, KINDS[one.kind], points, show(pointAt(one, 0)), show(pointAt(one, -1))];
  });
  const table = [["series", "kind", "points", "first", "last"], ...rows];
  const widths = transpose<string>(table).map((cells) => max(cells, ({ length }) => length) ?? 0);
  const pad = (cell: string, at: number) => cell.padEnd(widths[at] ?? 0);
  return [`${file}: ${format}`, ...table.map((row) => row.map(pad).join("  ").trimEnd())].join("\n");
}
