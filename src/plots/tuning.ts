import type { Data } from "plotly.js-dist";
import { InputError } from "../core/errors";
import type { Figure } from "../core/figure";
import { metricWithValues } from "../core/metric";
import type { Search } from "../core/plan";
import type { Results } from "../core/results";
import { atScale } from "../core/scales";
import { metricOf } from "../core/tasks";
import { summarizeTuning } from "../stats/tuning";
import { metricLabel } from "../stats/words/metric";
import { distinct, figure } from "../stats/words/numbers";
import { armStyle } from "./colours";
import { valueTitle } from "./comparison";
import { axis, compact, emptyFigure, layout } from "./layout";
import { onsetAxis } from "./lines";
import { escapeLabel, label, namedAt, type ScaleOption, sentences } from "./text";

export interface TuningOptions extends ScaleOption {
  /** The tuned setting, such as `"lr"`. Default: the first. */
  setting?: string;
}

type ArmSearch = Search & { arm: string };

/**
 * Each arm's result against a tuned setting: where its best value lies, and how wide the good range is.
 * @example show(plotTuning(results, { setting: "lr" }))
 */
export function plotTuning(all: Results, options: TuningOptions = {}): Figure {
  const results = atScale(all, options.scale);
  const { plan } = results;
  const every = plan.arms.flatMap(({ name: arm, tuning = [] }) =>
    tuning.map((search) => ({ ...search, arm })),
  );
  const settings = distinct(every.map(({ setting }) => setting));
  const { setting = settings[0] } = options;
  if (setting === undefined)
    return emptyFigure("The result against a tuned setting", "The study tunes nothing.");
  if (!settings.includes(setting)) {
    throw new InputError(
      `The study does not tune "${setting}". It tunes: ${settings.join(", ") || "nothing"}.`,
    );
  }
  const metric = metricOf(plan);
  const name = metricLabel(metric.name);
  const title = namedAt(`Each arm's ${name} against ${setting}`, plan.arms[0]);
  const searches = every.filter((search) => search.setting === setting);
  const done = searches.flatMap(({ tried }) =>
    tried.filter(({ result, diverged }) => diverged || result !== null),
  );
  if (done.length === 0) return emptyFigure(title, `No value of ${setting} has a result yet.`);

  const values = distinct(done.map(({ value }) => value));
  const logarithmic = values.every((value) => value > 0);
  const findings = summarizeTuning(results).filter((search) => search.setting === setting);
  return {
    kind: "figure",
    title,
    caption: sentences(
      `Each point is the final ${name} on seeds that the verdict does not use; ${metric.better} is better, and a ring marks the best.`,
      done.some(({ diverged }) => diverged) && "A cross on the upper edge marks a value that diverged.",
      ...findings.map(({ sentence }) => sentence),
      ...searches.map((search) => describeRange(search, plan.margin)),
    ),
    warnings: [],
    data: searches.flatMap((search) => searchTraces(results, search)),
    layout: layout({
      xaxis: axis(escapeLabel(`${setting}${logarithmic ? " (log scale)" : ""}`), {
        type: logarithmic ? "log" : "linear",
        tickvals: values,
        ticktext: values.map((value) => figure(value)),
      }),
      yaxis: axis(
        escapeLabel(
          valueTitle(
            name,
            metricWithValues(
              metric,
              done.flatMap(({ result }) => result ?? []),
            ),
          ),
        ),
      ),
      yaxis2: onsetAxis,
    }),
    table: {
      columns: ["arm", setting, metric.name, "diverged", "best"],
      rows: searches.flatMap(({ arm, tried, best }) =>
        tried.map(({ value, result, diverged }) => [arm, value, result, diverged, value === best]),
      ),
    },
  };
}

/** The unbroken stretch of values around the best whose results lie within the margin of it. */
function describeRange({ arm, tried, best }: ArmSearch, margin: number): string | false {
  const at = tried.findIndex(({ value }) => value === best);
  const top = tried[at]?.result;
  if (top == null) return false;
  const isGood = (place: number) => Math.abs((tried[place]?.result ?? Infinity) - top) <= margin;
  let [low, high] = [at, at];
  while (isGood(low - 1)) low--;
  while (isGood(high + 1)) high++;
  const ends = [low, high].map((place) => figure(tried[place]?.value ?? 0));
  return low === high
    ? `No neighbouring value keeps ${arm} within the margin of its best.`
    : `${arm} stays within the margin of its best from ${ends.join(" to ")}.`;
}

function searchTraces(results: Results, { arm, tried, best }: ArmSearch): Data[] {
  const { colour, symbol, dash } = armStyle(results, arm);
  const shared = { type: "scatter", name: label(arm), legendgroup: `arm ${arm}` } as const;
  const marks = { ...shared, mode: "markers", showlegend: false, cliponaxis: false } as const;
  const at = (points: Search["tried"]) => ({
    x: points.map(({ value }) => value),
    y: points.map(({ result, diverged }) => (diverged ? null : compact(result))),
  });
  const lost = tried.filter(({ diverged }) => diverged);
  return [
    {
      ...shared,
      ...at(tried),
      mode: "lines+markers",
      line: { color: colour, width: 2, dash },
      marker: { symbol, size: 8 },
      hovertemplate: "%{x:.3~g}: %{y:.5~g}",
    },
    {
      ...marks,
      ...at(tried.filter(({ value }) => value === best)),
      marker: { color: colour, symbol: "circle-open", size: 20, line: { width: 2 } },
      hoverinfo: "skip",
    },
    {
      ...marks,
      x: at(lost).x,
      y: lost.map(() => 1),
      yaxis: "y2",
      marker: { color: colour, symbol: "x", size: 11 },
      hovertemplate: "diverged at %{x:.3~g}",
    },
  ];
}
