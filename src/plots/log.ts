import { basename } from "node:path";
import type { Data } from "plotly.js-dist";
import type { Figure } from "../core/figure";
import { metricNamed } from "../core/metric";
import type { Log } from "../logs/types";
import { detectDivergence } from "../stats/divergence";
import { count, figure } from "../stats/words/numbers";
import { styleAt } from "./colours";
import { axis, emptyFigure, layout } from "./layout";
import { framingNote, healthyRange } from "./lines";
import { label, sentences } from "./text";
import { lineMode, thinLines, thinningNote } from "./thin";

const POINT_BUDGET = 8000;

const AXIS_TITLES: Record<Log["axis"], string> = {
  step: "training step",
  epoch: "epoch",
  entry: "logged entry",
  final: "run",
};

/**
 * Every series in one log, to see what a file holds before comparing it.
 * @example show(plotLog(readLog("trainer_state.json")))
 */
export function plotLog(log: Log): Figure {
  const metrics = log.series.map(({ metric }) => metricNamed(metric));
  const losses = metrics.every(({ unit }) => unit === "nats");
  const quantity = losses ? "loss" : "value";
  const title = `The ${losses ? "losses" : "series"} in ${basename(log.file)}`;
  const lines = thinLines(
    log.series.map((series) => ({ series })),
    POINT_BUDGET,
  );
  if (lines.length === 0) return emptyFigure(title, "The log has no series.", log.notes);
  const data = lines.map(({ series, x, y }, place): Data => {
    const { colour, symbol, dash } = styleAt(place);
    return {
      type: "scatter",
      mode: log.axis === "final" ? "markers" : lineMode(y),
      name: label(series.name),
      x,
      y,
      line: { color: colour, width: 1.3, dash },
      marker: { color: colour, symbol },
    };
  });
  const described = lines.map(({ series }) => `${series.name} (${count(series.steps.length, "point")})`);
  const onsets = lines.map(({ series }, at) =>
    log.axis === "final" ? undefined : detectDivergence(series, metrics[at])?.onset,
  );
  const diverged = lines.flatMap(({ series }, at) =>
    onsets[at] === undefined ? [] : [`${series.name} at ${figure(onsets[at], 9)}`],
  );
  const range = healthyRange(
    lines,
    onsets,
    metrics.every(({ better }) => better === "higher") ? "higher" : "lower",
  );
  return {
    kind: "figure",
    title,
    caption: sentences(
      `Read as ${log.format}: ${described.join(", ")}.`,
      diverged.length > 0 && `Diverged: ${diverged.join("; ")}.`,
      framingNote(lines, range),
      thinningNote(lines),
    ),
    warnings: log.notes,
    data,
    layout: layout({
      xaxis: axis(AXIS_TITLES[log.axis]),
      yaxis: axis(`${quantity}, as logged`, { range, exponentformat: "e" }),
    }),
    table: {
      columns: ["series", log.axis === "final" ? "run" : log.axis, quantity],
      rows: lines.flatMap(({ series, x, y }) => x.map((step, at) => [series.name, step, y[at] ?? null])),
    },
  };
}
