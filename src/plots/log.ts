import { basename } from "node:path";
import type { Figure } from "../core/figure";
import { metricNamed } from "../core/metric";
import type { Log } from "../logs/types";
import { detectDivergence } from "../stats/divergence";
import { count, figure } from "../stats/words/numbers";
import { axis, stepAxis } from "./axes";
import { styleAt } from "./colours";
import { framingNote, healthyRange } from "./lines";
import { dot, emptyFigure, line, plot } from "./marks";
import { thinLines, thinningNote } from "./thin";

const POINT_BUDGET = 8000;

const AXIS_TITLES = { epoch: "epoch", entry: "logged entry", final: "run" };

/**
 * Every series in one log, to see what a file holds before comparing it.
 * @example show(plotLog(readLog("trainer_state.json")))
 */
export function plotLog(log: Log): Figure {
  const metrics = log.series.map(({ metric }) => metricNamed(metric));
  const losses = metrics.every(({ unit }) => unit === "nats");
  const quantity = losses ? "loss" : "value";
  const title = `The ${losses ? "losses" : "series"} in ${basename(log.file)}`;
  if (log.series.length === 0) return emptyFigure(title, "The log has no series.", log.notes);
  const isFinal = log.axis === "final";
  const curves = log.series.map((series, at) => {
    return { series, onset: isFinal ? undefined : detectDivergence(series, metrics[at])?.onset };
  });
  const lines = thinLines(curves, POINT_BUDGET);
  const described = log.series.map(({ name, steps }) => `${name} (${count(steps.length, "point")})`);
  const diverged = lines.flatMap(({ series, onset }) =>
    onset === undefined ? [] : `${series.name} at ${figure(onset, 9)}`,
  );
  const range = healthyRange(lines, metrics.every(({ better }) => better === "higher") ? "higher" : "lower");
  return plot({
    title,
    caption: [
      `Read as ${log.format}: ${described.join(", ")}.`,
      diverged.length > 0 && `Diverged: ${diverged.join("; ")}.`,
      framingNote(lines, range),
      thinningNote(lines),
    ],
    warnings: log.notes,
    marks: lines.map(({ series, points }, place) => {
      const options = { ...styleAt(place, series.name), x: "step", y: "value", tip: "%{x}: %{y}" } as const;
      return isFinal ? dot(points, options) : line(points, { ...options, size: 1.3 });
    }),
    xaxis: log.axis === "step" ? stepAxis(lines) : axis(AXIS_TITLES[log.axis]),
    yaxis: axis(`${quantity}, as logged`, { range, exponentformat: "e" }),
    rows: lines.flatMap(({ series, points }) =>
      points.map(({ step, value }) => ({
        series: series.name,
        [isFinal ? "run" : log.axis]: step,
        [quantity]: value,
      })),
    ),
  });
}
