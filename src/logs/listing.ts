/** What `yardstick curves` prints. */

import type { Log, LogSeries, LossKind } from "./types";

type Point = [step: number, value: number];

export interface Listing {
  format: string;
  series: {
    name: string;
    points: number;
    first: Point;
    last: Point;
    kind: "train" | "validation" | null;
    run: string | null;
  }[];
}

const KINDS: Record<LossKind, string> = { train: "training", val: "validation", unknown: "not said" };

const pointAt = ({ steps, values }: LogSeries, at: number): Point => [
  steps.at(at) as number,
  values.at(at) as number,
];

/** As JSON, a non-finite value becomes null. Runs that the log only numbers are left out of their series' names. */
export function listLog({ format, series, runs }: Log): Listing {
  const runOf = new Map(runs.flatMap((run) => run.series.map((one) => [one, run.name])));
  return {
    format,
    series: series.map((one) => ({
      name:
        /^\d+$/.test(runOf.get(one) ?? "") && ["1", "2"].every((name, at) => runs[at]?.name === name)
          ? one.metric
          : one.name,
      points: one.steps.length,
      first: pointAt(one, 0),
      last: pointAt(one, -1),
      kind: one.kind === "unknown" ? null : one.kind === "val" ? "validation" : "train",
      run: runOf.get(one) ?? null,
    })),
  };
}

export function formatLog({ file, format, axis, series, runs }: Log): string {
  const unit = axis === "final" ? "run" : (runs[0]?.x ?? axis);
  const show = ([step, value]: Point) => `${Number(value.toPrecision(6))} at ${unit} ${step}`;
  const rows = series.map((one) => {
    const broken = one.values.filter((value) => !Number.isFinite(value)).length;
    const points = `${one.steps.length}${broken > 0 ? ` (${broken} not finite)` : ""}`;
    return [
      one.name.replace(/\p{Cc}/gu, " "),
      KINDS[one.kind],
      points,
      show(pointAt(one, 0)),
      show(pointAt(one, -1)),
    ];
  });
  const table = [["series", "kind", "points", "first", "last"], ...rows];
  const widths = table.reduce(
    (most, row) => row.map((cell, at) => Math.max(cell.length, most[at] ?? 0)),
    [] as number[],
  );
  const lines = table.map((row) =>
    row
      .map((cell, at) => cell.padEnd(widths[at] ?? 0))
      .join("  ")
      .trimEnd(),
  );
  return [`${file}: ${format}`, ...lines].join("\n");
}
