import { basename } from "node:path";
import type { Figure } from "../core/figure";
import { metricNamed } from "../core/metric";
import type { Log } from "../logs/types";
import { detectDivergence } from "../stats/divergence";
import { count, figure } from "../stats/words/numbers";
import { axis } from "./axes";
import { styleAt } from "./colours";
import { plotLines } from "./lines";
import { emptyFigure } from "./marks";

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
  const apart = log.axis === "final";
  const curves = log.series.map((series, at) => {
    const onset = apart ? undefined : detectDivergence(series, metrics[at])?.onset;
    return { ...styleAt(at, series.name), label: series.name, series, onset, apart };
  });
  const described = log.series.map(({ name, steps }) => `${name} (${count(steps.length, "point")})`);
  const diverged = curves.flatMap(({ name, onset }) =>
    onset === undefined ? [] : `${name} at ${figure(onset, 9)}`,
  );
  return plotLines(curves, {
    title,
    caption: [
      `Read as ${log.format}: ${described.join(", ")}.`,
      diverged.length > 0 && `Diverged: ${diverged.join("; ")}.`,
    ],
    warnings: log.notes,
    row: (series, step, value) => ({ series, [apart ? "run" : log.axis]: step, [quantity]: value }),
    xaxis: log.axis === "step" ? undefined : axis(AXIS_TITLES[log.axis]),
    yaxis: axis(`${quantity}, as logged`, { exponentformat: "e" }),
    better: metrics.every(({ better }) => better === "higher") ? "higher" : "lower",
  });
}
